import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fillgate_core.evidence import plain_records
from fillgate_core.evidence.entries import to_entry
from fillgate_core.evidence.plain_records import (
    read_plain_balance,
    read_plain_fill,
    read_plain_mark,
)
from fillgate_schemas import wire
from fillgate_schemas.evidence import parse_evidence
from fillgate_schemas.prices import parse_price
from tests.support.engine import balance

USUAL = {"agent": "a", "ts": "2026-06-03T12:00:00.5Z", "symbol": "BTC/USDT", "side": "sell"}
USUAL |= {"qty": 1.50, "price": "2", "id": 7, "fee": 0.1, "fee_currency": "bnb", "source": "s"}
FIELDS = [*USUAL, "v", "type", "seq", "account", "currency", "multiplier", "inverse", "fx"]
FIELDS += ["lot_size", "expires", "other"]
SPELLINGS = r"""
    0 -0 -0.0 1 1.0 -1 2.50 1e2 1E-41 1e999999999 20260603 1780000000 18446744073709551617 true
    null NaN [] {} [1] "" "1" "1.0" "1_0" "+1" ".5" "NaN" "usd" "BUY" "Buy" "fill" "close" "\n"
    "\ud800" "\u00e9" "20260603" "1780000000000" "2026-06-03T23:59:60Z" "2026-02-30T00:00:00Z"
    "2026-06-03T23:30:00-05:00" "2026-06-03T12:00:00.1234567891Z" "2262-01-01T00:00:00Z"
    "2261-12-31T23:59:60Z" "1780000000000000:07Z" "2026-06-03T12:00:00.\u0665Z"
    "1969-12-31T23:59:59Z" "2026-06-03T24:00:00Z" "2026-06-03T12:00:59.123456789Z"
""".split()  # noqa: SIM905
SPELLINGS += ["9" * 65, f'"{"x" * 201}"']


@pytest.fixture(autouse=True)
def nothing_cached():
    """Or a test might check only what an earlier one had left."""
    for cache in vars(plain_records).values():
        if isinstance(cache, plain_records._Cache):
            cache.clear()


def with_fields(*pairs):
    """Later keys repeat earlier ones, as JSON allows."""
    added = "".join(f',"{name}":{spelling}' for name, spelling in pairs)
    return (json.dumps(USUAL)[:-1] + added + "}").encode()


def assert_agrees_with_the_models(value):
    if plain := read_plain_fill(value, 5, 9) or read_plain_balance(value, 5, 9):
        message = parse_evidence(wire.decode(value))
        expected = (message.agent, message.source, to_entry(message, 5, 9))
        assert msgspec.msgpack.encode(plain) == msgspec.msgpack.encode(expected), value


@pytest.mark.parametrize(
    "change",
    [
        *({"side": side} for side in ("buy", "BUY", "SELL")),
        *({name: None} for name in ("id", "fee", "fee_currency", "source")),
        {"qty": "0.5", "seq": 3, "multiplier": 100, "lot_size": "0.01", "account": "u"},
        {"ts": "2026-06-03T12:00:07+02:00"},
        {"ts": 1780000000},
    ],
)
def test_a_usual_fill_takes_the_shortcut(change):
    value = json.dumps({name: v for name, v in (USUAL | change).items() if v is not None}).encode()
    assert read_plain_fill(value, 5, 9)
    assert_agrees_with_the_models(value)


@pytest.mark.parametrize("more", [{}, {"id": 7, "source": "s", "account": "u"}])
def test_a_usual_balance_takes_the_shortcut(more):
    value = json.dumps(balance(1.5) | more).encode()
    assert read_plain_balance(value, 5, 9)
    assert_agrees_with_the_models(value)


def test_a_record_of_up_to_2000_bytes_takes_the_shortcut():
    assert read_plain_fill(with_fields().ljust(2000), 5, 9)


def price_read_from(text):
    return read_plain_fill(with_fields(("price", text)), 5, 9)[2].price


def test_fills_share_the_amounts_that_recur():
    first, _, again = map(price_read_from, ("1.5", "2.5", "1.5"))
    assert again is first


def test_only_so_many_amounts_are_kept_for_sharing(monkeypatch):
    monkeypatch.setattr(plain_records, "_MAX_CACHED", 3)
    first, _, _, again = map(price_read_from, ("1.5", "2.5", "3.5", "1.5"))  # and the fee
    assert again == first
    assert again is not first


def test_a_time_in_utc_needs_no_parser(monkeypatch):
    monkeypatch.setattr(plain_records, "to_moment", None)
    assert (
        read_plain_fill(with_fields(("ts", '"2026-06-03T12:00:07.25Z"')), 5, 9)[2].ts % 10**10
        == 7.25e9
    )


@pytest.mark.parametrize(
    "value",
    [
        with_fields().ljust(2001),
        with_fields(("qty", "[" * 20 + "]" * 20), ("qty", "1")),
        with_fields(("qty", '{"a":' * 20 + "1" + "}" * 20), ("qty", "1")),
        with_fields(("ts", '"20260603T120000.:07Z"')),
    ],
)
def test_what_the_models_might_refuse_is_left_to_them(value):
    assert read_plain_fill(value, 5, 9) is None


@pytest.mark.parametrize("field", FIELDS)
def test_it_agrees_on_every_spelling_of_each_field(field):
    for spelling in SPELLINGS:
        assert_agrees_with_the_models(with_fields((field, spelling)))


@pytest.mark.randomized
@settings(max_examples=2000, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(FIELDS), st.sampled_from(SPELLINGS)), max_size=2),
    st.integers(0, 250),
    st.integers(0, 2),
    st.binary(max_size=2),
)
def test_it_agrees_on_damaged_bytes(pairs, place, removed, inserted):
    value = with_fields(*pairs)
    assert_agrees_with_the_models(value[:place] + inserted + value[place + removed :])


@pytest.mark.parametrize("field", ["type", "symbol", "ts", "price", "v", "other"])
def test_a_mark_agrees_on_every_spelling_of_each_field(field):
    usual = '{"type":"mark","symbol":"X","ts":"2026-06-03T12:00:00Z","price":1.50'
    assert read_plain_mark(f"{usual}}}".encode())
    for spelling in (*SPELLINGS, '"mark"', '"Mark"', '"bar"'):
        value = f'{usual},"{field}":{spelling}}}'.encode()
        if plain := read_plain_mark(value):
            mark = parse_price(wire.decode(value))
            assert repr(plain) == repr((mark.symbol, mark.ts.ns, mark.price)), value


@pytest.mark.parametrize("field", [*FIELDS, "amount", "valued_at"])
def test_a_balance_agrees_on_every_spelling_of_each_field(field):
    usual = '{"type":"balance","agent":"a","ts":1780000000,"currency":"usd","amount":1.50'
    assert read_plain_balance(f"{usual}}}".encode(), 5, 9)
    for spelling in SPELLINGS:
        assert_agrees_with_the_models(f'{usual},"{field}":{spelling}}}'.encode())

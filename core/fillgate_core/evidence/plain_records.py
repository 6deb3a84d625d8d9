"""A fast path from bytes for ordinary fills, balances and marks, which are nearly all of the input.

It rejects nothing itself. Any record that it does not recognise goes to the message models.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, TypeVar

import msgspec

from fillgate_core.evidence.entries import Balance, Fill
from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import ONE
from fillgate_schemas.times import DAY, SECOND, parse_moment
from fillgate_schemas.values import to_count, to_decimal, to_moment, to_name

T = TypeVar("T")

_MAX_BYTES = 2000
_MAX_CACHED = 1 << 15
_MINUTE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d", re.ASCII)
_FRACTION_IN_UTC = re.compile(r"(\.\d{1,9})?Z", re.ASCII)


class _PlainFill(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    agent: str
    ts: str | int
    symbol: str
    side: str
    qty: Any
    price: Any
    v: Literal[1] = 1
    type: Literal["fill"] = "fill"
    id: str | int | None = None
    seq: int = 0
    source: str | None = None
    account: str | None = None
    currency: str | None = None
    fee: Any = 0
    fee_currency: str | None = None
    multiplier: Any = None
    lot_size: Any = None


class _PlainBalance(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    type: Literal["balance"]
    agent: str
    ts: str | int
    currency: str
    amount: Any
    v: Literal[1] = 1
    id: str | int | None = None
    source: str | None = None
    account: str | None = None


class _PlainMark(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    type: Literal["mark"]
    symbol: str
    ts: str | int
    price: Any
    v: Literal[1] = 1


PlainMark = tuple[str, int, Decimal]
"""Symbol, time and price."""


class _Cache(dict[str, T]):
    """Names, amounts and parts of times recur, so each is checked once and then shared."""

    def __init__(self, convert: Callable[[str], T]) -> None:
        self._convert = convert

    def __missing__(self, text: str) -> T:
        if len(self) >= _MAX_CACHED:
            self.clear()
        value = self[text] = self._convert(text)
        return value


def _size(text: str) -> Decimal:
    number = to_decimal(text)
    if number <= 0:
        raise ValueError("must be above zero")
    return number


def _minute(text: str) -> int | None:
    return parse_moment(text).ns if _MINUTE.fullmatch(text) else None


def _second(text: str) -> int | None:
    second = _seconds_of_a_minute.get(text[16:])
    minute = None if second is None else _minutes[text[:16]]
    return None if minute is None or second is None else minute + second


def _fraction(text: str) -> int | None:
    return int(text[1:-1].ljust(9, "0")) if _FRACTION_IN_UTC.fullmatch(text) else None


_decode = msgspec.json.Decoder(_PlainFill, float_hook=str).decode
_decode_balance = msgspec.json.Decoder(_PlainBalance, float_hook=str).decode
_decode_mark = msgspec.json.Decoder(_PlainMark, float_hook=str).decode
_names = _Cache(to_name)
_currencies = _Cache(lambda text: to_name(text).upper())
_implied_currencies = _Cache(lambda symbol: settlement_currency(symbol, inverse=False))
_numbers = _Cache(to_decimal)
_sizes = _Cache(_size)
_sell_sizes = _Cache(lambda text: _size(text).copy_negate())
_by_side = {"buy": _sizes, "BUY": _sizes, "sell": _sell_sizes, "SELL": _sell_sizes}
_minutes, _seconds, _fractions = _Cache(_minute), _Cache(_second), _Cache(_fraction)
_seconds_of_a_minute = {f":{second:02}": second * SECOND for second in range(60)}


def read_plain_fill(
    value: bytes | None, offset: int, received: int
) -> tuple[str, str | None, Fill] | None:
    """The agent, source and entry that the models would give, or None to leave it to them."""
    if not value or not _is_flat(value):
        return None
    try:
        fill = _decode(value)
        ts, written_day = _time(fill.ts)
        symbol = _names[fill.symbol]
        entry = Fill(
            ts,
            fill.seq and to_count(fill.seq),
            offset,
            received,
            written_day,
            None if fill.id is None else to_name(fill.id),
            "" if fill.account is None else _names[fill.account],
            symbol,
            _implied_currencies[symbol] if fill.currency is None else _currencies[fill.currency],
            None,
            _by_side[fill.side][str(fill.qty)],
            _numbers[str(fill.price)],
            _numbers[str(fill.fee)],
            "" if fill.fee_currency is None else _currencies[fill.fee_currency],
            ONE if fill.multiplier is None else _sizes[str(fill.multiplier)],
            False,
            None if fill.lot_size is None else _sizes[str(fill.lot_size)],
        )
        return _names[fill.agent], None if fill.source is None else _names[fill.source], entry
    except (msgspec.DecodeError, ValueError, KeyError):
        return None


def read_plain_balance(
    value: bytes | None, offset: int, received: int
) -> tuple[str, str | None, Balance] | None:
    if not value or not _is_flat(value):
        return None
    try:
        balance = _decode_balance(value)
        (ts, written_day), currency = _time(balance.ts), _currencies[balance.currency]
        source = None if balance.source is None else _names[balance.source]
        record_id = None if balance.id is None else to_name(balance.id)
        account = "" if balance.account is None else _names[balance.account]
        head = (ts, 0, offset, received, written_day, record_id, account, currency, currency, None)
        amount = to_decimal(str(balance.amount))
        return _names[balance.agent], source, Balance(*head, amount, {}, source)
    except (msgspec.DecodeError, ValueError):
        return None


def read_plain_mark(value: bytes | None) -> PlainMark | None:
    if not value or not _is_flat(value):
        return None
    try:
        mark = _decode_mark(value)
        return _names[mark.symbol], _time(mark.ts)[0], _numbers[str(mark.price)]
    except (msgspec.DecodeError, ValueError):
        return None


def _is_flat(value: bytes) -> bool:
    return len(value) <= _MAX_BYTES and not value.rfind(b"{") and b"[" not in value


def _time(written: str | int) -> tuple[int, int]:
    if type(written) is str:
        second, fraction = _seconds[written[:19]], _fractions[written[19:]]
        if second is not None and fraction is not None:
            return second + fraction, second // DAY
    moment = to_moment(written)
    return moment.ns, moment.written_day

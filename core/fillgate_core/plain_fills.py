"""A shortcut from bytes to entry for the usual kind of fill, which is nearly all of the input.

It decides nothing: whatever it does not recognise, good or bad, is left to the message models.
"""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

import msgspec

from fillgate_core.arithmetic import ONE, ZERO
from fillgate_core.entries import Fill
from fillgate_core.pairs import settlement_currency
from fillgate_schemas.times import DAY, SECOND, parse_moment
from fillgate_schemas.values import to_count, to_decimal, to_moment, to_name

_LONGEST = 2000
_SIDES = {"buy": 1, "BUY": 1, "sell": -1, "SELL": -1}
_IN_UTC = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d):([0-5]\d)(?:\.(\d{1,9}))?Z", re.ASCII).fullmatch


class _Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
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


_decode = msgspec.json.Decoder(_Plain, float_hook=str).decode
# Names and amounts recur, so each is checked once, and entries share them.
_remembered = lru_cache(maxsize=1 << 16, typed=True)
_name = _remembered(to_name)
_number = _remembered(to_decimal)


def read_plain_fill(value: bytes | None, offset: int) -> tuple[str, str | None, Fill] | None:
    """The agent, the source and the entry, exactly as the models would give them."""
    if not value or len(value) > _LONGEST or value.rfind(b"{") or b"[" in value:
        return None
    try:
        fill = _decode(value)
        ts, written_day = _time(fill.ts)
        agent, source, account, symbol, currency, fee_currency = _names(
            fill.agent, fill.source, fill.account, fill.symbol, fill.currency, fill.fee_currency
        )
        entry = Fill(
            ts,
            fill.seq and to_count(fill.seq),
            offset,
            written_day,
            None if fill.id is None else to_name(fill.id),
            account,
            symbol,
            currency,
            None,
            _signed(fill.qty, _SIDES[fill.side]),
            _number(fill.price),
            _number(fill.fee),
            fee_currency,
            ONE if fill.multiplier is None else _signed(fill.multiplier, 1),
            False,
        )
    except (msgspec.DecodeError, ValueError, KeyError):
        return None
    return agent, source, entry


@_remembered
def _names(
    agent: str,
    source: str | None,
    account: str | None,
    symbol: str,
    currency: str | None,
    fee_currency: str | None,
) -> tuple[str, str | None, str, str, str, str]:
    return (
        _name(agent),
        None if source is None else _name(source),
        "" if account is None else _name(account),
        _name(symbol),
        settlement_currency(symbol, False) if currency is None else _name(currency).upper(),
        "" if fee_currency is None else _name(fee_currency).upper(),
    )


@_remembered
def _signed(size: object, sign: int) -> Decimal:
    number = to_decimal(size)
    if number <= ZERO:
        raise ValueError("must be above zero")
    return number if sign > 0 else number.copy_negate()


def _time(written: str | int) -> tuple[int, int]:
    if isinstance(written, str) and (match := _IN_UTC(written)):
        minute, seconds, fraction = match.groups("")
        ts = _start_of(minute) + int(seconds) * SECOND + int(fraction.ljust(9, "0"))
        return ts, ts // DAY
    moment = to_moment(written)
    return moment.ns, moment.written_day


@lru_cache(maxsize=1024)
def _start_of(minute: str) -> int:
    return parse_moment(minute).ns

"""Instants as integer nanoseconds since the epoch, and how they are parsed and formatted.

A record must read the same in every replay. So the grammar is our own: what
`datetime.fromisoformat` accepts changes between Python versions.
"""

import re
from datetime import date
from decimal import Decimal
from typing import NamedTuple

MILLISECOND = 10**6
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 86_400 * SECOND

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_END_OF_RANGE = (date(2262, 1, 1).toordinal() - _EPOCH_ORDINAL) * DAY  # fits in 64 bits
_ISO = re.compile(
    r"(\d{4})-?(\d\d)-?(\d\d)"
    r"(?:[T ](\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?"
    r" ?(?:Z|UTC|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?",
    re.ASCII | re.IGNORECASE,
)
_EPOCH = re.compile(r"\d{1,19}(\.\d{1,30})?", re.ASCII)
# For any time after 1973 the units' ranges don't overlap, so a number's size gives its unit.
_EPOCH_UNITS = ((10**11, SECOND), (10**14, MILLISECOND), (10**17, 1_000), (10**20, 1))
_NOT_A_TIME = "is not an ISO 8601 time or an epoch number"


class Moment(NamedTuple):
    """An instant, and the UTC offset that it was written with. The offset gives its local date."""

    ns: int
    offset_ns: int = 0

    @property
    def written_day(self) -> int:
        return (self.ns + self.offset_ns) // DAY


def parse_moment(value: str | Decimal) -> Moment:
    """Read ISO 8601 text or an epoch number. Digits past the nanosecond are dropped."""
    if isinstance(value, Decimal):
        moment = _from_epoch(value)
    elif _EPOCH.fullmatch(value) and len(value) != len("YYYYMMDD"):
        moment = _from_epoch(Decimal(value))
    else:
        moment = _from_iso(value)
    if not 0 <= moment.ns < _END_OF_RANGE:
        raise ValueError("is outside the years 1970 to 2261")
    return moment


def _from_epoch(value: Decimal) -> Moment:
    numerator, denominator = value.as_integer_ratio()
    unit = next((unit for bound, unit in _EPOCH_UNITS if value < bound), 1)
    return Moment(numerator * unit // denominator)


def _from_iso(text: str) -> Moment:
    match = _ISO.fullmatch(text)
    if match is None:
        raise ValueError(_NOT_A_TIME)
    year, month, day, hour, minute, second, fraction, sign, zone_h, zone_m = match.groups("0")
    try:
        days = day_number(date(int(year), int(month), int(day)))
    except ValueError:
        raise ValueError("is not a date in the calendar") from None
    if int(hour) > 23 or int(minute) > 59 or int(second) > 60:  # 60 is a leap second
        raise ValueError("is not a time of day")
    offset = (int(zone_h) * 60 + int(zone_m)) * MINUTE * (-1 if sign == "-" else 1)
    seconds = int(hour) * 3600 + int(minute) * 60 + int(second)
    return Moment(days * DAY + seconds * SECOND + int(fraction[:9].ljust(9, "0")) - offset, offset)


def day_number(day: date) -> int:
    """Days since 1970-01-01."""
    return day.toordinal() - _EPOCH_ORDINAL


def calendar_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def format_time(ns: int, offset_ns: int = 0) -> str:
    """RFC 3339 with the fewest of 0, 3, 6 or 9 fractional digits that lose nothing."""
    day, rest = divmod(ns + offset_ns, DAY)
    seconds, nanos = divmod(rest, SECOND)
    fraction = f".{nanos:09d}"
    while fraction.endswith("000"):
        fraction = fraction[:-3]
    clock = f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    hours, minutes = divmod(abs(offset_ns) // MINUTE, 60)
    zone = f"{'-' if offset_ns < 0 else '+'}{hours:02d}:{minutes:02d}" if offset_ns else "Z"
    return f"{calendar_date(day).isoformat()}T{clock}{fraction.rstrip('.')}{zone}"

"""Daily bars, and the hours of the sessions that they describe."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from fillgate_core.arithmetic import ONE, ZERO, divide, round_ratio
from fillgate_schemas.policy import Rules
from fillgate_schemas.prices import Bar
from fillgate_schemas.times import SECOND

BETA_SESSIONS = 120


class Prices(NamedTuple):
    open: Decimal
    high: Decimal
    low: Decimal
    close: Decimal

    @classmethod
    def of(cls, bar: Bar) -> "Prices":
        return cls(bar.open, bar.high, bar.low, bar.close)


class Market:
    """Every symbol's bars. It remembers what it works out, so they must not change under it."""

    def __init__(self, days: Sequence[date], on: Callable[[date], Mapping[str, Prices]]) -> None:
        self.days = days
        """The dates with any bar, in order."""
        self.on = cache(on)
        self.beta = cache(self._beta)
        self._change = cache(self._close_to_close)

    @classmethod
    def of(cls, bars: Iterable[Bar]) -> "Market":
        """Of two bars for one symbol and date, the later stands."""
        by_day: dict[date, dict[str, Prices]] = {}
        for bar in bars:
            by_day.setdefault(bar.date, {})[bar.symbol] = Prices.of(bar)
        return cls(sorted(by_day), by_day.__getitem__)

    def _beta(self, symbol: str, benchmark: str, day: date) -> Decimal:
        """Over the benchmark's sessions before `day`; 1 where there is too little history."""
        window = self._last_days_with(benchmark, day, BETA_SESSIONS + 1)
        pairs = [
            (own, market)
            for after, before in pairwise(window)
            if (own := self._change(symbol, before, after)) is not None
            and (market := self._change(benchmark, before, after)) is not None
        ]
        if len(window) <= BETA_SESSIONS or len(pairs) < BETA_SESSIONS // 2:
            return ONE
        count, market_sum = len(pairs), sum((market for _, market in pairs), ZERO)
        own_sum = sum(own for own, _ in pairs)
        covariance = count * sum(own * market for own, market in pairs) - own_sum * market_sum
        variance = count * sum(market * market for _, market in pairs) - market_sum * market_sum
        return round_ratio(divide(covariance, variance)) if variance else ONE

    def _last_days_with(self, symbol: str, before: date, count: int) -> list[date]:
        """Newest first."""
        found: list[date] = []
        for index in reversed(range(bisect_left(self.days, before))):
            if symbol in self.on(self.days[index]):
                found.append(self.days[index])
                if len(found) == count:
                    break
        return found

    def _close_to_close(self, symbol: str, before: date, after: date) -> Decimal | None:
        start, end = self.on(before).get(symbol), self.on(after).get(symbol)
        return round_ratio(divide(end.close, start.close)) - 1 if start and end else None


class Hours(NamedTuple):
    """When a session opens and closes. Times are nanoseconds since the epoch."""

    opening: time
    closing: time
    zone: str

    @classmethod
    def of(cls, rules: Rules) -> "Hours":
        return cls(rules.session_open, rules.session_close, rules.session_timezone)

    def opens(self, day: date) -> int:
        return _instant(day, self.opening, self.zone)

    def closes(self, day: date) -> int:
        overnight = self.closing <= self.opening
        return _instant(day + timedelta(days=overnight), self.closing, self.zone)

    def date_at(self, at: int) -> date:
        return datetime.fromtimestamp(at // SECOND, ZoneInfo(self.zone)).date()

    def earliest_entry(self, at: int) -> date:
        """The first date that opens strictly after `at`, whether or not it has a session."""
        day = self.date_at(at)
        return day if self.opens(day) > at else day + timedelta(days=1)


def sessions(
    market: Market, rules: Rules, first_calls: Mapping[str, int], start: date = date.min
) -> Iterator[date]:
    """An agent's sessions: the dates with a bar for the benchmark or a symbol already called.

    So one prices topic can serve markets with different holidays, and no call changes the past.
    """
    if not first_calls:
        return
    hours = Hours.of(rules)
    followed = {**first_calls, rules.benchmark: min(first_calls.values())}
    start = max(start, hours.earliest_entry(followed[rules.benchmark]))
    for day in market.days[bisect_left(market.days, start) :]:
        bars, opens = market.on(day), hours.opens(day)
        if any(symbol in bars and since < opens for symbol, since in followed.items()):
            yield day


@lru_cache(maxsize=16384)
def _instant(day: date, clock: time, zone: str) -> int:
    return int(datetime.combine(day, clock, ZoneInfo(zone)).timestamp()) * SECOND

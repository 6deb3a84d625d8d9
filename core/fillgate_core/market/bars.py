"""Daily bars by date."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from fillgate_core.pages import Pages, page_or_new
from fillgate_core.rules.arithmetic import ONE, ZERO, divide, round_ratio
from fillgate_schemas.prices import Bar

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
    """Every symbol's bars. Results are cached, so the bars must not change while it is in use."""

    def __init__(self, days: Sequence[date], on: Callable[[date], Mapping[str, Prices]]) -> None:
        self.days = days
        """The dates with any bar, in order."""
        self.on = cache(on)
        self.beta = cache(self._beta)
        self._change = cache(self._close_to_close)

    @classmethod
    def of(cls, bars: Iterable[Bar]) -> "Market":
        """Of two bars for one symbol and date, the later one is used."""
        by_day: dict[date, dict[str, Prices]] = {}
        for bar in bars:
            by_day.setdefault(bar.date, {})[bar.symbol] = Prices.of(bar)
        return cls(sorted(by_day), by_day.__getitem__)

    def _beta(self, symbol: str, benchmark: str, day: date) -> Decimal:
        """Beta over the benchmark's sessions before `day`, or 1 if there is too little history."""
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
        """The last `count` dates before `before` on which `symbol` has a bar, newest first."""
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


class BarDay(Struct, array_like=True, tag="bars"):
    """Every symbol's bar for one date."""

    by_symbol: dict[str, Prices] = {}

    def weight(self) -> int:
        return 1 + len(self.by_symbol)


class Bars:
    def __init__(self, pages: Pages, days: list[date]) -> None:
        self._pages = pages
        self._days = days
        self._market: Market | None = None

    def add(self, bar: Bar) -> None:
        """A bar replaces any earlier one for the same symbol and date."""
        page = self._page(bar.date)
        if not page.by_symbol:
            insort(self._days, bar.date)
        page.by_symbol[bar.symbol] = Prices.of(bar)
        self._pages["bars", "", bar.date.toordinal()] = page
        self.clear_cache()

    def has(self, bar: Bar) -> bool:
        """Whether adding it would change nothing, as when a feed sends its history again."""
        return self._page(bar.date).by_symbol.get(bar.symbol) == Prices.of(bar)

    def closes(self, symbol: str, first: date, last: date) -> Iterator[tuple[date, Decimal]]:
        """The symbol's closes on these dates and between, newest first."""
        market, days = self.market(), self._days
        for index in reversed(range(bisect_left(days, first), bisect_right(days, last))):
            if prices := market.on(days[index]).get(symbol):
                yield days[index], prices.close

    @property
    def last_day(self) -> date | None:
        return self._days[-1] if self._days else None

    def market(self) -> Market:
        """All agents get the same `Market`, so that they share its cached results."""
        if self._market is None:
            self._market = Market(self._days, lambda day: self._page(day).by_symbol)
        return self._market

    def clear_cache(self) -> None:
        self._market = None

    def _page(self, day: date) -> BarDay:
        return page_or_new(self._pages, ("bars", "", day.toordinal()), BarDay)

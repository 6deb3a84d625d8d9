"""The price to use for a symbol at some time: its last mark or daily close, if that is fresh."""

from collections.abc import Callable, Collection, Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from fillgate_core.market.bars import Bars
from fillgate_core.market.marks import Marks, MarksState, Quote
from fillgate_core.market.sessions import Hours
from fillgate_core.pages import Pages
from fillgate_core.rules.definitions import Valuation
from fillgate_schemas.policy import AgentPolicy, nanoseconds
from fillgate_schemas.prices import Bar, Mark
from fillgate_schemas.times import DAY

QuoteSource = Callable[[str], Quote | None]
"""Gives a symbol's price at one time, or None if it has no fresh one."""

_EPOCH = date(1970, 1, 1)
_LONGEST_BREAK = 4 * DAY
"""More than the time from any session's close to the next one's open."""


class MarketData(NamedTuple):
    marks: Marks
    bars: Bars
    note_need: Callable[[str, int], None] = lambda symbol, at: None
    """Is told of each symbol and time whose price is looked up, other than the latest price."""

    @classmethod
    def empty(cls) -> "MarketData":
        pages: Pages = {}
        return cls(Marks(pages, MarksState()), Bars(pages, []))


PriceChanges = dict[str, int]
"""For each symbol, a time no later than the first that some new marks or bars are about."""


def earliest_close(day: date) -> int:
    """In any time zone, a session closes later than the start of the UTC day before its date."""
    return ((day - _EPOCH).days - 1) * DAY


class NewPrices(NamedTuple):
    """The first time or date that some new prices are about, by symbol."""

    marks: PriceChanges
    bars: dict[str, date]

    def changes(self, symbols: Collection[str], close_of: Callable[[date], int]) -> PriceChanges:
        found = {symbol: self.marks[symbol] for symbol in symbols if symbol in self.marks}
        for symbol in self.bars.keys() & symbols if self.bars else ():
            found[symbol] = min(at := close_of(self.bars[symbol]), found.get(symbol, at))
        return found

    def symbols(self) -> set[str]:
        return {*self.marks, *self.bars}


def note_change(changes: PriceChanges, price: Mark | Bar) -> None:
    at = price.ts.ns if isinstance(price, Mark) else earliest_close(price.date)
    changes[price.symbol] = min(at, changes.get(price.symbol, at))


def noting(quotes: QuoteSource, symbols: dict[str, None]) -> QuoteSource:
    """The same quotes, looked up once each, with each symbol that is asked for put in `symbols`."""
    found: dict[str, Quote | None] = {}

    def source(symbol: str) -> Quote | None:
        if symbol not in found:
            symbols[symbol], found[symbol] = None, quotes(symbol)
        return found[symbol]

    return source


class Quotes:
    """With no `valuation`, as under rules 1, only marks count."""

    def __init__(
        self,
        data: MarketData,
        valuation: Valuation | None,
        max_mark_age: int = 0,
        market_hours: bool = False,
    ) -> None:
        self._marks, self._bars, self._note = data
        self._max_mark_age = max_mark_age
        self._max_past_age = valuation.max_age if valuation else 0
        self._hours = _hours(valuation) if valuation else None
        self._market_hours = self._hours if market_hours else None

    @classmethod
    def of(cls, data: MarketData, policy: AgentPolicy) -> "Quotes":
        age = nanoseconds(policy.max_mark_age)
        return cls(data, Valuation.of(policy), age, policy.market_hours)

    def latest(self, now: int) -> QuoteSource:
        """For a gate. A mark counts at once, even if its clock is a little ahead."""
        return lambda symbol: self._fresh(symbol, self._marks.latest(symbol), now)

    def current(self, at: int) -> QuoteSource:
        """For the time that a figure is as of."""

        def source(symbol: str) -> Quote | None:
            self._note(symbol, at)
            return self._fresh(symbol, self._marks.last_by(symbol, at), at)

        return source

    def past(self, at: int) -> QuoteSource:
        """For an earlier day's end, or a transfer."""

        def source(symbol: str) -> Quote | None:
            self._note(symbol, at)
            oldest = at - self._max_past_age
            quote = self._or_later_close(symbol, self._marks.last_by(symbol, at), oldest, at)
            return quote if quote and quote[0] >= oldest else None

        return source

    def stale_at(self, quote: Quote) -> int:
        """The first moment at which it is too old to be current."""
        at = quote[0] + self._max_mark_age + 1
        return self._market_hours.next_trading(at) if self._market_hours else at

    def times(self, symbol: str, start: int, end: int, closes_by: int) -> Iterator[int]:
        """When the symbol's price changes, from `start` to `end`, in no order."""
        self._note(symbol, end)
        yield from self._marks.times(symbol, start, end)
        yield from (at for at, _ in self._closes(symbol, start, min(end, closes_by)))

    def extremes(self, symbol: str, start: int, end: int) -> tuple[Decimal, Decimal] | None:
        """Bounds on every price that `current` can give from `start` to `end`, if it gives any."""
        prices = [*self._marks.extremes(symbol, start, end)]
        if first := self.current(start)(symbol):
            prices.append(first[1])
        prices += [price for _, price in self._closes(symbol, start, end)]
        return (min(prices), max(prices)) if prices else None

    def next_close(self, now: int) -> int | None:
        """When a bar that has already come will start to count, if one is still to."""
        last = self._bars.last_day
        if self._hours is None or last is None or self.close_of(last) <= now:
            return None
        while self.close_of(last - timedelta(days=1)) > now:
            last -= timedelta(days=1)
        return self.close_of(last)

    def close_of(self, day: date) -> int:
        """When a bar's close counts from: the session's last moment, so that it is in its day."""
        assert self._hours is not None
        return self._hours.closes(day) - 1

    def _fresh(self, symbol: str, mark: Quote | None, at: int) -> Quote | None:
        oldest = at - self._max_mark_age - (_LONGEST_BREAK if self._market_hours else 0)
        quote = self._or_later_close(symbol, mark, oldest, at)
        return quote if quote and at < self.stale_at(quote) else None

    def _or_later_close(
        self, symbol: str, mark: Quote | None, oldest: int, at: int
    ) -> Quote | None:
        if self._bars.last_day is None:
            return mark
        start = max(oldest, mark[0] + 1) if mark else oldest
        return next(self._closes(symbol, start, at), mark)

    def _closes(self, symbol: str, start: int, end: int) -> Iterator[Quote]:
        """Newest first."""
        if self._hours is None or self._bars.last_day is None or start > end:
            return
        first = self._hours.date_at(max(0, start)) - timedelta(days=1)
        for day, price in self._bars.closes(symbol, first, self._hours.date_at(end)):
            if start <= (at := self.close_of(day)) <= end:
                yield at, price


def _hours(valuation: Valuation) -> Hours:
    return Hours(valuation.session_open, valuation.session_close, valuation.session_zone)

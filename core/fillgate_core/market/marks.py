"""Mark prices by symbol and time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from decimal import Decimal
from operator import lt

from msgspec import Struct

from fillgate_core.pages import Pages, page_or_new

PAGE_MARKS = 1024
_ANSWERS_KEPT = 400

Quote = tuple[int, Decimal]
"""A mark's time and price."""


class MarkPage(Struct, array_like=True, tag="marks"):
    """Some of one symbol's marks, in time order."""

    times: list[int] = []
    prices: list[Decimal] = []

    def weight(self) -> int:
        return 1 + len(self.times) // 2


class MarksState(Struct):
    latest: dict[str, Quote] = {}
    starts: dict[str, list[int]] = {}
    """For each symbol, the time from which each of its pages holds the marks. The first is 0."""


class Marks:
    def __init__(self, pages: Pages, state: MarksState) -> None:
        self._pages = pages
        self._state = state
        self._found: dict[str, dict[int, Quote | None]] = {}
        """Recent answers of `last_by`, since many agents ask about the same day's end."""

    def add(self, symbol: str, ts: int, price: Decimal) -> None:
        """A mark replaces any earlier one for the same symbol and time."""
        self.extend(symbol, [ts], [price])

    def extend(self, symbol: str, times: list[int], prices: list[Decimal]) -> None:
        """The same as adding each in turn."""
        self._found.pop(symbol, None)
        starts = self._state.starts.get(symbol) or self._state.starts.setdefault(symbol, [0])
        latest = self._state.latest.get(symbol, (-1,))[0]
        if times[0] <= latest or not all(map(lt, times, times[1:])):
            for ts, price in zip(times, prices, strict=True):
                self._insert(symbol, starts, ts, price)
            return
        page, taken = self._page(symbol, starts[-1]), 0
        while taken < len(times):
            if len(page.times) >= PAGE_MARKS:
                page = MarkPage()
                starts.append(times[taken])
            part = slice(taken, taken := taken + PAGE_MARKS - len(page.times))
            page.times += times[part]
            page.prices += prices[part]
            self._pages["marks", symbol, starts[-1]] = page
        self._state.latest[symbol] = (times[-1], prices[-1])

    def latest(self, symbol: str) -> Quote | None:
        return self._state.latest.get(symbol)

    def last_by(self, symbol: str, ts: int) -> Quote | None:
        latest = self.latest(symbol)
        if latest is None or latest[0] <= ts:
            return latest
        found = self._found.get(symbol)
        if found is None or len(found) > _ANSWERS_KEPT:
            found = self._found[symbol] = {}
        if ts not in found:
            starts = self._state.starts[symbol]
            page = self._page(symbol, starts[max(0, bisect_right(starts, ts) - 1)])
            index = bisect_right(page.times, ts)
            found[ts] = (page.times[index - 1], page.prices[index - 1]) if index else None
        return found[ts]

    def times(self, symbol: str, start: int, end: int) -> Iterator[int]:
        """The time of each mark from `start` to `end`."""
        for page, part in self._between(symbol, start, end):
            yield from page.times[part]

    def extremes(self, symbol: str, start: int, end: int) -> Iterator[Decimal]:
        """Some prices from `start` to `end`, among which are the lowest and the highest."""
        for page, part in self._between(symbol, start, end):
            if prices := page.prices[part]:
                yield from (min(prices), max(prices))

    def _insert(self, symbol: str, starts: list[int], ts: int, price: Decimal) -> None:
        number = bisect_right(starts, ts) - 1
        page = self._page(symbol, starts[number])
        index = bisect_left(page.times, ts)
        replaced = slice(index, bisect_right(page.times, ts, index))
        page.times[replaced], page.prices[replaced] = [ts], [price]
        self._pages["marks", symbol, starts[number]] = page
        if len(page.times) > PAGE_MARKS:
            # Marks that come in order fill each page. Late ones leave room on both sides.
            # The last old mark moves too, so that the gap after it is in the page that has room.
            cut = PAGE_MARKS - 1 if index == PAGE_MARKS else PAGE_MARKS // 2
            earlier, later = (
                MarkPage(page.times[part], page.prices[part])
                for part in (slice(cut), slice(cut, None))
            )
            self._pages["marks", symbol, starts[number]] = earlier
            self._pages["marks", symbol, later.times[0]] = later
            starts.insert(number + 1, later.times[0])
        if ts >= self._state.latest.get(symbol, (ts,))[0]:
            self._state.latest[symbol] = (ts, price)

    def _between(self, symbol: str, start: int, end: int) -> Iterator[tuple[MarkPage, slice]]:
        latest = self._state.latest.get(symbol)
        if latest is None or latest[0] < start:
            return
        starts = self._state.starts[symbol]
        for first in starts[max(0, bisect_right(starts, start) - 1) : bisect_right(starts, end)]:
            page = self._page(symbol, first)
            yield page, slice(bisect_left(page.times, start), bisect_right(page.times, end))

    def _page(self, symbol: str, start: int) -> MarkPage:
        return page_or_new(self._pages, ("marks", symbol, start), MarkPage)

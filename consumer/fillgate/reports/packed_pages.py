"""Pages for the journal of a long file. Only the days in use are kept as objects."""

from collections import Counter, OrderedDict
from collections.abc import Iterator, MutableMapping

from fillgate.importers.rows import pack, unpack
from fillgate_core.evidence.days import Segment
from fillgate_core.pages import Page, PageKey

_RESIDENT_ENTRIES = 50_000
_MOST_UNPACKINGS = 10
"""A day that is wanted more often, as by many busts, stays unpacked. Memory costs less there."""


class PackedPages(MutableMapping[PageKey, Page]):
    """Unlike the state file's encoding, pickle keeps an amount that entries share as one."""

    def __init__(self) -> None:
        self._packed: dict[PageKey, bytes] = {}
        self._days: OrderedDict[PageKey, Segment] = OrderedDict()
        """The most recently used last. One that has changed is not in `_packed`."""
        self._weights: dict[PageKey, int] = {}
        self._resident = 0
        self._unpackings: Counter[PageKey] = Counter()
        self._pinned: dict[PageKey, Page] = {}

    def __getitem__(self, key: PageKey) -> Page:
        if key in self._pinned:
            return self._pinned[key]
        if key in self._days:
            self._days.move_to_end(key)
            return self._days[key]
        page: Page = unpack(self._packed[key])
        if isinstance(page, Segment):
            self._unpackings[key] += 1
            if self._unpackings[key] > _MOST_UNPACKINGS:
                self._pinned[key] = page
                del self._packed[key]
            else:
                self._keep(key, page)
        return page

    def __setitem__(self, key: PageKey, page: Page) -> None:
        if key in self._pinned:
            self._pinned[key] = page
        elif isinstance(page, Segment):
            self._packed.pop(key, None)
            self._keep(key, page)
        else:
            self._packed[key] = pack(page)

    def __delitem__(self, key: PageKey) -> None:
        self._resident -= self._weights.pop(key, 0)
        found = [pages.pop(key, None) for pages in (self._pinned, self._days, self._packed)]
        if found == [None] * 3:
            raise KeyError(key)

    def __iter__(self) -> Iterator[PageKey]:
        return iter({*self._pinned, *self._days, *self._packed})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _keep(self, key: PageKey, day: Segment) -> None:
        self._days[key] = day
        self._days.move_to_end(key)
        self._resident += day.weight() - self._weights.get(key, 0)
        self._weights[key] = day.weight()
        while self._resident > _RESIDENT_ENTRIES and len(self._days) > 1:
            oldest, page = self._days.popitem(last=False)
            self._resident -= self._weights.pop(oldest)
            if oldest not in self._packed:
                self._packed[oldest] = pack(page)

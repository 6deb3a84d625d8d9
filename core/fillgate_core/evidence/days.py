"""One agent's evidence on one UTC date, in pages of a bounded size.

A day's latest entries are in its own page. Once that grows long, the earlier ones are sealed into
segments, which are read only for a late record, a repeat, or a claim about their time. Where the
cuts fall affects only the cost of an answer.
"""

from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from zlib import crc32

from msgspec import Struct

from fillgate_core.evidence.entries import Entry, Order, order_of
from fillgate_core.pages import PageKey, Pages, page_or_new

SEGMENT_ENTRIES = 256
"""A page is cut into segments of this size once it has two or three times as many."""

Identity = tuple[type, str, str, str]
"""Type, account, symbol and id. With the page's agent and day, it identifies a record."""

_TS, _UNTIL, _SIZE = attrgetter("ts"), attrgetter("until"), attrgetter("size")
_SEGMENTS_A_DAY = 2**24


class Segment(Struct, dict=True, array_like=True, tag="segment"):
    entries: list[Entry] = []
    """In time order."""

    @cached_property
    def by_identity(self) -> dict[Identity, Entry]:
        return {
            (type(entry), entry.account, entry.symbol, entry.id): entry
            for entry in self._identifiable()
            if entry.id is not None
        }

    def weight(self) -> int:
        return 1 + len(self.entries)

    def _identifiable(self) -> list[Entry]:
        return self.entries


class Sealed(Struct, array_like=True):
    """What a day knows of a segment without reading it."""

    number: int
    until: Order
    """Its entries are before this, and the next segment's are not."""
    size: int
    id_hashes: bytes


class EvidenceDay(Segment, tag="evidence"):
    set_aside: list[Entry] = []
    """Busts and busted fills. They change no figure, but are kept to recognise their repeats."""
    sealed: list[Sealed] = []

    @cached_property
    def sealed_ids(self) -> set[int]:
        """Tells at once that an id is in no segment, as nearly every new one is."""
        return {each for s in self.sealed for each in memoryview(s.id_hashes).cast("I")}

    @property
    def size(self) -> int:
        return len(self.entries) + (sum(map(_SIZE, self.sealed)) if self.sealed else 0)

    @property
    def is_long(self) -> bool:
        """The limit varies, or agents that trade in step would all be sealed in one slow step."""
        excess = len(self.entries) - 2 * SEGMENT_ENTRIES
        return excess >= 0 and excess >= self.entries[0].offset % SEGMENT_ENTRIES

    def may_have_sealed(self, record_id: str) -> bool:
        return crc32(record_id.encode()) in self.sealed_ids

    def weight(self) -> int:
        return 1 + len(self.entries) + len(self.set_aside) + len(self.sealed)

    def _identifiable(self) -> list[Entry]:
        return self.entries + self.set_aside


class Day:
    """A day's page with its segments. Whoever changes it must save the page."""

    def __init__(self, pages: Pages, agent: str, number: int, page: EvidenceDay) -> None:
        self._pages, self._agent, self._number, self.page = pages, agent, number, page

    def find(self, identity: Identity) -> Entry | None:
        page = self.page
        if found := page.by_identity.get(identity):
            return found
        if page.may_have_sealed(identity[3]):
            needle = _hash(identity[3])
            for sealed in page.sealed:
                if needle in sealed.id_hashes and (
                    found := self._segment(sealed).by_identity.get(identity)
                ):
                    return found
        return None

    def insert(self, entry: Entry) -> None:
        if (sealed := self._sealed_for(entry.order())) is None:
            insort(self.page.entries, entry, key=order_of)
            return
        entries = self._segment(sealed).entries
        insort(entries, entry, key=order_of)
        if entry.id is not None:
            sealed.id_hashes += _hash(entry.id)
            self.page.sealed_ids.add(crc32(entry.id.encode()))
        if len(entries) >= 2 * SEGMENT_ENTRIES:
            place = self.page.sealed.index(sealed)
            self.page.sealed[place:place] = self._seal_start_of(entries)
            sealed.id_hashes = _hashes(entries)
        self._store(sealed, entries)

    def remove(self, entry: Entry) -> None:
        sealed = self._sealed_for(entry.order())
        entries = (self._segment(sealed) if sealed else self.page).entries
        del entries[bisect_left(entries, entry.order(), key=order_of)]
        if sealed:
            self._store(sealed, entries)

    def seal(self) -> None:
        page = self.page
        added = self._seal_start_of(page.entries)
        page.sealed += added
        page.sealed_ids.update(h for s in added for h in memoryview(s.id_hashes).cast("I"))
        vars(page).pop("by_identity", None)

    def between(self, last: Order, until: int) -> Iterator[list[Entry]]:
        """The entries after `last` and up to the time `until`, a page at a time."""
        sealed = self.page.sealed
        for each in sealed[bisect_right(sealed, last, key=_UNTIL) :] if sealed else ():
            yield _between(self._segment(each).entries, last, until)
            if each.until[0] > until:
                return
        yield _between(self.page.entries, last, until)

    def count_after(self, last: Order) -> int:
        sealed = self.page.sealed
        place = bisect_right(sealed, last, key=_UNTIL)
        sizes = [each.size for each in sealed[place:]] + [len(self.page.entries)]
        first = self._segment(sealed[place]) if place < len(sealed) else self.page
        return sum(sizes) - _count_up_to(first.entries, last)

    def _sealed_for(self, order: Order) -> Sealed | None:
        sealed = self.page.sealed
        if not sealed or order >= sealed[-1].until:
            return None
        return sealed[bisect_right(sealed, order, key=_UNTIL)]

    def _seal_start_of(self, entries: list[Entry]) -> list[Sealed]:
        """Moves all but the last segment's worth or so out of `entries`."""
        added: list[Sealed] = []
        for start in range(0, len(entries) - 2 * SEGMENT_ENTRIES + 1, SEGMENT_ENTRIES):
            part, number = entries[start : start + SEGMENT_ENTRIES], len(self.page.sealed)
            until = entries[start + SEGMENT_ENTRIES].order()
            added.append(Sealed(number + len(added), until, 0, _hashes(part)))
            self._store(added[-1], part)
        del entries[: len(added) * SEGMENT_ENTRIES]
        return added

    def _segment(self, sealed: Sealed) -> Segment:
        return page_or_new(self._pages, self._key(sealed), Segment)

    def _store(self, sealed: Sealed, entries: list[Entry]) -> None:
        self._pages[self._key(sealed)], sealed.size = Segment(entries), len(entries)

    def _key(self, sealed: Sealed) -> PageKey:
        return ("segment", self._agent, self._number * _SEGMENTS_A_DAY + sealed.number)


def _hash(record_id: str) -> bytes:
    return array("I", [crc32(record_id.encode())]).tobytes()


def _hashes(entries: list[Entry]) -> bytes:
    return array("I", [crc32(e.id.encode()) for e in entries if e.id is not None]).tobytes()


def _between(entries: list[Entry], last: Order, until: int) -> list[Entry]:
    return entries[_count_up_to(entries, last) : bisect_right(entries, until, key=_TS)]


def _count_up_to(entries: list[Entry], last: Order) -> int:
    """Searches by time alone, which is far cheaper, unless that leaves a tie to break."""
    count = bisect_right(entries, last[0], key=_TS)
    if count and entries[count - 1].order() > last:
        return bisect_right(entries, last, key=order_of)
    return count

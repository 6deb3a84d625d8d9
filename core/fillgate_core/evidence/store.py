"""One agent's evidence, stored by UTC date, with repeats dropped and busts applied."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from msgspec import Struct, field

from fillgate_core.evidence.days import SEGMENT_ENTRIES, Day, EvidenceDay
from fillgate_core.evidence.entries import (
    BEFORE_ALL,
    END_OF_TIME,
    Balance,
    Bust,
    Entry,
    Fill,
    Order,
    Settlement,
    Transfer,
    after,
)
from fillgate_core.evidence.funding import Funding
from fillgate_core.pages import Pages, page_or_new
from fillgate_schemas.times import DAY, calendar_date

FillName = tuple[str, str, str]
"""Account, symbol and id, which is all that a bust must say of its fill."""

DEEP_ENTRIES = 1024
"""A late record with more than this many after it is counted as work. It is part of the rules."""
_BUSTABLE = (Fill, Settlement)
_FUNDING = (Transfer, Balance)


class Outcome(Enum):
    NEW = auto()
    REPEAT = auto()
    CONFLICT = auto()


class Search(Struct, array_like=True):
    """A bust, and the first day on which its fill is looked for. The last is its `ref_day`."""

    bust: Bust
    first_day: int


class EvidenceIndex(Struct):
    days: list[int] = []
    """The days that have a page, in order."""
    day_sizes: dict[int, int] = {}
    """How many entries each of those pages held when it was last saved."""
    symbols: dict[str, None] = {}
    """Those of its entries, and the currencies of its transfers and balances."""
    busts: dict[FillName, list[Search]] = {}
    funding: Funding = field(default_factory=Funding)


class EvidenceStore:
    def __init__(self, agent: str, pages: Pages, index: EvidenceIndex) -> None:
        self.agent = agent
        self._pages = pages
        self._index = index
        self.funding, self.symbols = index.funding, index.symbols
        self._unsaved: dict[int, EvidenceDay] = {}
        self.earliest_change: Order | None = None
        self._ambiguous: dict[int, Search] = {}
        self.deep_change: Order | None = None
        """The earliest change that had over `DEEP_ENTRIES` after it. Its reader clears it."""
        self._appended: list[Entry] | None = []
        """What was added since the last change was taken, if each came after all the others."""
        self.added = 0
        """How many entries have been added since they were last saved."""
        self.is_saved = True

    @property
    def is_empty(self) -> bool:
        return not self._index.days

    @property
    def days(self) -> Sequence[int]:
        """Those that have any evidence, in order."""
        return self._index.days

    def add(self, entry: Entry) -> Outcome:
        """Stores an entry, unless its id was seen before. Call `save` before the step ends.

        A bust has no effect until it is passed to `search_for`.
        """
        kind, day = type(entry), entry.ts // DAY
        page = self._unsaved.get(day) or self._page_to_change(day)
        if entry.id is not None:
            identity = (kind, entry.account, entry.symbol, entry.id)
            may_be_sealed = page.sealed and page.may_have_sealed(entry.id)
            first = (
                may_be_sealed and self._day(day).find(identity)
            ) or page.by_identity.setdefault(identity, entry)
            if first is not entry:
                return Outcome.REPEAT if _agree(first, entry) else Outcome.CONFLICT
        self.symbols[entry.symbol] = None
        if kind is Bust:
            page.set_aside.append(entry)
        elif (
            (busts := self._index.busts)
            and isinstance(entry, _BUSTABLE)
            and (searches := busts.get((entry.account, entry.symbol, entry.id or "")))
        ):
            page.set_aside.append(entry)
            self._apply(searches, entry)
        else:
            entries, self.added = page.entries, self.added + 1
            is_last = entry.ts > entries[-1].ts if entries else not page.sealed
            if is_last and day == self._index.days[-1]:
                entries.append(entry)
                if self._appended is not None:
                    self._appended.append(entry)
                if self.earliest_change is None:
                    self.earliest_change = entry.order()
                elif entry.ts <= self.earliest_change[0]:  # a later entry has just been busted
                    self.earliest_change = min(entry.order(), self.earliest_change)
            else:
                self._day(day).insert(entry)
                self._note_change(entry.order())
            if kind is not Fill and isinstance(entry, _FUNDING) and self.funding.note(entry):
                self._note_change(BEFORE_ALL)
                self.deep_change = BEFORE_ALL
        return Outcome.NEW

    def first_with_id_of(self, entry: Entry) -> Entry | None:
        identity = (type(entry), entry.account, entry.symbol, entry.id or "")
        return self._day(entry.ts // DAY).find(identity)

    def save(self) -> None:
        """Writes back the pages that have changed."""
        for day, page in self._unsaved.items():
            if page.is_long:
                self._day(day).seal()
            self._pages["evidence", self.agent, day] = page
            self._index.day_sizes[day] = page.size
        self._unsaved.clear()
        self.is_saved, self.added = self.earliest_change is None, 0

    def take_changes(self) -> tuple[Order | None, list[Entry] | None]:
        """The order of the earliest entry added or busted since the last call, if any was.

        Also the new entries, if they all came after the others and nothing else has changed.
        """
        changes = self.earliest_change, self._appended
        self.earliest_change, self._appended = None, []
        return changes

    def search_for(self, bust: Bust, days_back: int) -> Search:
        """Sets aside the one fill that `bust` names, now or when that fill arrives.

        `days_back` is how far a bust with no `ref_date` looks.
        """
        search = Search(bust, bust.ref_day - (0 if bust.has_ref_date else days_back))
        name = (bust.account, bust.symbol, bust.ref)
        others = [s for s in self._index.busts.get(name, ()) if s.bust.offset != bust.offset]
        searches = self._index.busts[name] = [*others, search]
        self._apply(searches)
        return search

    def matches(self, search: Search) -> list[Entry]:
        """The fills and settlements that a bust could mean."""
        bust = search.bust
        days = map(self._day, self._days_between(search.first_day * DAY, bust.ref_day * DAY))
        return [
            entry
            for day in days
            for kind in _BUSTABLE
            if (entry := day.find((kind, bust.account, bust.symbol, bust.ref)))
        ]

    def take_ambiguous(self) -> list[Search]:
        """The busts that were found to match several fills since the last call."""
        if not self._ambiguous:
            return []
        ambiguous, self._ambiguous = list(self._ambiguous.values()), {}
        return ambiguous

    def entries(self) -> Iterator[Entry]:
        """Every entry but busts and busted fills, in time order."""
        for batch in self.batches(BEFORE_ALL, END_OF_TIME, SEGMENT_ENTRIES):
            yield from batch

    def batches(self, last: Order, until: int, size: int) -> Iterator[list[Entry]]:
        """The entries after `last` and up to the time `until`, at most `size` at once."""
        for day in self._days_between(last[0], until):
            for entries in self._day(day).between(last, until):
                for first in range(0, len(entries), size):
                    yield entries[first : first + size]

    def count_after(self, last: Order) -> int:
        """It reads at most the day of `last`, and one segment of that."""
        first, days = last[0] // DAY, self._days_between(last[0], END_OF_TIME)
        return sum(
            self._day(day).count_after(last) if day == first else self._size(day) for day in days
        )

    def is_deep(self, order: Order) -> bool:
        return self.count_after(order) > DEEP_ENTRIES

    def count_from(self, ts: int) -> int:
        """Those at `ts` or later. From the start of a day, it reads no page."""
        if ts % DAY:
            return self.count_after(after(ts - 1))
        return sum(map(self._size, self._days_between(ts, END_OF_TIME)))

    def count_between(self, since: int, until: int) -> int:
        """Those after `since`, up to `until`."""
        return self.count_after(after(since)) - self.count_after(after(until))

    def count(self) -> int:
        """How many entries have been saved."""
        return sum(self._index.day_sizes.values())

    def saved_count(self, since: int, until: int) -> int:
        """How many saved entries are on the days from `since` to `until`. It reads no page."""
        return sum(self._index.day_sizes[day] for day in self._days_between(since, until))

    def _apply(self, searches: list[Search], arrived: Entry | None = None) -> None:
        """Busts each fill that is the only match of a search, and restores the other matches.

        So the books don't depend on whether a second match came before its bust or after.
        """
        named = {} if arrived is None else {arrived.offset: arrived}
        busted = set()
        for search in searches:
            matches = self.matches(search)
            named |= {entry.offset: entry for entry in matches}
            if len(matches) == 1:
                busted.add(matches[0].offset)
            elif matches:
                self._ambiguous[search.bust.offset] = search
        for entry in named.values():
            page = self._page_to_change(entry.ts // DAY)
            if (entry.offset in busted) == (entry in page.set_aside):
                continue
            if entry.offset in busted:
                self._day(entry.ts // DAY).remove(entry)
                page.set_aside.append(entry)
                page.by_identity[type(entry), entry.account, entry.symbol, entry.id or ""] = entry
            else:
                page.set_aside.remove(entry)
                self._day(entry.ts // DAY).insert(entry)
            self._note_change(entry.order())

    def _note_change(self, order: Order) -> None:
        """Depth is counted as each record arrives, so that batching makes no difference."""
        self.earliest_change, self._appended = min(order, self.earliest_change or order), None
        if self.deep_change is not None or self.is_deep(order):
            self.deep_change = min(order, self.deep_change or order)

    def _size(self, day: int) -> int:
        return page.size if (page := self._unsaved.get(day)) else self._index.day_sizes[day]

    def _days_between(self, since: int, until: int) -> list[int]:
        days = self._index.days
        return days[bisect_left(days, since // DAY) : bisect_right(days, until // DAY)]

    def _page_to_change(self, day: int) -> EvidenceDay:
        page = self._unsaved[day] = self._page(day)
        self.is_saved = False
        if day not in self._index.day_sizes:
            self._index.day_sizes[day] = 0
            insort(self._index.days, day)
        return page

    def _day(self, day: int) -> Day:
        return Day(self._pages, self.agent, day, self._page(day))

    def _page(self, day: int) -> EvidenceDay:
        key = ("evidence", self.agent, day)
        return self._unsaved.get(day) or page_or_new(self._pages, key, EvidenceDay)


def conflict_cause(entry: Entry) -> str:
    date = calendar_date(entry.ts // DAY)
    return f"id {entry.id} was already used on {date} with other amounts or another side"


def unmatched_bust_cause(search: Search) -> str:
    return f"ref {search.bust.ref} names no fill in {search.bust.symbol} {_days_of(search)}"


def ambiguous_bust_cause(search: Search) -> str:
    fills = f"several fills in {search.bust.symbol} {_days_of(search)}"
    return f"ref {search.bust.ref} names {fills}, so it needs a ref_date"


def _days_of(search: Search) -> str:
    first, last = calendar_date(search.first_day), calendar_date(search.bust.ref_day)
    return f"on {last}" if first == last else f"from {first} to {last}"


def _agree(first: Entry, repeat: Entry) -> bool:
    """Whether the amounts are equal, and so is each currency that both entries name."""
    currencies = [(first.currency, repeat.currency)]
    if type(first) is Fill and type(repeat) is Fill and first.fee:
        currencies.append((first.fee_currency, repeat.fee_currency))
    return first.amounts() == repeat.amounts() and all(
        one == other or not one or not other for one, other in currencies
    )

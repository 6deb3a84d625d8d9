"""One agent's books at any time, and their move to new definitions."""

from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Sequence

from msgspec import field

from fillgate_core.evidence.entries import (
    BEFORE_ALL,
    END_OF_TIME,
    Balance,
    Entry,
    Fill,
    Order,
    Statement,
    after,
)
from fillgate_core.evidence.store import EvidenceIndex, EvidenceStore
from fillgate_core.ledger.bookkeeper import Bookkeeper, Circumstances
from fillgate_core.ledger.fold import RECENT_SPACING, Fold, FoldState
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.notes import Flow, FoldNotes
from fillgate_core.ledger.tally import Realization
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.market.quotes import MarketData, PriceChanges
from fillgate_core.pages import Pages, page_or_new
from fillgate_core.rules.definitions import Definitions

Span = tuple[int | None, int]
"""A claim's `since` and `as_of`."""


class HistoryState(EvidenceIndex):
    fold: FoldState = field(default_factory=FoldState)
    next_fold: FoldState | None = None
    """The fold under new definitions, while it is catching up."""
    refolded: int = 0
    """How many entries `next_fold` has been allowed so far."""
    waived: set[int] = field(default_factory=set)
    """The offsets of the mismatched statements and fills that an operator has waived."""
    prepared: dict[Span, int] = field(default_factory=dict)
    """The page of the books over each span that will be asked for again, folded so far."""


class History:
    """Add entries to `evidence`. The books catch up with them when they are next read."""

    def __init__(
        self,
        agent: str,
        definitions: Definitions,
        pages: Pages,
        state: HistoryState,
        market: MarketData,
    ) -> None:
        self.definitions = definitions
        self.evidence = EvidenceStore(agent, pages, state)
        self.market, self.funding = market, state.funding
        self._pages = pages
        self._state = state
        self._circumstances = Circumstances(state.waived, state.funding, market)
        self._watchers: list[Callable[[int], None]] = []
        self._fold = self._fold_of(definitions, state.fold)
        self._earliest_change = END_OF_TIME

    @property
    def is_funded(self) -> bool:
        """Whether the agent has a transfer or a balance, so that its cash is kept."""
        return bool(self.funding.accounts)

    def watch(self, watcher: Callable[[int], None]) -> None:
        """It is told the time of each change to the books, once `head` has been called."""
        self._watchers.append(watcher)

    def reprice(self, changes: PriceChanges) -> bool:
        """Returns whether the books used a price that these may replace."""
        state = self._state
        folds = [state.fold, state.next_fold] if state.next_fold else [state.fold]
        times = [
            changes[symbol]
            for fold in folds
            for symbol, at in fold.notes.priced.items()
            if changes.get(symbol, END_OF_TIME) <= at
        ]
        if times:
            self._invalidate(after(min(times) - 1))
        return bool(times)

    def waive(self, entry: Statement | Fill | Balance) -> bool:
        """Adopts a statement, or leaves out a fill. False if that was done before."""
        if entry.offset in self._state.waived:
            return False
        self._state.waived.add(entry.offset)
        self._invalidate(entry.order())
        return True

    def redefine(self, definitions: Definitions, budget: int = END_OF_TIME) -> int:
        """Folds up to `budget` more entries under `definitions`, and returns how many it used.

        They become `self.definitions` once all are folded. Until then the books answer as before.
        Progress is counted in budget, not in work done, so that it is the same in every replay.
        """
        state = self._state
        if definitions == self.definitions or not budget:
            return 0
        self.head()
        next_fold = state.next_fold = state.next_fold or FoldState(slot=1 - state.fold.slot)
        fold = self._fold_of(definitions, next_fold)
        remaining = max(0, self.evidence.count() - state.refolded)
        if remaining > budget:
            state.refolded += budget
            fold.catch_up(state.refolded)
            return budget
        fold.catch_up()
        self._fold.discard()
        state.fold, state.next_fold, state.refolded = next_fold, None, 0
        self.definitions, self._fold = definitions, fold
        self._note_change(BEFORE_ALL[0])
        return remaining

    def abandon_next_fold(self) -> None:
        state = self._state
        if state.next_fold is not None:
            self._fold_of(self.definitions, state.next_fold).discard()
            state.next_fold, state.refolded = None, 0

    def take_earliest_change(self) -> int:
        """The earliest `ts` at which the books changed since the last call."""
        self.head()
        earliest, self._earliest_change = self._earliest_change, END_OF_TIME
        return earliest

    def take_change_after(self, ts: int) -> bool:
        """Takes the change, if it is wholly after `ts`. Call `head` first."""
        if is_after := self._earliest_change > ts:
            self._earliest_change = END_OF_TIME
        return is_after

    def head(self) -> Ledger:
        """The books after all the evidence, which this saves. The caller must not change them."""
        evidence, fold = self.evidence, self._state.fold
        if evidence.is_saved and fold.stale_from is None:
            return fold.head
        self.fold_at_most(END_OF_TIME)
        return fold.head

    def fold_at_most(self, entries: int) -> int:
        """Saves the evidence, and moves `head` towards its end. Returns how many it folded."""
        changed, appended = self.evidence.take_changes()
        self.evidence.save()
        if changed is not None:
            is_all = appended and len(appended) <= entries and self._state.next_fold is None
            if appended and is_all and self._fold.append(appended):
                self._note_change(changed[0])
                return len(appended)
            self._invalidate(changed)
        if self._state.fold.stale_from is None:
            return 0
        began = self._fold.rewound().folded
        self._fold.catch_up(began + entries)
        return self._state.fold.head.folded - began

    def fold_until(self, ts: int = -1) -> Ledger:
        """Like `head`, but it leaves whatever is after `ts` and not yet folded."""
        fold = self._state.fold
        if not self.evidence.is_saved:
            self.fold_at_most(0)
        if fold.stale_from is not None:
            self._fold.catch_up(until=ts)
        return fold.head

    def at(self, as_of: int, since: int | None = None) -> Ledger:
        """The books over evidence up to `as_of`, counting only what comes after `since`.

        The caller must not change them.
        """
        head = self.head()
        if (since is None or since <= self.definitions.since) and head.last <= after(as_of):
            return head
        if (since, as_of) not in self._state.prepared:
            return self._fold.advance(self._start_of(since, as_of), as_of)
        self.prepare((since, as_of))
        return self._prepared((since, as_of))

    def prepare(self, span: Span, entries: int = END_OF_TIME) -> int:
        """Does some of the work of `at` ahead, and keeps it. Returns how many entries it folded."""
        self.head()
        prepared = self._state.prepared
        is_new = span not in prepared
        ledger = self._start_of(*span) if is_new else self._prepared(span)
        folded = self._fold.advance_by(ledger, span[1], entries)
        if is_new or folded:
            number = prepared.setdefault(span, 1 + max(prepared.values(), default=0))
            self._pages["prepared", self.evidence.agent, number] = ledger
        return folded

    def keep_prepared(self, spans: Container[Span]) -> None:
        prepared = self._state.prepared
        for span in [span for span in prepared if span not in spans]:
            del self._pages["prepared", self.evidence.agent, prepared.pop(span)]

    def _prepared(self, span: Span) -> Ledger:
        key = ("prepared", self.evidence.agent, self._state.prepared[span])
        return page_or_new(self._pages, key, Ledger)

    def _start_of(self, since: int | None, as_of: int) -> Ledger:
        if since is not None and since > self.definitions.since:
            ledger = self._fold.copy_at(since)
            ledger.totals = TradeTotals(since=since)
            return ledger
        # Claims about the past often come in order, as when a gate catches up.
        prepared = self._state.prepared
        earlier = max(
            (end for start, end in prepared if start is None and end <= as_of), default=-1
        )
        return self._fold.copy_at(
            as_of, self._prepared((None, earlier)).copy() if earlier >= 0 else None
        )

    def copy_at(self, ts: int) -> Ledger:
        """Books that the caller may `advance`."""
        self.head()
        return self._fold.copy_at(ts)

    def cursor(self) -> Callable[[int], Ledger]:
        """Gives the books at times that never go back. Each is good only until the next call."""
        ledger = Ledger()

        def at(ts: int) -> Ledger:
            nonlocal ledger
            if (head := self.fold_until(ts)).last <= after(ts):
                return head
            ledger = self._fold.copy_at(ts, ledger)
            return ledger

        return at

    def advance(self, ledger: Ledger, until: int) -> Ledger:
        return self._fold.advance(ledger, until)

    def steps(self, ledger: Ledger, until: int) -> Iterator[Entry]:
        return self._fold.steps(ledger, until)

    def times(self, start: int, end: int) -> Iterator[int]:
        """The distinct times of the entries from `start` to `end`, in order."""
        last = None
        for batch in self.evidence.batches(after(start - 1), end, RECENT_SPACING):
            for entry in batch:
                if entry.ts != last:
                    yield (last := entry.ts)

    def flows(self, start: int, end: int) -> Sequence[Flow]:
        """Those after `start`, up to `end`."""
        flows = self._state.fold.notes.flows
        first, stop = (bisect_right(flows, at, key=lambda flow: flow.ts) for at in (start, end))
        return flows[first:stop]

    def realized(self, since: int, until: int) -> list[Realization]:
        """Each change to realized PnL after `since`, up to `until`."""
        self.head()
        return self._fold.realized(since, until)

    def samples(self, most: int) -> Iterator[Ledger]:
        """The books at about this many times, for a chart. It reads no evidence."""
        head = self.head()
        yield from self._fold.stored(most)
        yield head

    def spans_back(self, until: int) -> Iterator[tuple[int, int]]:
        """All time up to `until`, in short spans from the last. Each start is exclusive."""
        self.head()
        for (start, *_), _ in reversed(self._state.fold.stored):
            if start < until:
                yield start, until
                until = start
        yield BEFORE_ALL[0], until

    def refold(
        self,
        definitions: Definitions,
        as_of: int = END_OF_TIME,
        on_realized: Callable[[Realization], None] | None = None,
    ) -> Ledger:
        """Folds from the start under any definitions, for a report. It uses no checkpoint."""
        bookkeeper = Bookkeeper(definitions, self._circumstances, FoldNotes(), on_realized)
        return self._fold.advance(Ledger(), as_of, bookkeeper)

    def _note_change(self, ts: int) -> None:
        self._earliest_change = min(ts, self._earliest_change)
        if prepared := self._state.prepared:
            self.keep_prepared([span for span in prepared if span[1] < ts])
        for watcher in self._watchers:
            watcher(ts)

    def _invalidate(self, order: Order) -> None:
        self._note_change(order[0])
        self._state.fold.invalidate(order)
        if self._state.next_fold is not None:
            self._state.next_fold.invalidate(order)

    def _fold_of(self, definitions: Definitions, state: FoldState) -> Fold:
        return Fold(definitions, self.evidence, self._circumstances, self._pages, state)

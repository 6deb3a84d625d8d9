"""One agent's evidence, folded under one set of definitions, with checkpoints to go back to.

A claim about the past, a late fill and a bust are all handled alike: restore the nearest earlier
checkpoint and fold forward. Checkpoints affect only the cost of an answer, never the answer.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from functools import partial

from msgspec import Struct, field

from fillgate_core.evidence.entries import BEFORE_ALL, END_OF_TIME, Entry, Order, after
from fillgate_core.evidence.store import EvidenceStore
from fillgate_core.ledger.bookkeeper import Bookkeeper, Circumstances
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.notes import FoldNotes
from fillgate_core.ledger.tally import Realization
from fillgate_core.pages import PageKey, Pages, page_or_new
from fillgate_core.rules.definitions import Definitions

RECENT_SPACING = 32
"""Entries between the few checkpoints held in memory for claims and slightly late fills."""
STORED_SPACING = 256
"""The fewest entries between stored checkpoints. Large books are stored less often still."""
_UNFINISHED: Order = after(END_OF_TIME)
"""As `stale_from`, it says that `head` is right as far as it goes."""
_RECENT_KEPT = 3


class FoldState(Struct):
    slot: int = 0
    """0 or 1. It keeps these checkpoints apart from those of the agent's other fold."""
    head: Ledger = field(default_factory=Ledger)
    stored: list[tuple[Order, int]] = []
    """Each stored checkpoint's `last` and `folded`."""
    notes: FoldNotes = field(default_factory=FoldNotes)
    stale_from: Order | None = None
    """The earliest change to the evidence that `head` does not reflect."""

    def invalidate(self, order: Order) -> None:
        self.stale_from = min(order, self.stale_from or order)


class Fold:
    def __init__(
        self,
        definitions: Definitions,
        evidence: EvidenceStore,
        circumstances: Circumstances,
        pages: Pages,
        state: FoldState,
    ) -> None:
        self._evidence, self._pages, self._state = evidence, pages, state
        self._new_bookkeeper = partial(Bookkeeper, definitions, circumstances, state.notes)
        self._bookkeeper = self._new_bookkeeper()
        self._recent: deque[Ledger] = deque(maxlen=_RECENT_KEPT)
        self._checkpointed = 0

    def catch_up(self, entries: int = END_OF_TIME, until: int = END_OF_TIME) -> None:
        """Folds all the evidence, but stops at about this many entries or at that time."""
        head, state = self.rewound(), self._state
        if head.last == BEFORE_ALL:  # the agent may have funding now
            self._bookkeeper = self._new_bookkeeper()
        state.stale_from = _UNFINISHED
        for batch in self._evidence.batches(head.last, until, RECENT_SPACING):
            if head.folded >= entries:
                return
            self._fold_in(batch)
        if until == END_OF_TIME:
            state.stale_from = None

    def append(self, entries: list[Entry]) -> bool:
        """Takes entries that come after all others, with no search for them, if `head` is ready."""
        if self._state.stale_from is not None or not self._state.head.folded:
            return False
        for start in range(0, len(entries), RECENT_SPACING):
            self._fold_in(entries[start : start + RECENT_SPACING])
        return True

    def rewound(self) -> Ledger:
        """`head`, once it holds nothing that a change has made wrong."""
        state = self._state
        if state.stale_from is not None and state.stale_from <= state.head.last:
            self._rewind(state.stale_from)
        return state.head

    def advance_by(self, ledger: Ledger, until: int, entries: int) -> int:
        """Folds about this many more at most, and returns how many it did."""
        began = ledger.folded
        for batch in self._evidence.batches(ledger.last, until, RECENT_SPACING):
            if ledger.folded - began >= entries:
                break
            self._bookkeeper.fold(ledger, batch)
        return ledger.folded - began

    def copy_at(self, ts: int, earlier: Ledger | None = None) -> Ledger:
        """It moves the `earlier` books on instead, if no checkpoint is nearer."""
        head = self._state.head
        ledger = head.copy() if head.last <= after(ts) else self._restore(after(ts), earlier)
        return self.advance(ledger, ts)

    def advance(self, ledger: Ledger, until: int, bookkeeper: Bookkeeper | None = None) -> Ledger:
        for batch in self._evidence.batches(ledger.last, until, RECENT_SPACING):
            (bookkeeper or self._bookkeeper).fold(ledger, batch)
        return ledger

    def steps(self, ledger: Ledger, until: int) -> Iterator[Entry]:
        """Advances the books one entry at a time, and yields each once it is in them."""
        for batch in self._evidence.batches(ledger.last, until, RECENT_SPACING):
            for entry in batch:
                self._bookkeeper.fold(ledger, [entry])
                yield entry

    def realized(self, since: int, until: int) -> list[Realization]:
        found: list[Realization] = []
        self.advance(self.copy_at(since), until, self._new_bookkeeper(found.append))
        return found

    def stored(self, most: int) -> Iterator[Ledger]:
        """Evenly spaced checkpoints, which the caller must not change."""
        for _, folded in self._state.stored[:: len(self._state.stored) // most + 1]:
            yield page_or_new(self._pages, self._ledger_key(folded), Ledger)

    def discard(self) -> None:
        self._rewind(BEFORE_ALL)

    def _fold_in(self, entries: list[Entry]) -> None:
        head = self._state.head
        self._bookkeeper.fold(head, entries)
        if head.folded >= self._checkpointed + RECENT_SPACING:
            self._checkpoint(head)

    def _checkpoint(self, head: Ledger) -> None:
        checkpoint, stored = head.copy(), self._state.stored
        self._recent.append(checkpoint)
        self._checkpointed = head.folded
        unstored = head.folded - (stored[-1][1] if stored else 0)
        if unstored >= STORED_SPACING and unstored >= head.weight():
            self._pages[self._ledger_key(head.folded)] = checkpoint
            stored.append((head.last, head.folded))

    def _rewind(self, order: Order) -> None:
        """Discards all that was worked out from entries at or after `order`."""
        state = self._state
        while self._recent and self._recent[-1].last >= order:
            self._recent.pop()
        while state.stored and state.stored[-1][0] >= order:
            del self._pages[self._ledger_key(state.stored.pop()[1])]
        state.head = self._restore(order)
        self._checkpointed = state.head.folded
        state.notes.forget_from(state.head.folded)

    def _restore(self, before: Order, earlier: Ledger | None = None) -> Ledger:
        """A copy of the latest checkpoint that lies wholly before `before`, or else `earlier`."""
        earlier = earlier or Ledger()
        for checkpoint in reversed(self._recent):
            if checkpoint.last < before:
                return checkpoint.copy() if checkpoint.folded > earlier.folded else earlier
        index = bisect_left(self._state.stored, (before,))
        folded = self._state.stored[index - 1][1] if index else 0
        if folded <= earlier.folded:
            return earlier
        return page_or_new(self._pages, self._ledger_key(folded), Ledger).copy()

    def _ledger_key(self, folded: int) -> PageKey:
        return ("ledger", self._evidence.agent, 2 * folded + self._state.slot)

"""Finds the point in an account's history at which a snapshot of its balances was taken.

A venue does not say which trades a balance includes, and one near it may lie on either side. Each
side implies a *remainder*: the snapshot less the history up to there. The true remainder stays the
same from one snapshot to the next. So it is the one that an earlier statement had, or the only one
that two snapshots share, or the only one that there is because nothing happened near.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import combinations, groupby
from typing import NamedTuple

from fillgate.feeds.account import Event, Snapshot
from fillgate.feeds.movements import Amounts, amounts_in, is_position, less, moved_by
from fillgate_core.evidence.entries import END_OF_TIME
from fillgate_core.rules.arithmetic import ZERO, divide
from fillgate_core.rules.currencies import CENT, COIN_TOLERANCE, COUNTED_IN_CENTS
from fillgate_schemas.times import MILLISECOND, SECOND

LIKELY_MS = 200
"""How far from its own time an entry is expected to show in the balance."""
SURELY_MS = 1000
_NO_TIME = -1
"""For a snapshot that includes a later entry and lacks an earlier one. It can't be published."""


class Reading(NamedTuple):
    """A snapshot, and the first and last time at which the venue can have taken it."""

    snapshot: Snapshot
    first_ms: int
    last_ms: int


class Placement(NamedTuple):
    snapshot: Snapshot
    at: int
    """A time after everything that it includes, and before all else."""
    remainder: Amounts


_Match = tuple[Placement, Placement]
"""A placement, and the one that it agrees with."""


class Timeline:
    def __init__(self, events: Sequence[Event], before: Amounts) -> None:
        """`events` are in order, and `before` is what all earlier ones moved."""
        self._events, self._before = events, before
        self._times = [event.at for event in events]

    def place(self, readings: Sequence[Reading], known: Placement | None) -> Placement | None:
        """The latest reading that can be placed for sure. `known` is the last that was."""
        return _best(self._alone(readings, known)) or _best(self._in_pairs(readings))

    def _alone(self, readings: Sequence[Reading], known: Placement | None) -> Iterator[_Match]:
        for reading in reversed(readings):
            possible = list(self._placements(reading, SURELY_MS))
            if known:
                yield from ((each, known) for each in self._agreeing(possible, known))
            if len(possible) == 1:
                yield possible[0], possible[0]

    def _in_pairs(self, readings: Sequence[Reading]) -> Iterator[_Match]:
        likely = [list(self._placements(reading, LIKELY_MS)) for reading in readings]
        for later, earlier in combinations(reversed(likely), 2):
            shared = [
                (each, alike[0]) for each in later if (alike := self._agreeing(earlier, each))
            ]
            if len(shared) == 1:
                yield shared[0]

    def agrees(self, one: Placement, other: Placement) -> bool:
        return bool(self._agreeing([one], other))

    def moved_to(self, last: int) -> Amounts:
        return moved_by(self._events[: bisect_right(self._times, last)], self._before)

    def _agreeing(self, placements: Sequence[Placement], other: Placement) -> list[Placement]:
        """The nearest is first."""
        measured = sorted(
            (_distance(each, other, self._entries_between(each, other)), n)
            for n, each in enumerate(placements)
        )
        return [placements[n] for distance, n in measured if distance <= 1]

    def _entries_between(self, *placements: Placement) -> int:
        places = [bisect_right(self._times, each.at) for each in placements if each.at != _NO_TIME]
        return max(places, default=0) - min(places, default=0)

    def _placements(self, reading: Reading, slack_ms: int) -> Iterator[Placement]:
        snapshot, held = reading.snapshot, amounts_in(reading.snapshot)
        first, last = (
            (reading.first_ms - slack_ms) * MILLISECOND,
            (reading.last_ms + slack_ms) * MILLISECOND,
        )
        middle = (reading.first_ms + reading.last_ms) // 2 * MILLISECOND
        for at, moved in self._cuts(first, last, middle):
            remainder = less(held, moved).items()
            checked = {k: n for k, n in remainder if snapshot.has_balances or is_position(k)}
            yield Placement(snapshot, at, checked)

    def _cuts(self, first: int, last: int, middle: int) -> Iterator[tuple[int, Amounts]]:
        """Each set of events that a snapshot between two times may include, and a time for it.

        Some lists cut their times to the second. Such an event happened at any time in that second,
        and so perhaps after others that are listed later.
        """
        start = first - first % SECOND
        near = self._events[bisect_left(self._times, start) : bisect_right(self._times, last)]
        rough = [event for event in near if not event.at % SECOND]
        precise = [event for event in near if event.at % SECOND]
        earlier = [event for event in precise if event.at < first]
        base = moved_by(earlier, self.moved_to(start - 1))
        for after, before, moved in _prefixes(precise[len(earlier) :], base):
            after = max(after, earlier[-1].at if earlier else 0)
            for rough_after, rough_before, all_moved in _prefixes(rough, moved):
                low, high = max(after, rough_after), min(before, rough_before) - 1
                yield min(max(middle, low), high) if low <= high else _NO_TIME, all_moved


def _prefixes(events: Sequence[Event], moved: Amounts) -> Iterator[tuple[int, int, Amounts]]:
    """For each place between two moments: their times, and what has moved by then."""
    after = 0
    for at, moment in groupby(events, key=lambda event: event.at):
        yield after, at, moved
        after, moved = at, moved_by(moment, moved)
    yield after, END_OF_TIME, moved


def _best(matches: Iterable[_Match]) -> Placement | None:
    """The first that agrees to within one entry's rounding, or else the first of all.

    A wallet and its positions take two calls. A fill between them leaves a difference of its fee,
    which could pass for the rounding of many entries.
    """
    first = None
    for found, other in matches:
        if found.at != _NO_TIME:
            if _distance(found, other, entries=0) <= 1:
                return found
            first = first or found
    return first


def _distance(one: Placement, other: Placement, entries: int) -> Decimal:
    """Their largest difference, as a share of what rounding and unlisted fees could explain."""
    shares = [ZERO]
    for key, difference in less(one.remainder, other.remainder).items():
        fees = max(each.snapshot.unlisted_fees.get(key, ZERO) for each in (one, other))
        shares.append(divide(abs(difference), _rounding(key) * (1 + entries) + fees))
    return max(shares)


def _rounding(key: str) -> Decimal:
    if is_position(key):
        return Decimal("1e-18")
    return CENT if key in COUNTED_IN_CENTS else COIN_TOLERANCE

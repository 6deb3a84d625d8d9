"""The loss limits: finds each time that `total_pnl` was below a floor.

Breaches are found in order of `ts`, and found again from any time at which the evidence or a price
changes. So they don't depend on how the input was batched, and a correction undoes one.
"""

from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fillgate_core.capital.pnl_range import pnl_range
from fillgate_core.evidence.entries import END_OF_TIME
from fillgate_core.ledger.history import History
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.scorecard import realized_pnl, total_pnl
from fillgate_core.market.days import Days
from fillgate_core.market.quotes import PriceChanges, Quotes, noting
from fillgate_core.rules.arithmetic import ZERO
from fillgate_schemas.policy import AgentPolicy

Limit = Literal["max_daily_loss", "max_total_loss", "max_trailing_loss"]

_FEW_MOMENTS = 2


class Breach(Struct, frozen=True, array_like=True):
    """An unbroken time below one limit's floor."""

    limit: Limit
    start: int
    pnl: Decimal
    floor: Decimal
    """These two are as of its start."""
    end: int | None = None
    """The first moment at which it was no longer below."""

    def lies_within(self, other: "Breach") -> bool:
        has_ended = self.end is not None and other.end is not None and self.end <= other.end
        return has_ended and self.limit == other.limit and other.start <= self.start


class Day(NamedTuple):
    start: int
    base: Decimal


class LimitsState(Struct):
    stale_from: int = 0
    """Everything before this time has been scanned, and has not changed since."""
    day: Day | None = None
    """The last that was scanned."""
    trailing_floors: list[tuple[int, Decimal]] = []
    """Each day's start at which that floor moved."""
    breaches: list[Breach] = []
    forgiven: list[Breach] = []
    symbols: dict[str, None] = {}
    """Those whose prices the scan has used."""


def has_loss_limits(policy: AgentPolicy) -> bool:
    return (policy.max_daily_loss, policy.max_total_loss, policy.max_trailing_loss) != (None,) * 3


class LossLimits:
    """Whoever keeps one must call `forget_from` when the history, or the policy, changes."""

    def __init__(self, history: History, state: LimitsState) -> None:
        self._history, self._state = history, state

    def forget_from(self, ts: int) -> None:
        self._state.stale_from = min(self._state.stale_from, max(0, ts))

    def reprice(self, changes: PriceChanges) -> None:
        if times := [changes[symbol] for symbol in self._state.symbols if symbol in changes]:
            self.forget_from(min(times))

    def holds(self) -> list[Breach]:
        """For each limit, the first breach that has not been forgiven, as of the last scan."""
        state, first = self._state, dict[Limit, Breach]()
        for breach in state.breaches:
            if breach.limit not in first and not any(map(breach.lies_within, state.forgiven)):
                first[breach.limit] = breach
        return list(first.values())

    def forgive(self, limit: Limit) -> bool:
        """Forgives every breach of the limit so far. False if the figure is still below it."""
        state = self._state
        breaches = [breach for breach in state.breaches if breach.limit == limit]
        if any(breach.end is None for breach in breaches):
            return False
        state.forgiven += [b for b in breaches if not any(map(b.lies_within, state.forgiven))]
        return True

    def floors(self, policy: AgentPolicy) -> dict[Limit, Decimal]:
        """Those of the day that was last scanned. One may be unknown."""
        state, floors = self._state, dict[Limit, Decimal]()
        if policy.max_daily_loss is not None:
            floors["max_daily_loss"] = (
                state.day.base if state.day else ZERO
            ) - policy.max_daily_loss
        if policy.max_total_loss is not None:
            floors["max_total_loss"] = -policy.max_total_loss
        if policy.max_trailing_loss is not None:
            moves = state.trailing_floors
            floors["max_trailing_loss"] = moves[-1][1] if moves else _trailing_floor(ZERO, policy)
        return floors

    def scan(self, policy: AgentPolicy, now: int) -> None:
        """Up to the end of today, since a venue's clock may be a little ahead."""
        for _ in self.scanning(policy, now):
            pass

    def scanning(self, policy: AgentPolicy, now: int) -> Iterator[bool]:
        """Does `scan` a piece at a time, and may be left after any. True for a day's first."""
        history, state, days = self._history, self._state, Days.of(policy)
        history.head()
        at = self._rewind(policy, days, now)
        quotes = Quotes.of(history.market, policy)
        ledger = history.copy_at(at - 1)
        while at <= days.end(now):
            if state.day is None or state.day.start < days.start(at):
                self._begin_day(ledger, at, policy, quotes)
            assert state.day is not None
            floors, end = self.floors(policy), days.end(at)
            starts_day = at == state.day.start
            for next_at in chain(history.times(at + starts_day, end), [end + 1]):
                if starts_day:
                    self._check_entries(ledger, at, quotes, floors)
                self._check_prices(ledger, at + starts_day, next_at - 1, quotes, floors, now)
                at = next_at
                if at <= end:
                    self._check_entries(ledger, at, quotes, floors)
                    at += 1
                # A session's close counts only once it has come.
                state.stale_from = min(at, now + 1)
                yield starts_day
                starts_day = False
        state.stale_from = now + 1

    def _rewind(self, policy: AgentPolicy, days: Days, now: int) -> int:
        """Forgets what is stale, and returns the time to scan from."""
        state, at = self._state, self._state.stale_from
        if state.day is None or at <= state.day.start:
            first = next(self._history.times(0, END_OF_TIME), END_OF_TIME)
            origin = max(days.start(min(first, now)), self._history.definitions.since + 1)
            at, state.day = days.start(min(at, now)), None
        else:
            origin = 0
        while state.trailing_floors and state.trailing_floors[-1][0] >= at:
            state.trailing_floors.pop()
        if any(breach.start >= at or (breach.end or -1) >= at for breach in state.breaches):
            state.breaches = [
                breach if breach.end is None or breach.end < at else replace(breach, end=None)
                for breach in state.breaches
                if breach.start < at
            ]
        if policy.max_total_loss is None and policy.max_trailing_loss is None:
            origin = max(origin, days.start(now))
        return max(at, origin)

    def _begin_day(self, ledger: Ledger, start: int, policy: AgentPolicy, quotes: Quotes) -> None:
        state, definitions = self._state, self._history.definitions
        if policy.day_base == "equity":
            base = total_pnl(
                ledger, definitions, noting(quotes.past(start - 1), state.symbols), True
            )
        else:
            base = realized_pnl(ledger, definitions)
        state.day = Day(start, base)
        state.breaches = [breach for breach in state.breaches if breach.limit != "max_daily_loss"]
        if policy.max_trailing_loss is None:
            return
        floor, candidate = self.floors(policy)["max_trailing_loss"], _trailing_floor(base, policy)
        stop = policy.trailing_stops_at
        if floor != stop and (candidate == stop or not (candidate <= floor or floor.is_nan())):
            state.trailing_floors.append((start, candidate))

    def _check_entries(
        self, ledger: Ledger, at: int, quotes: Quotes, floors: dict[Limit, Decimal]
    ) -> None:
        self._check(at, self._pnl(self._history.advance(ledger, at), at, quotes), floors)

    def _check_prices(
        self,
        ledger: Ledger,
        start: int,
        end: int,
        quotes: Quotes,
        floors: dict[Limit, Decimal],
        now: int,
    ) -> None:
        """From `start` to `end` there is no entry, so only a price can move `total_pnl`."""
        held = dict.fromkeys(symbol for _, symbol in (*ledger.positions, *ledger.residues))
        self._state.symbols |= held
        times = {at for symbol in held for at in quotes.times(symbol, start, end, now)}
        spans = [sorted(times)]
        while spans:
            moments = spans.pop()
            if len(moments) <= _FEW_MOMENTS:
                for at in moments:
                    self._check(at, self._pnl(ledger, at, quotes), floors)
            elif self._may_cross(ledger, moments[0], moments[-1], quotes, floors):
                spans += [moments[len(moments) // 2 :], moments[: len(moments) // 2]]

    def _may_cross(
        self, ledger: Ledger, start: int, end: int, quotes: Quotes, floors: dict[Limit, Decimal]
    ) -> bool:
        """Most marks are far from any floor, and their highest and lowest show that at once."""
        extremes = partial(quotes.extremes, start=start, end=end)
        lowest, highest = pnl_range(ledger, self._history.definitions, extremes)
        below = {breach.limit for breach in self._state.breaches if breach.end is None}
        return not all(
            floor.is_nan() or (highest < floor if limit in below else lowest >= floor)
            for limit, floor in floors.items()
        )

    def _pnl(self, ledger: Ledger, at: int, quotes: Quotes) -> Decimal:
        current = noting(quotes.current(at), self._state.symbols)
        return total_pnl(ledger, self._history.definitions, current, for_limit=True)

    def _check(self, moment: int, pnl: Decimal, floors: dict[Limit, Decimal]) -> None:
        """An unknown figure neither begins a breach nor ends one."""
        breaches = self._state.breaches
        for limit, floor in floors.items():
            last = next(
                (i for i in reversed(range(len(breaches))) if breaches[i].limit == limit), -1
            )
            is_below = last >= 0 and breaches[last].end is None
            if is_below and pnl >= floor:
                breaches[last] = replace(breaches[last], end=moment)
            elif not is_below and pnl < floor:
                breaches.append(Breach(limit, moment, pnl, floor))


def _trailing_floor(base: Decimal, policy: AgentPolicy) -> Decimal:
    floor, stop = base - (policy.max_trailing_loss or ZERO), policy.trailing_stops_at
    return stop if stop is not None and floor > stop else floor

"""One agent's calls, scored session by session as bars arrive.

Each session's page holds running totals. So after a new or corrected bar, only that session and
later ones are scored again.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from functools import cache

from msgspec import Struct, field

from fillgate_core.market.bars import Market
from fillgate_core.market.sessions import Hours, sessions
from fillgate_core.pages import Pages, page_or_new
from fillgate_core.skill.betting import Reading, after_session
from fillgate_core.skill.measures import Totals, claim_names
from fillgate_core.skill.rows import Call, Cohort, Row, by_time, enter, score
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.times import DAY


class CallDay(Struct, array_like=True, tag="calls"):
    """One agent's decisions on one UTC date."""

    by_symbol: dict[str, list[Call]] = {}

    def weight(self) -> int:
        return 1 + len(self.by_symbol)


class ScoredSession(Struct, array_like=True, tag="scored"):
    """One agent's running totals by horizon, and its skill test, after one session."""

    totals: dict[int, Totals] = {}
    reading: Reading = field(default_factory=Reading)

    def weight(self) -> int:
        return 4 + 4 * len(self.totals)


class SkillTrackState(Struct):
    first_calls: dict[str, int] = {}
    """When each symbol was first called."""
    calls_by_day: dict[int, int] = {}
    """How many calls fall on each UTC day."""
    call_days: list[int] = []
    sessions: list[date] = []
    """The sessions scored so far. Each has a page, numbered by its place in this list."""
    stale_from: date | None = None
    scored_under: str = ""
    """The policy values that they were scored under."""


def scoring_terms(policy: AgentPolicy) -> str:
    """The policy's values that scores depend on. It has the zone's name, but not its rules."""
    since = policy.since.ns if policy.since else None
    keys = (*policy.horizons, policy.skill_horizon, policy.benchmark, policy.max_bet, since)
    hours = (policy.session_open, policy.session_close, policy.session_timezone)
    return " ".join(map(str, (*keys, *hours)))


class SkillTrack:
    """Use one for a single step only, since its `market` caches bars."""

    def __init__(
        self, agent: str, state: SkillTrackState, policy: AgentPolicy, pages: Pages, market: Market
    ) -> None:
        self._agent, self._state, self._policy = agent, state, policy
        self._pages, self._market = pages, market
        self.hours = Hours.of(policy)

    def follows(self, symbol: str) -> bool:
        return symbol in self._state.first_calls or symbol == self._policy.benchmark

    def first_affected(self, symbol: str, day: date) -> date:
        """The first date whose score may rest on that bar, of a symbol that it follows."""
        if symbol == self._policy.benchmark:
            return day
        return max(day, self.hours.earliest_entry(self._state.first_calls[symbol]))

    def has_call_for_same_open(self, call: Call) -> bool:
        """Whether the symbol already has a call that waits for the same open."""
        entry, day = self.hours.earliest_entry(call.time), call.time // DAY
        return any(
            self.hours.earliest_entry(other.time) == entry
            for near in range(day - 2, day + 3)
            if near in self._state.calls_by_day
            for other in self._calls_on(near).by_symbol.get(call.symbol, ())
        )

    def add(self, call: Call) -> None:
        state, day = self._state, call.time // DAY
        page = self._calls_on(day)
        page.by_symbol.setdefault(call.symbol, []).append(call)
        self._pages["calls", self._agent, day] = page
        if day not in state.calls_by_day:
            insort(state.call_days, day)
        state.calls_by_day[day] = state.calls_by_day.get(day, 0) + 1
        first = state.first_calls.get(call.symbol, call.time)
        state.first_calls[call.symbol] = min(first, call.time)
        self.rescore_from(self.hours.earliest_entry(call.time))

    def rescore_from(self, day: date) -> None:
        self._state.stale_from = min(day, self._state.stale_from or day)

    def reading(self, sessions_back: int = 0) -> Reading:
        self._catch_up()
        return self._after(len(self._state.sessions) - sessions_back).reading

    def readings(self) -> list[Reading]:
        self._catch_up()
        return [self._after(n + 1).reading for n in range(len(self._state.sessions))]

    def scorecard(self, as_of: int, since: int | None = None) -> dict[str, Decimal | None]:
        """The measures over the sessions closed by `as_of`, for the calls made after `since`."""
        self._catch_up()
        policy = self._policy
        closed = bisect_right(self._state.sessions, as_of, key=self.hours.closes)
        totals = {n: self._after(closed).totals.get(n, Totals()) for n in policy.horizons}
        if since is None:
            return claim_names(totals)
        # Only the first session can have calls on both sides of `since`, so only it is scored.
        days = self._state.sessions
        first = bisect_right(days, since, key=self.hours.opens)
        calls = [c for c in self._cohort(first).entered if c.time > since] if first < closed else []
        for n in policy.horizons:
            if first + n > closed:
                totals[n] = Totals()
            else:
                later = totals[n] - self._after(first + n).totals[n]
                totals[n] = later + self._totals(calls, days[first : first + n])
        return claim_names(totals)

    def rows(self, since: int = -1, session_count: int | None = None) -> list[Row]:
        """A row for each call made after `since` that has reached its entry day."""
        self._catch_up()
        days, horizons = self._state.sessions[:session_count], self._policy.horizons
        return [
            score(call, days[index : index + max(horizons)], self._market, self._policy, horizons)
            for index in range(bisect_right(days, since, key=self.hours.opens), len(days))
            for call in self._cohort(index).entered
            if call.time > since
        ]

    def scoring(self) -> Iterator[int]:
        """Scores each session that is not up to date, and yields how many rows that took.

        It may be dropped after any of them, and a later one goes on from there.
        """
        state, policy = self._state, self._policy
        if (terms := scoring_terms(policy)) != state.scored_under:
            state.scored_under, state.stale_from = terms, date.min
        if state.stale_from is None:
            return
        del state.sessions[bisect_left(state.sessions, state.stale_from) :]
        cohort = cache(self._cohort)
        for day in sessions(self._market, policy, state.first_calls, state.stale_from):
            index, before = len(state.sessions), self._after(len(state.sessions))
            state.sessions.append(day)
            totals, rows = dict(before.totals), len(cohort(index).entered)
            for horizon in policy.horizons:
                if (entry := index + 1 - horizon) >= 0:
                    matured = self._totals(cohort(entry).entered, state.sessions[entry:])
                    totals[horizon] = totals.get(horizon, Totals()) + matured
                    rows += len(cohort(entry).entered)
            held = [cohort(n) for n in range(max(0, index + 1 - policy.skill_horizon), index + 1)]
            reading = after_session(before.reading, held, self._market, policy)
            self._pages["scored", self._agent, index + 1] = ScoredSession(totals, reading)
            state.stale_from = day + timedelta(days=1)
            yield rows
        state.stale_from = None

    def _catch_up(self) -> None:
        for _ in self.scoring():
            pass

    def _totals(self, calls: Iterable[Call], held: list[date]) -> Totals:
        rows = [score(call, held, self._market, self._policy, [len(held)]) for call in calls]
        return Totals.of(rows, len(held), self._policy.benchmark)

    def _cohort(self, index: int) -> Cohort:
        days, call_days = self._state.sessions, self._state.call_days
        start, end = (
            self.hours.opens(days[index - 1]) if index else 0,
            self.hours.opens(days[index]),
        )
        near = call_days[bisect_left(call_days, start // DAY) : bisect_right(call_days, end // DAY)]
        calls = [
            call
            for day in near
            for calls in self._calls_on(day).by_symbol.values()
            for call in calls
            if start <= call.time < end
        ]
        return enter(sorted(calls, key=by_time), days[index], self._policy)

    def _calls_on(self, day: int) -> CallDay:
        return page_or_new(self._pages, ("calls", self._agent, day), CallDay)

    def _after(self, session_count: int) -> ScoredSession:
        return page_or_new(self._pages, ("scored", self._agent, session_count), ScoredSession)

"""An agent's equity and returns at each day's end, kept so that a claim adds only its own day.

The points are worked out when first needed, and forgotten when evidence or a price behind them
changes. So they affect only the cost of an answer, never the answer.
"""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterator
from decimal import Decimal
from itertools import groupby

from msgspec import Struct, field

from fillgate_core.capital.equity import Appraiser, Basis
from fillgate_core.capital.returns import Returns
from fillgate_core.ledger.history import History
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.scorecard import total_pnl
from fillgate_core.market.days import Days
from fillgate_core.market.quotes import PriceChanges, Quotes, QuoteSource, noting
from fillgate_core.pages import Pages, page_or_new
from fillgate_core.rules.arithmetic import ONE, UNKNOWN, ZERO, compound, divide
from fillgate_schemas.policy import AgentPolicy


class Point(Struct, frozen=True, array_like=True, tag="curve"):
    end: int
    equity: Decimal
    is_whole: bool
    """False once a coin or residue with no price has been counted as zero."""
    net_transfers: Decimal
    returns: Returns
    pnl: Decimal
    highest_pnl: Decimal
    equity_at_high: Decimal

    def weight(self) -> int:
        return 2


class CurveState(Struct):
    basis: Basis = field(default_factory=Basis)
    taken_basis: Basis = field(default_factory=Basis)
    ends: list[int] = []
    """The times of the stored points. The first is just before the first return begins."""
    symbols: dict[str, None] = {}
    """Those whose prices the points may rest on."""
    windows: dict[int, "CurveState"] = {}
    """The curves of the claims with a `since` that are waiting or may be restated."""


class Curve:
    """Whoever keeps one must call `forget_from` when the history, or the policy, changes."""

    def __init__(self, history: History, pages: Pages, state: CurveState, since: int = -1) -> None:
        self._history, self._pages, self._state = history, pages, state
        self._since, self._kind = since, "curve" if since < 0 else f"curve since {since}"

    @classmethod
    def temporary(cls, history: History, since: int | None = None) -> "Curve":
        return cls(history, {}, CurveState(), -1 if since is None else since)

    def since(self, since: int | None) -> "Curve":
        """The curve from that time on. It is kept until `keep_windows` leaves it out."""
        if since is None:
            return self
        state = self._state.windows.setdefault(since, CurveState())
        return Curve(self._history, self._pages, state, since)

    def keep_windows(self, wanted: Container[int | None]) -> None:
        for since in [since for since in self._state.windows if since not in wanted]:
            self.since(since).forget_from(-1)
            del self._state.windows[since]

    @property
    def basis(self) -> Basis:
        return self._basis_by(self._history.head())

    def _basis_by(self, head: Ledger) -> Basis:
        basis = Basis.of(self._history, head)
        if basis != self._state.basis:
            self._state.basis = basis
            self.forget_from(-1)
        return basis

    def take_basis_change(self) -> bool:
        """Whether the basis, and so equity at every time, has changed since the last call."""
        before, self._state.taken_basis = self._state.taken_basis, self.basis
        return before != self._state.taken_basis

    def forget_from(self, ts: int) -> None:
        ends = self._state.ends
        while ends and ends[-1] >= ts:
            del self._pages[self._kind, self._history.evidence.agent, ends.pop()]
        for since in self._state.windows:
            self.since(since).forget_from(ts)

    def reprice(self, changes: PriceChanges) -> None:
        if times := [changes[symbol] for symbol in self._state.symbols if symbol in changes]:
            self.forget_from(min(times))
        for since in self._state.windows:
            self.since(since).reprice(changes)

    def at(self, as_of: int, policy: AgentPolicy, quotes: QuoteSource) -> Point:
        """With the day of `as_of` counted so far, and valued by these quotes."""
        self._extend(as_of, policy)
        start = self._point(max(0, bisect_left(self._state.ends, as_of) - 1))
        if as_of < start.end:  # the first point rests on evidence that came after `as_of`
            return self._origin(as_of, self._history.cursor()(as_of), quotes)
        if as_of == start.end:
            return start
        return self._next(start, self._history.cursor(), as_of, policy, quotes)

    def points(self, as_of: int, policy: AgentPolicy, quotes: QuoteSource) -> list[Point]:
        """From just before the first return up to `as_of`, for a report."""
        last = self.at(as_of, policy, quotes)
        whole_days = range(bisect_left(self._state.ends, last.end))
        return [*map(self._point, whole_days), last]

    def whole_days(self, as_of: int, count: int, policy: AgentPolicy) -> tuple[Returns, Returns]:
        """The returns before the last `count` days that ended before `as_of`, and with them."""
        self._extend(as_of, policy)
        last = max(0, bisect_left(self._state.ends, as_of) - 1)
        return self._point(max(0, last - count)).returns, self._point(last).returns

    def extending(self, as_of: int, policy: AgentPolicy) -> Iterator[int]:
        """Stores the days before `as_of` in turn. For each, it yields how many entries it had.

        It needs only the books that are folded so far, and folds on as it goes. If the rest of the
        evidence changes the basis, the days are forgotten.
        """
        basis, days = self._basis_by(self._history.fold_until()), Days.of(policy)
        books_at, folded = self._history.cursor(), None
        if not self._state.ends:
            began = min((account.began for account in basis.accounts.values()), default=0)
            origin = max(began - 1, self._since, self._history.definitions.since)
            self._store(self._origin(origin, books_at(origin), self._past(origin, policy)))
        point = self._point(-1)
        while (end := days.period_end(point.end + 1)) < as_of:
            point = self._store(self._next(point, books_at, end, policy, self._past(end, policy)))
            before, folded = folded, books_at(end).folded
            yield 0 if before is None else folded - before

    def _extend(self, as_of: int, policy: AgentPolicy) -> None:
        self._history.head()
        for _ in self.extending(as_of, policy):
            pass

    def _origin(self, at: int, ledger: Ledger, quotes: QuoteSource) -> Point:
        equity, is_whole = self._appraiser(quotes).equity(ledger)
        pnl = total_pnl(ledger, self._history.definitions, quotes, for_limit=True)
        return Point(at, equity, is_whole, ZERO, Returns(), pnl, pnl, equity)

    def _next(
        self,
        last: Point,
        books_at: Callable[[int], Ledger],
        end: int,
        policy: AgentPolicy,
        quotes: QuoteSource,
    ) -> Point:
        history, spans = self._history, _Spans(last.equity, last.is_whole)
        history.fold_until(end)  # which notes the flows
        flows = [*self._state.basis.opening_flows(last.end, end), *history.flows(last.end, end)]
        transferred = ZERO
        for ts, group in groupby(sorted(flows, key=lambda f: f.ts), key=lambda flow: flow.ts):
            moment, appraiser = list(group), self._appraiser(self._past(ts, policy))
            transferred += appraiser.flows(flow for flow in moment if flow.is_transfer).exactly
            if early := [flow for flow in moment if not flow.comes_last]:
                spans.end(*appraiser.equity(books_at(ts - 1)))
                spans.add(*appraiser.flows(early))
            if late := [flow for flow in moment if flow.comes_last]:
                after, moved = appraiser.equity(books_at(ts)), appraiser.flows(late)
                spans.end(after.amount - moved.amount, after.is_whole)
                spans.add(*moved)
        ledger = books_at(end)
        spans.end(*self._appraiser(quotes).equity(ledger))

        pnl = total_pnl(ledger, history.definitions, quotes, for_limit=True)
        highest, equity_then = last.highest_pnl, last.equity_at_high
        if not (pnl < highest or highest.is_nan()):
            highest, equity_then = pnl, spans.equity
        elif not equity_then > 0:  # it has been losing since before it had any capital
            equity_then = spans.equity + highest - pnl
        returns, transfers = last.returns.then(spans.growth), last.net_transfers + transferred
        return Point(
            end, spans.equity, spans.is_whole, transfers, returns, pnl, highest, equity_then
        )

    def _appraiser(self, quotes: QuoteSource) -> Appraiser:
        return Appraiser(self._state.basis, self._history.definitions, quotes)

    def _past(self, at: int, policy: AgentPolicy) -> QuoteSource:
        return noting(Quotes.of(self._history.market, policy).past(at), self._state.symbols)

    def _point(self, index: int) -> Point:
        key = (self._kind, self._history.evidence.agent, self._state.ends[index])
        return page_or_new(self._pages, key, Point)

    def _store(self, point: Point) -> Point:
        self._pages[self._kind, self._history.evidence.agent, point.end] = point
        self._state.ends.append(point.end)
        return point


class _Spans:
    """Chains the growth of one day's spans between transfers, so that none of those is a gain."""

    def __init__(self, equity: Decimal, is_whole: bool) -> None:
        self.equity, self.is_whole, self.growth = equity, is_whole, ONE

    def end(self, equity: Decimal, is_whole: bool) -> None:
        if self.equity.is_nan():
            self.growth = UNKNOWN
        elif self.equity > 0:
            self.growth = compound(self.growth, divide(equity, self.equity))
        self.equity, self.is_whole = equity, self.is_whole and is_whole

    def add(self, amount: Decimal, is_whole: bool) -> None:
        self.equity, self.is_whole = self.equity + amount, self.is_whole and is_whole

"""The points of an agent's charts."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from fillgate.web.dashboard.documents import FOLDED_ON_REQUEST, Row, amount, moment
from fillgate_core.capital.size import fall_from_high
from fillgate_core.engine.agent import Agent
from fillgate_core.evidence.entries import END_OF_TIME
from fillgate_core.market.quotes import QuoteSource
from fillgate_core.rules.arithmetic import ZERO

_SLICES = 300

Point = tuple[int, Decimal]


def realized(agent: Agent) -> list[Row]:
    """Realized PnL. Currencies that do not convert get a curve each."""
    history = agent.history
    # As in the scorecard, an amount with no currency is in the policy's, or else the first seen.
    unnamed = history.definitions.currency or next(iter(history.head().totals.by_currency), "")
    totals: dict[str, list[Point]] = defaultdict(list)
    if history.evidence.count() <= FOLDED_ON_REQUEST:
        for part in history.realized(-1, END_OF_TIME):
            points = totals[part.currency or unnamed]
            points.append((part.entry.ts, (points[-1][1] if points else ZERO) + part.amount))
    else:
        for ledger in history.samples(_SLICES):
            for currency, each in ledger.totals.by_currency.items():
                totals[currency or unnamed].append((ledger.last[0], each.realized))
    return [
        {
            "currency": currency,
            "points": [(moment(at), amount(total)) for at, total in _thinned(points)],
            "unknown_from": moment(next((at for at, total in points if total.is_nan()), None)),
        }
        for currency, points in sorted(totals.items())
    ]


def equity(agent: Agent, at: int, quotes: QuoteSource) -> list[Row]:
    """At each day's end, and now. A start at zero is left out, since it would flatten the chart."""
    if not agent.history.is_funded:
        return []
    first, *rest = agent.curve.points(agent.present(at), agent.policy, quotes)
    return [
        {
            "at": moment(point.end),
            "equity": amount(point.equity) if point.is_whole else None,
            "net_transfers": amount(point.net_transfers),
            "pnl": amount(point.pnl),
            "fall": amount(fall_from_high(point)),
        }
        for point in ([first, *rest] if first.equity or not rest else rest)
    ]


def _thinned(points: list[Point]) -> Iterator[Point]:
    """The lowest, the highest and the last of each slice, so that no peak or trough is lost."""
    known = [point for point in points if point[1].is_finite()]
    size = len(known) // _SLICES + 1
    for start in range(0, len(known), size):
        indexes = range(start, min(start + size, len(known)))
        ranked = sorted(indexes, key=lambda index: known[index][1])
        yield from (known[index] for index in sorted({ranked[0], ranked[-1], indexes[-1]}))

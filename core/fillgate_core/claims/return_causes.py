"""Other ways of working out returns and Sharpe ratios, to try as causes of a difference."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise, product

from fillgate_core.capital.curve import Curve, Point
from fillgate_core.claims.books import Books
from fillgate_core.ledger.scorecard import Scorecard
from fillgate_core.market.days import Days
from fillgate_core.rules.arithmetic import ONE, UNKNOWN, ZERO, divide, round_ratio, sqrt
from fillgate_schemas.times import DAY

Attempt = tuple[str, Scorecard]
"""An assumption, worded to follow "matches", and the scorecard under it."""

_PERIODS = {
    365: "with 365 periods a year",
    252: "with 252 periods a year",
    1: "with no annualising",
}


def other_return_conventions(books: Books) -> Iterator[Attempt]:
    if not books.history.is_funded:
        return
    curve = Curve.temporary(books.history, books.since)
    points = curve.points(books.as_of, books.policy, books.quotes.current(books.as_of))
    card = books.scorecard | books.capital
    for text, figures in (*_of_returns(books, card, points), *_of_ratios(books, points)):
        known = {name: round_ratio(value) for name, value in figures.items() if not value.is_nan()}
        yield text, card | known


def _of_returns(
    books: Books, card: Scorecard, points: Sequence[Point]
) -> Iterator[tuple[str, dict[str, Decimal]]]:
    known = {name: value for name, value in card.items() if isinstance(value, Decimal)}
    first = _first_capital(books, points)
    if first > 0 and known.keys() >= {"equity", "total_pnl"}:
        gain = known["equity"] - first
        deposited = gain - known["total_pnl"]
        counted = {n: known[n] + deposited for n in known.keys() & {"realized_pnl", "total_pnl"}}
        text = "if a deposit is counted as profit"
        if deposited < 0:
            text = "if a withdrawal is counted as a loss"
        if deposited:
            yield text, {"total_return": divide(gain, first)}
            yield text, {"total_return": divide(gain, first), **counted}
        for name, capital in (("first", first), ("whole", first + deposited)):
            if capital > 0:
                simple = {"total_return": divide(known["total_pnl"], capital)}
                yield f"if total_return is total_pnl over the {name} capital paid in", simple
    fractions = known.keys() & {"total_return", "max_drawdown_pct", "volatility", "cagr"}
    for sign, text in ((1, ""), (-1, ", and a drawdown is negative")):
        signed = {n: known[n] * (sign if n == "max_drawdown_pct" else 1) for n in fractions}
        percentages = {name: round(value * 100, 2) for name, value in signed.items()}
        yield f"if returns are percentages{text}", percentages
    yield "if a drawdown is negative", signed


def _first_capital(books: Books, points: Sequence[Point]) -> Decimal:
    """The equity at the start of the window, or else just after the first funding."""
    if points[0].equity > 0:
        return points[0].equity
    curve = Curve.temporary(books.history, books.since)
    for at in books.history.times(points[0].end + 1, books.as_of):
        point = curve.at(at, books.policy, books.quotes.past(at))
        if point.equity or point.equity.is_nan():
            return point.equity - (point.pnl - points[0].pnl)
    return ZERO


def _of_ratios(books: Books, points: Sequence[Point]) -> Iterator[tuple[str, dict[str, Decimal]]]:
    daily = [now.returns.total - then.returns.total for then, now in pairwise(points)]
    if points[-1].returns.unknown:
        return
    day_ends = {Days.of(books.policy).period_end(trade.end.entry.ts) for trade in books.trades}
    first = _first_capital(books, points)
    per_trade = [divide(trade.pnl, first) for trade in books.trades] if first > 0 else []
    ends = (Days.of(books.policy).period_end(point.end) for point in points[1:])
    series = {
        "": daily,
        ", leaving out days with no return": [change for change in daily if change],
        ", over the days on which a trade closed": [
            change for change, end in zip(daily, ends, strict=True) if end in day_ends
        ],
        ", over trades in place of days": per_trade,
    }
    for (which, changes), lost, (periods, how) in product(series.items(), (1, 0), _PERIODS.items()):
        if len(changes) > 1:
            text = f"{how}{which}{'' if lost else ', and a deviation over n in place of n - 1'}"
            yield text, _ratios(changes, periods, lost)
    if len(per_trade) > 1:
        days = max(1, (books.as_of - points[0].end) // DAY)
        sharpe = _ratios(per_trade, 365, 0)["sharpe"] * divide(len(per_trade), days)
        yield (
            "with freqtrade's Sharpe ratio: the mean of days over the spread of trades",
            {"sharpe": sharpe},
        )


def _ratios(changes: Sequence[Decimal], periods: int, lost_freedom: int) -> dict[str, Decimal]:
    count, root = len(changes), sqrt(ONE * periods)
    mean = divide(sum(changes, ZERO), count)
    spread = sum(((change - mean) ** 2 for change in changes), ZERO)
    deviation = sqrt(divide(spread, count - lost_freedom))
    downside = sqrt(divide(sum((min(change, ZERO) ** 2 for change in changes), ZERO), count))
    return {
        "volatility": deviation * root,
        "sharpe": divide(mean * root, deviation) if deviation else UNKNOWN,
        "sortino": divide(mean * root, downside) if downside else UNKNOWN,
    }

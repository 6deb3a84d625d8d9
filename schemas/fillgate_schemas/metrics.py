"""The names and kinds of the metrics that evidence gives."""

from enum import StrEnum


class Kind(StrEnum):
    COUNT = "count"
    RATIO = "ratio"
    MONEY = "money"


METRICS = {
    "trades": Kind.COUNT,
    "active_days": Kind.COUNT,
    "wins": Kind.COUNT,
    "losses": Kind.COUNT,
    "win_rate": Kind.RATIO,
    "realized_pnl": Kind.MONEY,
    "max_drawdown": Kind.MONEY,
    "fees": Kind.MONEY,
    "volume": Kind.MONEY,
    "avg_win": Kind.MONEY,
    "avg_loss": Kind.MONEY,
    "unrealized_pnl": Kind.MONEY,
    "profit_factor": Kind.RATIO,
    "open_positions": Kind.COUNT,
    "closed_pnl": Kind.MONEY,
}
"""In the order in which scorecards and verdicts list them."""


def kind_of(name: str) -> Kind | None:
    """None for a metric that fillgate does not compute."""
    return METRICS.get(name)

"""How much of each of its limits an agent has used."""

from decimal import Decimal

from fillgate.web.dashboard.documents import Row, amount
from fillgate_core.capital.limits import has_loss_limits
from fillgate_core.capital.size import fall_from_high
from fillgate_core.engine.agent import Agent
from fillgate_core.ledger.scorecard import Missing, max_drawdown, total_pnl, unrealized_pnl
from fillgate_core.market.quotes import QuoteSource
from fillgate_core.rules.arithmetic import UNKNOWN


def limits_of(agent: Agent, at: int, quotes: QuoteSource) -> list[Row]:
    """A rung of the ladder has a `size`, and is a share. A loss limit has a `floor`."""
    policy, books = agent.policy, (agent.history.head(), agent.history.definitions)
    rows = []
    if policy.max_drawdown is not None:
        rows.append(_row("max_drawdown", max_drawdown(*books), policy.max_drawdown))
    if policy.max_unrealized_loss is not None:
        pnl = unrealized_pnl(*books, quotes, for_limit=True)
        loss = pnl if isinstance(pnl, Missing) else -pnl
        rows.append(_row("max_unrealized_loss", loss, policy.max_unrealized_loss))
    if has_loss_limits(policy):
        pnl = total_pnl(*books, quotes, for_limit=True)
        for name, floor in agent.limits.floors(policy).items():
            limit = getattr(policy, name)
            rows.append(_row(name, limit - (pnl - floor), limit) | {"floor": amount(floor)})
    fall = UNKNOWN
    if policy.ladder and agent.history.is_funded:
        fall = fall_from_high(agent.curve.at(agent.present(at), policy, quotes))
    return rows + [_row("ladder", fall, rung) | {"size": amount(n)} for rung, n in policy.ladder]


def _row(name: str, used: Decimal | Missing, limit: Decimal) -> Row:
    text = amount(used)
    return {"name": name, "used": "0" if text and text[0] == "-" else text, "limit": amount(limit)}

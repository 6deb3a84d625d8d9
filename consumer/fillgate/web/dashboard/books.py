"""One agent's books, as of the last step that the gate recorded."""

import time
from itertools import islice

from fillgate.web.dashboard import claims, curves, faults
from fillgate.web.dashboard.documents import Row, amount, moment
from fillgate.web.dashboard.limits import limits_of
from fillgate.web.dashboard.missing import why_missing
from fillgate.web.dashboard.skill import read_skill
from fillgate_core.capital.hints import unexplained_in
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.balances import checked_wallets
from fillgate_core.engine.figures import current_scorecard
from fillgate_core.engine.partition import Partition
from fillgate_core.evidence.entries import PositionKey
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.scorecard import Missing, Scorecard, currencies_in, unrealized_pnl
from fillgate_core.market.quotes import Quotes, QuoteSource
from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import divide
from fillgate_schemas.metrics import CAPITAL, Kind, kind_of

POSITIONS_A_PAGE = 500


def books_of(partition: Partition, agent: Agent, first_position: int) -> Row:
    at, ledger, skill = partition.state.chain.at, agent.history.head(), read_skill(partition, agent)
    card, prices = (
        current_scorecard(agent, at),
        Quotes.of(agent.history.market, agent.policy),
    )
    keys = islice(sorted(ledger.positions), first_position, first_position + POSITIONS_A_PAGE)
    # The page shows the gate's own figures, for which a mark may have gone stale since.
    now = max(at, time.time_ns())
    card_now = current_scorecard(agent, now) | _missing_in(card)
    return {
        "status": "ready",
        "agent": agent.name,
        "at": moment(at),
        "scorecard": {name: v if isinstance(v, int) else amount(v) for name, v in card.items()},
        "unknown": [metric for metric, value in card.items() if value is Missing.UNKNOWN],
        "missing": why_missing(card_now, agent, prices.latest(now), ledger),
        "units": {metric: _unit(agent, metric) for metric in (*card, *claims.metrics_of(agent))},
        "by_currency": [
            {"currency": currency, "realized_pnl": amount(totals.realized)}
            | {"fees": amount(totals.fees), "volume": amount(totals.volume)}
            for currency, totals in sorted(ledger.totals.by_currency.items())
        ],
        "positions": [_position(partition, agent, key, prices.latest(at)) for key in keys],
        "position_count": len(ledger.positions),
        "curves": curves.realized(agent),
        "equity": curves.equity(agent, at, prices.latest(at)),
        "limits": limits_of(agent, at, prices.latest(at)),
        "balances": _balances(partition, agent),
        "faults": faults.blocking(partition, agent),
        **claims.that_count(partition, agent),
        "skill": skill.model_dump(mode="json") if skill else None,
    }


def _missing_in(card: Scorecard) -> Row:
    return {metric: value for metric, value in card.items() if isinstance(value, Missing)}


def _unit(agent: Agent, metric: str) -> str:
    """A currency, a per cent sign, or nothing."""
    if (kind := kind_of(metric)) is not Kind.MONEY:
        return "%" if kind is Kind.RETURN or metric in ("win_rate", "cagr", "volatility") else ""
    if metric in CAPITAL and agent.history.is_funded:
        return agent.curve.basis.currency
    ledger = agent.history.head()
    currencies = currencies_in(ledger, agent.policy)
    if len(currencies) > 1 and metric == "unrealized_pnl":
        currencies = {position.currency for position in ledger.positions.values()}
    elif len(currencies) > 1:
        field = metric if metric in ("fees", "volume") else "realized"
        currencies = {
            c for c, totals in ledger.totals.by_currency.items() if getattr(totals, field)
        }
    return min(currencies) if len(currencies) == 1 else ""


def _position(partition: Partition, agent: Agent, key: PositionKey, quotes: QuoteSource) -> Row:
    ledger = agent.history.head()
    (account, symbol), position = key, ledger.positions[key]
    alone = Ledger(positions={key: position}, splits=ledger.splits)
    size = position.qty * position.multiplier
    price = divide(-size, position.cost) if position.inverse else divide(position.cost, size)
    marked_at, mark = quotes(symbol) or agent.history.market.marks.latest(symbol) or (None, None)
    own_currency = position.currency or settlement_currency(symbol, position.inverse)
    return {
        "account": account,
        "symbol": symbol,
        "qty": amount(position.qty),
        "average_cost": amount(price),
        "mark": amount(mark),
        "marked_at": moment(marked_at),
        "is_stale": quotes(symbol) is None,
        "unrealized": amount(unrealized_pnl(alone, agent.history.definitions, quotes)),
        "currency": agent.policy.currency or own_currency,
    }


def _balances(partition: Partition, agent: Agent) -> list[Row]:
    wallets = checked_wallets(partition, agent)
    unexplained = unexplained_in(agent.history, wallets.values())
    return [
        {
            "account": account,
            "currency": currency,
            "stated": amount(wallet.statement.amount),
            "stated_at": moment(wallet.statement.ts),
            "difference": amount(wallet.difference),
            "cause": wallet.imbalance and wallet.imbalance.cause,
            "hints": next((u.hints for u in unexplained if u.imbalance is wallet.imbalance), []),
        }
        for (account, currency), wallet in sorted(wallets.items())
        if wallet.statement is not None
    ]

"""Most steps bring an agent nothing but fills, and most fills can't move its gate.

Telling so costs far less than working the gate out again. It affects only cost, never an answer.
"""

from fillgate_core.capital.equity import Basis
from fillgate_core.engine.agent import NEVER, Agent
from fillgate_core.engine.limits import follows_prices, is_past_drawdown
from fillgate_schemas.gates import Reason

_REASONS_IN_THE_BOOKS = frozenset(
    (Reason.NO_EVIDENCE, Reason.BAD_EVIDENCE, Reason.UNBALANCED, Reason.LIMIT, Reason.CATCHING_UP)
)


def note_dependence(agent: Agent) -> None:
    """Part of each update of the gate, once its causes are known."""
    if follows_prices(agent.policy) or not _REASONS_IN_THE_BOOKS.isdisjoint(agent.causes):
        agent.unmoved_after = NEVER
        return
    ledger = agent.history.head()
    stated = (wallet.statement.ts for wallet in ledger.wallets.values() if wallet.statement)
    agent.unmoved_after = max(agent.latest_judged_as_of(), max(stated, default=-1))
    agent.account_count = len(ledger.accounts)


def fills_change_nothing(agent: Agent) -> bool:
    """For an agent that has had only fills since its gate was last updated."""
    if agent.unmoved_after == NEVER:
        return False
    history = agent.history
    ledger = history.head()
    return not (
        ledger.mismatches
        or ledger.has_had_expiry
        or ledger.totals.trades < agent.policy.min_trades
        or len(ledger.accounts) != agent.account_count
        or (ledger.accounts and Basis.of(history, ledger) != agent.state.curve.taken_basis)
        or is_past_drawdown(agent)
        or not history.take_change_after(agent.unmoved_after)
    )

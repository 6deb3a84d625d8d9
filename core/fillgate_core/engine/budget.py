"""Limits what judging one agent's claims can add to a step. The rest wait for later steps."""

from fillgate_core.engine import costs
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import FiledClaim
from fillgate_core.evidence.entries import after
from fillgate_core.ledger.history import Span


class ClaimBudget:
    """What one agent may spend in one step."""

    def __init__(self, partition: Partition, agent: Agent) -> None:
        self._partition, self._agent = partition, agent
        state = agent.state
        partition.must_record |= state.credit is not None  # it is spent, added to or lost
        self._saved, state.credit = state.credit or 0, None
        # However busy the others are, an agent's first ordinary claim never waits for them.
        self._left = min(costs.AGENT_STEP, max(costs.CHECKPOINT_GAP, self._room()))
        self._last_as_of = state.standing.claim.as_of if state.standing else None

    def allows(self, claim: FiledClaim) -> bool:
        """If not, it saves up for the claim, and does this step's share of the work."""
        if not self._partition.rules.budgets_work:
            return True
        left = self._left
        if self._pays(costs.claim_cost(self._agent, claim, self._last_as_of)):
            self._last_as_of = claim.as_of if claim.since is None else self._last_as_of
            return True
        if claim.since is not None:
            prepare_window(self._agent, claim, left)
        return False

    def allows_bad_claim(self) -> bool:
        return not self._partition.rules.budgets_work or self._pays(0)

    def _pays(self, cost: int) -> bool:
        """If it can't, it saves all that it has left."""
        # Every verdict updates the gate, which values the books as the end of a day does.
        partition, cost = self._partition, max(cost, costs.day_cost(self._agent))
        spent = min(self._left, max(0, cost - self._saved))
        partition.spent_on_claims += spent
        self._left, self._saved = min(self._left - spent, self._room()), self._saved + spent
        if cost <= self._saved:
            self._saved = 0
            return True
        self._agent.state.credit, partition.must_record = self._saved, True
        return False

    def _room(self) -> int:
        return max(0, costs.WHOLE_STEP - self._partition.spent_on_claims)


def prepare_window(agent: Agent, claim: FiledClaim, budget: int) -> int:
    """Does some of the work of judging it ahead, and returns what is left of the budget."""
    if budget > 0:
        budget -= agent.history.prepare(_span(claim), budget)
    if budget > 0 and costs.needs_returns(agent, claim):
        budget = prepare_returns(agent, claim.since, claim.as_of, budget)
    return budget


def prepare_returns(agent: Agent, since: int | None, as_of: int, budget: int) -> int:
    for entries in agent.curve.since(since).extending(as_of, agent.policy):
        if (budget := budget - costs.day_cost(agent) - min(entries, costs.CHECKPOINT_GAP)) <= 0:
            break
    return budget


def keep_books_of(agent: Agent, claim: FiledClaim) -> None:
    """Call it before judging the claim, so that a late price need not fold them again."""
    if claim.since is not None or agent.evidence.count_after(after(claim.as_of)) > costs.SMALL:
        agent.history.prepare(_span(claim))


def drop_unwanted_books(agent: Agent) -> None:
    wanted = [judged.claim for judged in agent.restatable()] + agent.state.waiting[:1]
    agent.history.keep_prepared([_span(claim) for claim in wanted])
    agent.curve.keep_windows([claim.since for claim in wanted])


def _span(claim: FiledClaim) -> Span:
    return claim.since, claim.as_of

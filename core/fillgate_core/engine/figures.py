"""The books that the engine holds a claim to, and those that a gate event shows."""

from fillgate_core.capital.figures import capital_figures
from fillgate_core.claims.books import Books
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.skill import skill_figures
from fillgate_core.engine.state import Acceptance, FiledClaim
from fillgate_core.ledger.scorecard import Scorecard, scorecard
from fillgate_core.market.quotes import Quotes
from fillgate_schemas.metrics import is_skill_metric


def books_for(
    partition: Partition, agent: Agent, claim: FiledClaim, acceptance: Acceptance | None
) -> Books:
    skill = {}
    if any(map(is_skill_metric, claim.claimed.metrics(agent.policy))):
        skill = skill_figures(partition, agent, claim.as_of, claim.since)
    accepted = acceptance.differences if acceptance else None
    return Books(
        agent.history, agent.policy, claim.as_of, claim.since, skill, accepted, agent.curve
    )


def acceptance_for(agent: Agent, claim: FiledClaim) -> Acceptance | None:
    """It covers the accepted claim, and later ones that span all the time which that one did."""
    acceptance = agent.state.acceptance
    if acceptance is None or claim.since is not None:
        return None
    accepted = acceptance.judged.claim
    return acceptance if claim.offset >= accepted.offset and claim.as_of >= accepted.as_of else None


def current_scorecard(agent: Agent, now: int) -> Scorecard:
    """Empty while the agent is catching up."""
    if agent.state.backlog:
        return {}
    history, policy = agent.history, agent.policy
    quotes = Quotes.of(agent.history.market, policy).latest(now)
    card = scorecard(history.head(), policy, quotes)
    if history.is_funded:
        card |= capital_figures(history, agent.curve, policy, agent.present(now), quotes)
    return card

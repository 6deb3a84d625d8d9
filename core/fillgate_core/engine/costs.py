"""What work costs, counted in entries folded.

A cost depends only on the input, never on time, on batching or on what is cached. So replay spreads
the work over the same steps. The numbers are part of the rules: changing one changes the audit.
"""

from datetime import date

from fillgate_core.capital.limits import has_loss_limits
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.state import FiledClaim
from fillgate_core.evidence.entries import after
from fillgate_core.market.days import Days
from fillgate_schemas.metrics import CAPITAL, is_skill_metric
from fillgate_schemas.times import DAY, HOUR, MINUTE, day_number

AGENT_STEP = 1_000
"""The most that one agent's waiting work may add to a step."""
WHOLE_STEP = 20_000
"""The most that all of it may."""
DAY_COST = 28
"""Of valuing the books at one day's end."""
LIMIT_COST = 4
"""Of holding the books to the loss limits after one entry."""
CALL_COST = 3
"""Of scoring one decision at one horizon, or in the skill test."""
CHECKPOINT_GAP = 256
"""About the most that must be folded to have the books at any time."""
SMALL = 64
"""Books that are nearer to the present than this are quick to make again."""
LATE = MINUTE
"""A price that is later than this may make many entries be held to the loss limits again."""
VERY_LATE = HOUR
"""A rate that is later than this may make many entries be folded again."""
LONG_AGO = 7 * DAY
"""A record that comes later than this after its own time is counted as work."""


def claim_cost(agent: Agent, claim: FiledClaim, last_as_of: int | None = None) -> int:
    """The most that its figures can cost. `last_as_of` is that of the claim before."""
    evidence = agent.evidence
    if claim.since is not None:
        entries = evidence.count_between(claim.since, claim.as_of)
        days = _days(agent, claim.since, claim.as_of) if needs_returns(agent, claim) else 0
        return (
            entries + _returns_cost(agent, entries, days) + _skill_cost(agent, claim, claim.since)
        )
    cost = min(evidence.count_after(after(claim.as_of)), CHECKPOINT_GAP)
    if cost > SMALL and last_as_of is not None and last_as_of <= claim.as_of:
        return min(cost, evidence.count_between(last_as_of, claim.as_of))
    return cost


def returns_cost(agent: Agent, since: int, now: int) -> int:
    """Of working out its returns again from that time."""
    if not agent.history.is_funded:
        return 0
    return _returns_cost(agent, agent.evidence.count_from(since), _days(agent, since, now))


def limits_cost(agent: Agent, since: int, now: int) -> int:
    """Of holding it to its loss limits again from that time."""
    policy = agent.policy
    if not has_loss_limits(policy):
        return 0
    if policy.max_total_loss is None and policy.max_trailing_loss is None:
        since = max(since, Days.of(policy).start(now))
    days, entries = _days(agent, since, now), agent.evidence.count_from(since)
    return days * day_cost(agent) + entries * limit_cost(agent)


def rescoring_cost(agent: Agent, first: date, now: int) -> int:
    """Of scoring its decisions again from that date. Recent sessions alone count as nothing."""
    skill, policy = agent.state.skill, agent.policy
    if skill is None or not skill.track.call_days:
        return 0
    start = max(skill.track.call_days[0], day_number(first))
    if start * DAY >= now - LONG_AGO:
        return 0
    # Earlier decisions are still held then. Two days a session allow for weekends and holidays.
    held_from = start - 2 * max(*policy.horizons, policy.skill_horizon)
    calls = sum(count for day, count in skill.track.calls_by_day.items() if day >= held_from)
    return CALL_COST * (calls * (len(policy.horizons) + 1) + now // DAY - start)


def day_cost(agent: Agent) -> int:
    return DAY_COST + 2 * _positions_cost(agent)


def limit_cost(agent: Agent) -> int:
    return LIMIT_COST + _positions_cost(agent)


def needs_returns(agent: Agent, claim: FiledClaim) -> bool:
    metrics = claim.claimed.metrics(agent.policy)
    return agent.history.is_funded and not CAPITAL.keys().isdisjoint(metrics)


def _positions_cost(agent: Agent) -> int:
    """It goes by the symbols ever traded, since the open positions are not known until folded."""
    return min(len(agent.evidence.symbols), 200) // 5


def _returns_cost(agent: Agent, entries: int, days: int) -> int:
    return days * day_cost(agent) + min(entries, days * CHECKPOINT_GAP)


def _skill_cost(agent: Agent, claim: FiledClaim, since: int) -> int:
    """Running totals give all of a window but its first session."""
    skill = agent.state.skill
    if skill is None or not any(map(is_skill_metric, claim.claimed.metrics(agent.policy))):
        return 0
    return CALL_COST * sum(skill.track.calls_by_day.get(since // DAY + n, 0) for n in (0, 1))


def _days(agent: Agent, start: int, end: int) -> int:
    days = agent.evidence.days
    return 1 + max(0, end // DAY - max(days[0], start // DAY)) if days else 0

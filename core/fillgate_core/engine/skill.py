"""Decisions in the stream: admitting them, and reporting where the skill test stands."""

from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition, receipt
from fillgate_core.engine.state import SkillTracking
from fillgate_core.ledger.scorecard import Missing, Scorecard
from fillgate_core.rules.arithmetic import exact
from fillgate_core.skill.betting import lapses_at, skill_status
from fillgate_core.skill.rows import Call
from fillgate_schemas.audit import SkillRecord, UnjudgedCause
from fillgate_schemas.claims import Decision
from fillgate_schemas.gates import Skill, SkillState
from fillgate_schemas.policy import nanoseconds
from fillgate_schemas.records import Record
from fillgate_schemas.times import DAY, format_time
from fillgate_schemas.topics import Topic

FURTHEST_AHEAD = 30 * DAY
MAX_SYMBOLS = 10_000
MAX_SYMBOLS_FOR_UNKNOWN_AGENT = 100


def admit_decision(
    partition: Partition, agent: Agent, record: Record, decision: Decision
) -> UnjudgedCause | None:
    """Adds a decision to the agent's track, or returns the cause to audit it as `unjudged`.

    One dated too far ahead is audited here, as a fault.
    """
    received = receipt(record)
    time = max(decision.ts.ns, received) if decision.ts else received
    if time > received + FURTHEST_AHEAD:
        cause = f"ts {format_time(time)} is over {FURTHEST_AHEAD // DAY} days ahead"
        partition.audit_fault(Topic.CLAIMS, record.offset, agent.name, "in_the_future", cause)
        return None
    tracking = agent.state.skill = agent.state.skill or SkillTracking()
    called = tracking.track.first_calls
    limit = MAX_SYMBOLS_FOR_UNKNOWN_AGENT if partition.is_unknown_agent(agent.name) else MAX_SYMBOLS
    if decision.symbol not in called and len(called) >= limit:
        return "too_many_symbols"
    call = Call(time, decision.symbol, decision.action, decision.confidence, decision.dense)
    track = partition.track(agent)
    if track.has_call_for_same_open(call):
        return "repeat"
    track.add(call)
    return None


@exact
def skill_figures(partition: Partition, agent: Agent, as_of: int, since: int | None) -> Scorecard:
    card = partition.track(agent).scorecard(as_of, since)
    return {name: Missing.UNDEFINED if value is None else value for name, value in card.items()}


def update_skill(partition: Partition, agent: Agent) -> Skill | None:
    """The skill test's status, audited if it changed. None if the agent sends no decisions."""
    tracking = agent.state.skill
    if tracking is None:
        return None
    track, now = partition.track(agent), partition.context.at
    reading = track.reading()
    if reading.missing and reading.missing[1] == reading.day:
        # A session's bars arrive one by one, which must not close the gate every day. So the
        # previous session's reading is used until `bar_grace` has passed.
        if tracking.missing_bar is None or tracking.missing_bar[0] != reading.day:
            tracking.missing_bar, partition.must_record = (reading.missing[1], now), True
        if not partition.is_past(
            agent, tracking.missing_bar[1] + nanoseconds(agent.policy.bar_grace)
        ):
            reading = track.reading(sessions_back=1)
    status = skill_status(reading, agent.policy, now)
    if status.state is SkillState.ESTABLISHED:
        partition.is_past(agent, lapses_at(reading, agent.policy))
    if (summary := status.model_dump_json()) != tracking.reported:
        tracking.reported = summary
        partition.audit(SkillRecord, agent=agent.name, skill=status)
    return status

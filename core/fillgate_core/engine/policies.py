"""Puts a policy or a later rule set in force, and moves each agent's books to it."""

from base64 import b64encode
from datetime import date

from fillgate_core.engine.admission import drop_claims_under_old_key
from fillgate_core.engine.agent import NEVER
from fillgate_core.engine.partition import Partition, read_policy
from fillgate_core.engine.state import StoredPolicy
from fillgate_core.market.days import Days
from fillgate_core.rules.definitions import Definitions
from fillgate_core.skill.track import scoring_terms
from fillgate_schemas import wire
from fillgate_schemas.audit import PolicyRecord
from fillgate_schemas.control import Command
from fillgate_schemas.policy import AgentPolicy, Policy
from fillgate_schemas.policy_values import Reading
from fillgate_schemas.rule_sets import RuleSet
from fillgate_schemas.wire import Problem

REFOLD_ENTRIES = 20_000
"""The most entries that one step folds again, so that halts and heartbeats go on meanwhile."""


def to_store(partition: Partition, text: bytes, rules: RuleSet) -> StoredPolicy | Problem:
    """The policy with this text as `rules` would keep it, or why they can't."""
    if not rules.policies_read_back:
        return StoredPolicy(text, rules.name)
    document = wire.JSON_DECODER.decode(text.decode())
    policy = wire.validate(Policy, document, Reading(rules, is_stored=True))
    if isinstance(policy, Problem):
        return Problem(f"could not be read back: {policy}", "policy")
    held = partition.stored_policy.zones or {}
    zones = {}
    for name in policy.zone_names():
        tzif = partition.context.zones(name) or held.get(name)
        if tzif is None:
            # It lists them all, since replay is not told which of them were found.
            names = ", ".join(map(wire.quote, policy.zone_names()[:20]))
            return Problem(f"names a time zone that is not IANA's (among {names})", "policy")
        zones[name] = tzif
    return StoredPolicy(text, rules.name, zones)


def start_log(partition: Partition) -> None:
    """A new log starts under the latest rules that its first step allows."""
    rules = partition.context.rules
    stored = to_store(partition, partition.stored_policy.text, rules)
    if isinstance(stored, Problem):
        raise ValueError(f"the first {stored}")
    partition.use(rules)
    partition.state.policies[partition.policy_number] = stored
    partition.set_policy(read_policy(stored))
    audit_policy(partition)


def put_in_force(partition: Partition, stored: StoredPolicy, policy: Policy) -> None:
    """Keys and shadow apply at once. The rest applies to each agent in `refold`."""
    before = partition.policy
    partition.set_policy(policy)
    partition.policy_number += 1
    partition.state.policies[partition.policy_number] = stored
    for name, agent in partition.agents.items():
        partition.touch(name)
        agent.history.abandon_next_fold()
        if partition.policy.for_agent(name).public_key != before.for_agent(name).public_key:
            drop_claims_under_old_key(partition, agent)
    for name in partition.policy.agents:
        if partition.policy.for_agent(name).shadow:  # readers learn of shadow only from an event
            partition.touch_affected(name)


def audit_policy(
    partition: Partition, offset: int | None = None, command: Command | None = None
) -> None:
    zones = partition.stored_policy.zones
    partition.audit(
        PolicyRecord,
        rules=partition.rules.version,
        partition=partition.number,
        partitions=partition.count,
        offset=offset,
        by=command and command.by,
        why=command and command.why,
        policy=partition.policy,
        zones=zones and {name: b64encode(tzif).decode() for name, tzif in zones.items()},
    )


def refold(partition: Partition) -> None:
    """Moves agents to the newest policy, smallest first, each once its books are folded under it.

    Until then an agent goes on under the policy that it had.
    """
    state = partition.state
    if not partition.is_refolding:
        return
    partition.must_record = True
    budget = REFOLD_ENTRIES if partition.revised_rules.refolds_gradually else NEVER
    behind = [a for a in partition.agents.values() if a.state.policy != partition.policy_number]
    for agent in sorted(behind, key=lambda agent: (agent.evidence.count(), agent.name)):
        if agent.state.backlog:
            continue
        policy = partition.policy.for_agent(agent.name)
        definitions = Definitions.of(policy)
        budget -= agent.history.redefine(definitions, budget)
        if agent.history.definitions == definitions:
            must_rescore = _skill_terms(policy) != _skill_terms(agent.policy)
            if _valuation_terms(policy) != _valuation_terms(agent.policy):
                agent.forget_from(-1)
                agent.late_from = 0
            agent.follow(policy)
            if must_rescore:
                partition.rescore(agent, date.min)
            agent.state.policy, agent.must_rejudge = partition.policy_number, True
            partition.touch(agent.name)
    followed = {agent.state.policy for agent in behind} | {partition.policy_number}
    state.policies = {n: stored for n, stored in state.policies.items() if n in followed}
    if partition.is_refolding:
        partition.use(partition.revised_rules)


def _skill_terms(policy: AgentPolicy) -> tuple[object, ...]:
    return scoring_terms(policy), policy.zone(policy.session_timezone)


def _valuation_terms(policy: AgentPolicy) -> tuple[object, ...]:
    """All that past returns and breaches depend on. Any other change leaves them as they are."""
    return (
        *(Definitions.of(policy), Days.of(policy), policy.max_mark_age, policy.market_hours),
        *(policy.max_daily_loss, policy.max_total_loss, policy.max_trailing_loss),
        *(policy.trailing_stops_at, policy.day_base),
    )

"""Applies operators' commands from the control topic."""

from fillgate_core.engine.balances import adopt_statement
from fillgate_core.engine.book_faults import is_at_fault
from fillgate_core.engine.evidence import upgrade_evidence
from fillgate_core.engine.limits import release_hold
from fillgate_core.engine.partition import Partition, read_policy, receipt
from fillgate_core.engine.policies import audit_policy, put_in_force, to_store
from fillgate_core.engine.state import EVERYONE
from fillgate_core.engine.verdicts import accept_differences
from fillgate_schemas import wire
from fillgate_schemas.audit import CommandRecord
from fillgate_schemas.control import (
    EVERY_AGENT,
    Accept,
    Halt,
    Release,
    SetPolicy,
    Upgrade,
    Waive,
    parse_control,
)
from fillgate_schemas.policy_values import Reading
from fillgate_schemas.records import Record
from fillgate_schemas.topics import Topic
from fillgate_schemas.wire import Problem


def apply_command(partition: Partition, record: Record) -> None:
    rules = partition.revised_rules
    reading = Reading(rules, is_stored=rules.keeps_zones)
    document = wire.decode(record.value, wire.MAX_CONTROL_BYTES)
    if isinstance(document, Problem):
        _fault(partition, record, document)
        return
    if _is_new_command(partition, document):
        partition.use(rules)
    match command := parse_control(document, reading):
        case Problem():
            _fault(partition, record, command)
            return
        case SetPolicy():
            if _set_policy(partition, record, command):
                return
            agent = None
        case Halt():
            agent = _halt(partition, command)
        case Release():
            agent = _release(partition, command)
        case Waive():
            agent = _waive(partition, command, receipt(record))
        case Accept():
            agent = command.agent if accept_differences(partition, command) else None
        case Upgrade():
            agent = _upgrade(partition, record, command)
    partition.audit(
        CommandRecord,
        offset=record.offset,
        agent=agent or None,
        command=command.model_dump(mode="json", exclude={"v", "policy"}),
        applied=agent is not None,
    )


def _is_new_command(partition: Partition, document: wire.Document) -> bool:
    """Whether only the revised rules know its type."""
    kind = str(document.get("type")).lower()
    return kind in partition.revised_rules.commands and kind not in partition.rules.commands


def _fault(partition: Partition, record: Record, problem: Problem) -> None:
    # It blocks everyone, since it might have been a halt or a policy with a limit.
    partition.block_on_fault(
        Topic.CONTROL, record.offset, receipt(record), None, "unreadable", str(problem)
    )


def _set_policy(partition: Partition, record: Record, command: SetPolicy) -> bool:
    """Audits it as a policy or a fault. Returns False instead if it changes nothing."""
    state, current = partition.state, partition.stored_policy
    if command.id in state.policy_ids:
        return False
    stored = to_store(partition, wire.encode(command.policy), partition.rules)
    if isinstance(stored, Problem):
        _fault(partition, record, stored)
        return True
    if command.id is not None:
        state.policy_ids.add(command.id)
    if (stored.text, stored.zones) == (current.text, current.zones):
        return False
    put_in_force(partition, stored, read_policy(stored) if stored.zones else command.policy)
    audit_policy(partition, record.offset, command)
    return True


# Each of these returns the agent that the command affected in this partition, or `EVERYONE`, or
# None if it affected nobody.


def _halt(partition: Partition, halt: Halt) -> str | None:
    state = partition.state
    target = EVERYONE if halt.agent == EVERY_AGENT else halt.agent
    if (halt.id, target) in state.halts_seen or not (target == EVERYONE or partition.owns(target)):
        return None
    state.halts_seen.add((halt.id, target))
    state.halts.setdefault(target, {})[halt.id] = f"by {halt.by}: {halt.why}"
    partition.touch_affected(target)
    return target


def _release(partition: Partition, release: Release) -> str | None:
    halts = partition.state.halts
    if released := [target for target in halts if release.id in halts[target]]:
        for target in released:
            del halts[target][release.id]
            partition.touch_affected(target)
        return released[0] if len(released) == 1 else EVERYONE
    for name, agent in partition.agents.items():
        if agent.state.latch is not None and agent.state.latch.id == release.id:
            partition.touch(name).state.latch = None
            return name
        if agent.state.acceptance is not None and agent.state.acceptance.id == release.id:
            partition.touch(name).state.acceptance, agent.must_rejudge = None, True
            return name
        if release_hold(partition, agent, release.id):
            return partition.touch(name).name
    return None


def _upgrade(partition: Partition, record: Record, upgrade: Upgrade) -> str | None:
    rules = partition.rules.upgraded(upgrade.rules, partition.context.rules)
    if rules is None:
        return None
    stored = to_store(partition, partition.stored_policy.text, rules)
    if isinstance(stored, Problem):
        return None
    partition.use(rules)
    put_in_force(partition, stored, read_policy(stored))
    audit_policy(partition, record.offset, upgrade)
    upgrade_evidence(partition)
    return EVERYONE


def _waive(partition: Partition, waive: Waive, received: int) -> str | None:
    state, location = partition.state, (waive.topic, waive.offset)
    if waive.partition != (partition.number if waive.topic.partitioned else 0):
        return None
    state.waivers[location] = received
    blocked = state.faulted.pop(location, None)
    if blocked is not None:
        del state.faults[blocked][location]
        if not state.faults[blocked]:
            del state.faults[blocked]
        partition.touch_affected(blocked)
        return blocked
    for name, agent in partition.agents.items():
        if agent.state.backlog and not agent.state.reported:
            continue  # It has no fault to waive, and looking would fold all that it owes.
        if waive.topic is Topic.FILLS and (
            is_at_fault(agent, waive.offset) or adopt_statement(partition, agent, waive.offset)
        ):
            return partition.touch(name).name
    return None

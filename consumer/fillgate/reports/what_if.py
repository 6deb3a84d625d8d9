"""Which past decisions another policy would have changed."""

from typing import NamedTuple

from fillgate.audit.reader import AuditEntry, entries_among
from fillgate.control.policies import can_hold
from fillgate.control.topic import STORED
from fillgate.runner.driver import Driver
from fillgate.runner.replay.follow import ReplayedStep
from fillgate_schemas import wire
from fillgate_schemas.control import SetPolicy, parse_control
from fillgate_schemas.gates import Reason
from fillgate_schemas.policy import Policy
from fillgate_schemas.records import Record
from fillgate_schemas.rule_sets import NEWEST
from fillgate_schemas.topics import Topic
from fillgate_schemas.zones import installed_zone


class VerdictChange(NamedTuple):
    """`was` and `would_be` say whether the claim reconciled, and are None if it was not judged."""

    at: int
    agent: str
    claim_id: str | None
    offset: int
    was: bool | None = None
    would_be: bool | None = None


class GateChange(NamedTuple):
    """`was` and `would_be` are the reasons for blocking, and are empty for an open gate.

    If both or neither are empty, this marks the end of an earlier difference.
    """

    at: int
    agent: str
    was: tuple[str, ...]
    would_be: tuple[str, ...]


Change = VerdictChange | GateChange


class WhatIf:
    """A second engine, which takes the recorded steps with one policy in force throughout."""

    def __init__(self, partition: int, partitions: int, policy: Policy) -> None:
        self._driver = Driver.temporary(partition, partitions, policy=policy)
        self._policy = policy
        self._verdicts: dict[int, VerdictChange] = {}
        self._gates: list[GateChange] = []
        self._differing_agents: set[str] = set()

    async def take(self, real: Driver, step: ReplayedStep) -> None:
        """Takes the step that `real` has just taken, and notes where the results differ."""
        commands = [record for record in step.inputs[Topic.CONTROL] if not _sets_policy(record)]
        context = step.context._replace(checkpoint=False, zones=installed_zone)
        if self._driver.engine.audit_head.seq < 0 and not can_hold(context.rules, self._policy):
            context = context._replace(rules=NEWEST)  # as if it had been upgraded at the start
        supposed = await self._driver.step(context, {**step.inputs, Topic.CONTROL: commands})
        supposed += await self._driver.finish_work(context._replace(outage=None, safety=None))
        agents_with_events = set()
        for is_real, written in ((True, step.written), (False, supposed)):
            for entry in entries_among(written):
                if entry.is_a("gate") and entry.agent is not None:
                    agents_with_events.add(entry.agent)
                elif entry.is_a("verdict"):
                    self._note_verdict(context.at, entry, is_real)
        for agent in sorted(agents_with_events):
            was, would_be = _reasons(real, agent), _reasons(self._driver, agent)
            self._note_gate(GateChange(context.at, agent, was, would_be))

    def changes(self) -> list[Change]:
        return [*self._verdicts.values(), *self._gates]

    async def aclose(self) -> None:
        await self._driver.aclose()

    def _note_verdict(self, at: int, entry: AuditEntry, is_real: bool) -> None:
        """The two engines may judge a claim in different steps, so the first verdict is kept."""
        verdict = entry.outcome()
        unjudged = VerdictChange(at, verdict.agent or "", verdict.claim_id, verdict.offset)
        change = self._verdicts.pop(verdict.offset, unjudged)
        if is_real:
            change = change._replace(was=verdict.reconciled)
        else:
            change = change._replace(would_be=verdict.reconciled)
        if change.was != change.would_be:
            self._verdicts[verdict.offset] = change

    def _note_gate(self, change: GateChange) -> None:
        if bool(change.was) != bool(change.would_be):
            self._differing_agents.add(change.agent)
            self._gates.append(change)
        elif change.agent in self._differing_agents:
            self._differing_agents.remove(change.agent)
            self._gates.append(change)


def _reasons(driver: Driver, name: str) -> tuple[str, ...]:
    agent = driver.engine.state.agents.get(name)
    return tuple(agent.reasons) if agent else (Reason.NO_CLAIM,)


def _sets_policy(record: Record) -> bool:
    document = wire.decode(record.value, wire.MAX_CONTROL_BYTES)
    return isinstance(document, dict) and isinstance(parse_control(document, STORED), SetPolicy)

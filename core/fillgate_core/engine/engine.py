"""One step of the engine: control, prices, fills, claims and timers, always in that order.

A step that decides nothing is not recorded, and replay merges its input into the next step that is.
So the state must come out the same however such input is batched. Code that can't promise that sets
`must_record`.
"""

from collections.abc import Mapping, Sequence

from fillgate_core.engine.admission import ClaimAdmission
from fillgate_core.engine.book_faults import check_balances, check_mismatches
from fillgate_core.engine.busts import fault_ambiguous_busts, fault_overdue_busts
from fillgate_core.engine.chain import Chain, Draft, Sealer, StepContext
from fillgate_core.engine.control import apply_command
from fillgate_core.engine.evidence import apply_evidence
from fillgate_core.engine.feeds import waits_on_settle
from fillgate_core.engine.gate import update_gate
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.policies import refold, start_log
from fillgate_core.engine.prices import apply_prices
from fillgate_core.engine.rework import schedule_rework
from fillgate_core.engine.state import EVERYONE, EngineState
from fillgate_core.engine.timers import touch_due_agents
from fillgate_core.engine.trading import fills_change_nothing
from fillgate_core.engine.verdicts import judge_ready_claims, restate
from fillgate_core.pages import Pages
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas import wire
from fillgate_schemas.audit import (
    CheckpointRecord,
    GateRecord,
    OutageRecord,
    Safety,
    SafetyRecord,
    StepRecord,
)
from fillgate_schemas.gates import AuditRef, GateEvent
from fillgate_schemas.records import Outgoing, Record
from fillgate_schemas.topics import INPUTS, Topic

Inputs = Mapping[Topic, Sequence[Record]]


class Engine:
    def __init__(
        self,
        partition: int = 0,
        partitions: int = 1,
        pages: Pages | None = None,
        state: EngineState | None = None,
    ) -> None:
        """`state` and `pages` must come from the same moment, just after a recorded step."""
        self.state = state or EngineState()
        self.partition = Partition(
            partition, partitions, {} if pages is None else pages, self.state
        )
        self._chain = Chain(partition, self.state.chain)

    @exact
    def step(
        self, context: StepContext, inputs: Inputs, sealer: Sealer | None = None
    ) -> list[Outgoing]:
        """Applies new records, and returns those to write. They must commit together."""
        partition, chain = self.partition, self._chain
        if context.at < self.state.chain.at:
            raise ValueError("step time must not decrease")
        written = []
        if inputs.get(Topic.CONTROL) and chain.has_unrecorded_input:
            # Record the earlier input as a step of its own. Otherwise replay would merge it into
            # this step, and read it after these commands.
            earlier = StepContext(partition.context.at, partition.context.drained_at)
            written += self._record(earlier, [Draft(StepRecord, {})], sealer)

        partition.begin(context)
        self.state.chain.at = context.at
        for topic in INPUTS:
            chain.add_input(topic, inputs.get(topic, ()))
        self._note_observations(context)
        for record in inputs.get(Topic.CONTROL, ()):
            apply_command(partition, record)
        refold(partition)
        apply_prices(partition, inputs.get(Topic.PRICES, ()))
        apply_evidence(partition, inputs.get(Topic.FILLS, ()))
        fault_overdue_busts(partition)
        schedule_rework(partition)
        for name, agent in sorted(partition.touched.items()):
            fault_ambiguous_busts(partition, agent)
            if agent.state.backlog:
                continue
            if name not in partition.only_traded or not fills_change_nothing(agent):
                partition.only_traded.discard(name)
                check_mismatches(partition, agent)
                check_balances(partition, agent)
                restate(partition, agent)
        ClaimAdmission(partition).read(inputs.get(Topic.CLAIMS, ()))
        for _, agent in sorted(partition.touched.items()) if inputs.get(Topic.CLAIMS) else ():
            if agent.must_rejudge:  # it had lapsed, and a claim has brought it back
                restate(partition, agent)
        judge_ready_claims(partition)
        touch_due_agents(partition)
        for name in sorted(partition.touched.keys() - partition.only_traded):
            update_gate(partition, partition.agents[name])

        if context.checkpoint:
            partition.audit(
                CheckpointRecord, partition=partition.number, repeats=self.state.repeats
            )
        if not partition.drafts and (partition.must_record or context.record):
            partition.audit(StepRecord)
        written += self._record(context, partition.drafts, sealer)
        partition.store_lapsed_agents()
        return written

    @property
    def offsets(self) -> Mapping[Topic, int]:
        """The next offset to read in each input topic."""
        return self.state.chain.offsets

    @property
    def has_unrecorded_input(self) -> bool:
        return self._chain.has_unrecorded_input

    @property
    def has_work(self) -> bool:
        """Whether the next step has work to do, even with no input."""
        return self.partition.is_refolding or bool(self.partition.busy)

    @property
    def longest_queue(self) -> int:
        """The most claims that any agent has waiting behind its own work."""
        return max((len(agent.state.waiting) for agent in self.partition.busy.values()), default=0)

    @property
    def audit_head(self) -> AuditRef:
        return self._chain.head

    @property
    def safety(self) -> Safety:
        return Safety(findings=tuple(self.state.findings), allowed=self.state.unsafe_allowed)

    def settles_at(self) -> int | None:
        """The earliest time at which a claim that waits on `settle` can be judged."""
        partition = self.partition
        deadlines = [
            agent.state.waiting[0].as_of + agent.settle
            for agent in partition.waiting.values()
            if waits_on_settle(partition, agent) and agent.name not in partition.busy
        ]
        return min(deadlines, default=None)

    def holds(self) -> tuple[str, ...]:
        """Other partitions' agents that have a fault in this one."""
        faulted = self.state.faults
        return tuple(sorted(n for n in faulted if n != EVERYONE and not self.partition.owns(n)))

    def last_events(self) -> dict[str, bytes]:
        return {name: agent.last_event for name, agent in self.state.agents.items()}

    def _note_observations(self, context: StepContext) -> None:
        partition, state = self.partition, self.state
        if state.chain.seq == 0:
            start_log(partition)
        if context.outage is not None:
            partition.audit(OutageRecord, **dict(context.outage))
        if context.safety is not None:
            partition.audit(SafetyRecord, **dict(context.safety))
            state.findings, state.unsafe_allowed = (
                list(context.safety.findings),
                context.safety.allowed,
            )
            partition.touch_affected(EVERYONE)

    def _record(
        self, context: StepContext, drafts: list[Draft], sealer: Sealer | None
    ) -> list[Outgoing]:
        if not drafts:
            return []
        step, written = self._chain.open_step(context, self.partition.rules), []
        for draft in drafts:
            written.append(self._chain.link(step, draft, sealer))
            if draft.model is GateRecord:
                written.append(self._gate_event(draft, context.at))
        return written

    def _gate_event(self, draft: Draft, at: int) -> Outgoing:
        event = GateEvent(
            **draft.fields, seq=draft.fields["gate_seq"], at=at, audit=self.audit_head
        )
        value = self.state.agents[event.agent].last_event = wire.encode(event)
        return Outgoing(Topic.GATES, self.partition.number, event.agent.encode(), value)

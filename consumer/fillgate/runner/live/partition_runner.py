"""The commit loop of one partition: read, step, commit.

A runner can't be used after any error, because its engine may be ahead of the log. The service
then recovers the partition from the audit and makes a new runner.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

import structlog

from fillgate.audit.rules import HOW_TO_UPGRADE
from fillgate.errors import ClockError
from fillgate.log.port import Log, TopicPartition, Writer
from fillgate.runner.live.figures import FreshFigures
from fillgate.runner.live.heartbeat_writer import HeartbeatWriter
from fillgate.runner.live.input_reader import InputReader
from fillgate.runner.live.notifier import NoticeProgress, Notifier, resume_after
from fillgate.runner.live.recovery import Recovered, recover, replay_cost
from fillgate.runner.state.snapshots import Position
from fillgate.runner.state.store import Store
from fillgate.security.clock import CLOCK_TOLERANCE_MS, ahead_of_clock
from fillgate_core.engine import Inputs, Sealer, StepContext
from fillgate_core.engine.costs import AGENT_STEP
from fillgate_core.engine.state import Source
from fillgate_schemas.audit import Safety
from fillgate_schemas.records import Outgoing
from fillgate_schemas.times import MILLISECOND, MINUTE, SECOND
from fillgate_schemas.topics import Topic

CHECKPOINT_INTERVAL = 10 * SECOND
QUIET_CHECKPOINT_INTERVAL = 10 * MINUTE
"""For when nothing but watermarks has come, and nothing has been decided."""
CHECKPOINT_RECORDS = 20_000
_SNAPSHOT_TIME_SHARE = 50
"""Snapshots may take at most one part in this many of the running time."""
logger = structlog.get_logger()


class CommittedStep(NamedTuple):
    """One step, once its records are committed."""

    partition: int
    at: int
    drained_at: int | None
    inputs: Inputs
    written: list[Outgoing]
    lag: Mapping[Topic, int]
    """How many offsets of each input were left to read, when its end was last fetched."""
    sources: Mapping[str, Source]
    """The engine's own, which later steps change."""


@dataclass
class Environment:
    """What all the partition runners in one process share."""

    log: Log
    partitions: int
    clock: Callable[[], int] = time.time_ns
    sealer: Sealer | None = None
    safety: Safety = field(default_factory=lambda: Safety(findings=(), allowed=False))
    snapshot_records: int = 10_000
    """A snapshot is worth taking once a restart would have to replay this many records."""
    snapshot_interval: int = MINUTE
    notifier: Notifier | None = None


@asynccontextmanager
async def take_partition(
    env: Environment, partition: int, store: Store | None
) -> AsyncIterator["PartitionRunner"]:
    """Fences the previous writer, then recovers. With no `store`, everything stays in memory."""
    async with AsyncExitStack() as stack:
        writer = await env.log.writer(f"gate-{partition}")
        stack.push_async_callback(writer.close)
        recovered = await recover(env.log, partition, env.partitions, store)
        if (rules := recovered.driver.engine.partition.rules).can_upgrade:
            logger.warning(
                "an upgrade is waiting",
                partition=partition,
                rules=rules.version,
                fix=HOW_TO_UPGRADE,
            )
        input_reader = InputReader(env.log, partition, env.clock)
        stack.push_async_callback(input_reader.close)
        await input_reader.open(recovered.driver.engine.offsets)
        notices = None
        if env.notifier is not None:
            notifying = env.notifier.notifying(partition, resume_after(recovered.heartbeat))
            notices = await stack.enter_async_context(notifying)
        yield PartitionRunner(env, writer, input_reader, recovered, notices)


class PartitionRunner:
    def __init__(
        self,
        env: Environment,
        writer: Writer,
        input_reader: InputReader,
        recovered: Recovered,
        notices: NoticeProgress | None,
    ) -> None:
        self._driver = recovered.driver
        self.engine = recovered.driver.engine
        self.input_reader = input_reader
        self._env, self._writer, self._notices = env, writer, notices
        self._figures = FreshFigures(self.engine, self._now)
        self._heartbeat_writer = HeartbeatWriter(
            self.engine, recovered.heartbeat, self._figures, notices
        )
        self._audit_offset = recovered.audit_offset
        self._cost_since_snapshot = recovered.cost
        self._next_snapshot = 0
        self._unrecorded_records = self._unrecorded_watermarks = 0
        self._checkpoint_at = env.clock()
        self._checkpoint_seq = self.engine.audit_head.seq if recovered.is_sealed else -1

    @property
    def is_idle(self) -> bool:
        """Whether all input is read, a heartbeat has said so, and no claim or other work waits."""
        return (
            self.input_reader.is_idle
            and self._heartbeat_writer.has_sent_heartbeat
            and self.engine.settles_at() is None
            and not self.engine.has_work
        )

    async def take_step(self) -> CommittedStep:
        """Takes one step over whatever has arrived. Never waits for input."""
        if self._heartbeat_writer.states_are_due(self._now()):
            await self._repeat_states()
        inputs = await self.input_reader.read(self.engine.settles_at(), self.engine.longest_queue)
        now, drained_at = self._now(), self.input_reader.drained_at
        sends_heartbeat = self.input_reader.has_read_backlog and self._heartbeat_writer.is_due(
            now, drained_at
        )
        is_checkpoint = self._checkpoint_is_due(now, sum(map(len, inputs.values())))
        self._unrecorded_records += sum(map(len, inputs.values()))
        context = StepContext(
            now,
            drained_at,
            outage=self._heartbeat_writer.outage(now) if sends_heartbeat else None,
            safety=self._env.safety if self._env.safety != self.engine.safety else None,
            checkpoint=is_checkpoint,
        )
        written = await self._driver.step(context, inputs, self._env.sealer)
        self._figures.note_step(inputs)
        self._unrecorded_watermarks += self.engine.partition.watermarks_read
        if sends_heartbeat or (self._heartbeat_writer.has_sent_heartbeat and not written):
            self._figures.refresh()
        self._cost_since_snapshot += replay_cost(inputs, recorded=bool(written))
        self._cost_since_snapshot += AGENT_STEP * self.engine.has_work
        await self._commit(
            context,
            written,
            self._heartbeat_writer.heartbeat(drained_at if sends_heartbeat else None),
        )
        if self._cost_since_snapshot >= self._env.snapshot_records and now >= self._next_snapshot:
            await self._snapshot()
        number, lag = self._driver.partition, self.input_reader.lag()
        sources = MappingProxyType(self.engine.state.sources)
        return CommittedStep(number, now, drained_at, inputs, written, lag, sources)

    async def wait(self) -> None:
        """Waits until there is input, or it is time to fetch the end offsets again."""
        if self.input_reader.has_more or self.engine.has_work:
            await asyncio.sleep(0)
            return
        delay = self.input_reader.next_sample(self.engine.settles_at()) - self._env.clock()
        with suppress(TimeoutError):
            async with asyncio.timeout(max(delay, 0) / SECOND):
                await self.input_reader.wake.wait()

    async def finish(self) -> None:
        """Before stopping: checkpoints all that was read, and saves a snapshot if worthwhile."""
        if self._heartbeat_writer.has_sent_heartbeat:
            self._figures.refresh(finishing=True)
            await self._send(self._heartbeat_writer.heartbeat(None, always=True))
        if self._has_something_to_checkpoint():
            await self._checkpoint()
        if self._cost_since_snapshot >= self._env.snapshot_records // 10:
            await self._snapshot()
        if self._notices is not None:
            # The first heartbeat shows the notifier where the events end. The second saves its
            # progress, so that the next run repeats nothing.
            await self._send(self._heartbeat_writer.heartbeat(None, always=True))
            await self._notices.drain(self.engine.audit_head.seq)
            await self._send(self._heartbeat_writer.heartbeat(None, always=True))

    def _now(self) -> int:
        return max(self._env.clock(), self.engine.state.chain.at, self.input_reader.drained_at or 0)

    def _is_unsealed(self) -> bool:
        return self._env.sealer is not None and self.engine.audit_head.seq > self._checkpoint_seq

    def _has_something_to_checkpoint(self) -> bool:
        return self.engine.has_unrecorded_input or self._is_unsealed()

    def _checkpoint_is_due(self, now: int, new_records: int) -> bool:
        if self._unrecorded_records + new_records >= CHECKPOINT_RECORDS:
            return True
        is_quiet = (
            self._unrecorded_records == self._unrecorded_watermarks and not self._is_unsealed()
        )
        interval = QUIET_CHECKPOINT_INTERVAL if is_quiet else CHECKPOINT_INTERVAL
        return now - self._checkpoint_at >= interval and self._has_something_to_checkpoint()

    async def _checkpoint(self, snapshot: str | None = None) -> None:
        context = StepContext(
            self._now(), self.input_reader.drained_at, snapshot=snapshot, checkpoint=True
        )
        written = await self._driver.step(context, {}, self._env.sealer)
        self._figures.note_step({})
        await self._commit(context, written, [])

    async def _snapshot(self) -> None:
        if not self._driver.keeps_snapshots:
            return
        if self.engine.has_unrecorded_input:
            await self._checkpoint()
        began = self._env.clock()
        position = Position(self._audit_offset, await self._gates_end())
        await self._driver.save_snapshot(position, self._checkpoint)
        took = self._env.clock() - began
        self._next_snapshot = began + max(self._env.snapshot_interval, took * _SNAPSHOT_TIME_SHARE)
        self._cost_since_snapshot = 0

    async def _commit(
        self, context: StepContext, written: list[Outgoing], heartbeat: list[Outgoing]
    ) -> None:
        if not written and not heartbeat:
            return
        records = written + heartbeat
        offsets = await self._send(records)
        self._heartbeat_writer.note_written(records)
        for record, offset in zip(records, offsets, strict=True):
            if record.topic is Topic.AUDIT:
                self._audit_offset = offset + 1
        if not self.engine.has_unrecorded_input:
            self._unrecorded_records = self._unrecorded_watermarks = 0
        if context.checkpoint:
            self._checkpoint_at, self._checkpoint_seq = context.at, self.engine.audit_head.seq

    async def _repeat_states(self) -> None:
        if states := self._heartbeat_writer.states():
            from_offset = (await self._send(states))[0]
        else:
            from_offset = await self._gates_end()
        self._heartbeat_writer.note_states(self._now(), from_offset)
        if (before := self._heartbeat_writer.oldest_needed) is not None:
            await self._env.log.prune_gates(self._driver.partition, before)

    async def _gates_end(self) -> int:
        gates = TopicPartition(Topic.GATES, self._driver.partition)
        return (await self._env.log.ends([gates]))[gates]

    async def _send(self, records: list[Outgoing]) -> list[int]:
        # Step time never decreases, so a wrong clock must be caught before it is recorded.
        clock_ms = (self._now() // MILLISECOND, CLOCK_TOLERANCE_MS)
        try:
            return await self._writer.commit(records, clock_ms=clock_ms)
        except ClockError:
            last_step_at = self.engine.state.chain.at
            if finding := ahead_of_clock(self._env.log, last_step_at, self._env.clock()):
                raise ClockError(f"{finding.problem}: {finding.fix}") from None
            raise

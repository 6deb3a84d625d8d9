"""Recomputes a partition, from offset zero or a snapshot, and compares that with what is stored."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from fillgate.audit.cache_files import CacheError
from fillgate.audit.reader import end_offset
from fillgate.errors import DifferenceError, LogError, TruncatedError
from fillgate.log.port import Log, Reader, TopicPartition
from fillgate.log.progress import Progress
from fillgate.log.reading import BATCH_RECORDS, fetch, read_batches
from fillgate.runner.driver import Driver
from fillgate.runner.replay.follow import ReplayedStep, contrast, follow
from fillgate.runner.replay.resume import Candidate, Resumed, candidates, resume
from fillgate.runner.state.snapshots import Position, SnapshotFolder
from fillgate.runner.state.store import Store
from fillgate_core.engine import Engine
from fillgate_schemas.gates import (
    HEARTBEAT_PREFIX,
    STATE_PREFIX,
    AuditRef,
    Heartbeat,
    as_state_record,
)
from fillgate_schemas.records import Outgoing, Record
from fillgate_schemas.topics import INPUTS, Topic


@dataclass
class Replayed:
    """What was found identical in one partition."""

    partition: int
    source: Candidate | None = None
    """The snapshot that it started from."""
    inputs: int = 0
    audit_records: int = 0
    """In the whole chain, whether or not they came before that snapshot."""
    gate_events: int = 0
    head: str = ""
    """The hash of the last audit record."""
    unread_inputs: int = 0
    """Records past the last recorded step, which no digest covers yet."""

    @property
    def first_seq(self) -> int:
        return self.source.file.seq if self.source else 0


StepCallback = Callable[[Driver, ReplayedStep], Awaitable[None]]


class Start(NamedTuple):
    """For a replay that need not go back before one step."""

    step: int
    seq: int
    """The first audit record that must be compared. It is in that step or an earlier one."""
    own_snapshots: Path
    """Those of earlier replays, which are tried first."""
    gate_snapshots: Path


async def replay_partition(
    log: Log, partition: int, on_step: StepCallback | None = None, start: Start | None = None
) -> Replayed:
    """Raises `DifferenceError` at the first difference. Safe while a gate is running."""
    own, choices = None, []
    if start:
        own, shared = (
            SnapshotFolder(p, partition) for p in (start.own_snapshots, start.gate_snapshots)
        )
        found = candidates(own, is_from_gate=False) + candidates(shared, is_from_gate=True)
        choices = [choice for choice in found if choice.file.seq <= start.seq]
    try:
        resumed = await resume(log, partition, await log.partitions(), Store(own), choices)
        # What rests on the gate's own snapshot must not pass later for a replay's.
        saves = start and not (resumed.source and resumed.source.is_from_gate)
        async with aclosing(resumed.driver):
            return await _replay(log, resumed, on_step, start.step if start and saves else None)
    except TruncatedError as error:
        raise DifferenceError(str(error)) from None
    except CacheError as error:
        raise LogError(str(error)) from None


async def _replay(
    log: Log, resumed: Resumed, on_step: StepCallback | None, save_before_step: int | None
) -> Replayed:
    driver, position, source = resumed
    engine, partition = driver.engine, driver.partition
    gates = TopicPartition(Topic.GATES, partition)
    # A gate may be running. Taking the audit's end second makes sure that it covers these events.
    gates_end = await _committed_end(log, gates)
    audit_end = await end_offset(log, partition)

    result, wake = Replayed(partition, source), asyncio.Event()
    progress = Progress("replaying", partition, position.audit, audit_end)
    reader = await log.reader(gates, position.gates, wake)
    async with (
        aclosing(follow(log, driver, position.audit, audit_end)) as steps,
        aclosing(_StoredEvents(log, gates, reader, wake, _last_events(engine))) as events,
    ):
        async for step in steps:
            for written in step.written:
                if written.topic is Topic.GATES:
                    await events.expect(written)
                    result.gate_events += 1
            result.inputs += sum(map(len, step.inputs.values()))
            if on_step is not None:
                await on_step(driver, step)
            if engine.state.chain.steps == save_before_step:
                await driver.save_snapshot(Position(step.records[-1].offset + 1, events.offset))
            progress.update(step.records[-1].offset)
        await events.expect_no_more(gates_end, engine.audit_head)

    result.audit_records, result.head = engine.audit_head.seq + 1, engine.audit_head.hash
    for topic in INPUTS:
        unread = TopicPartition.for_engine(topic, partition)
        async for batch in read_batches(log, unread, engine.offsets[topic]):
            result.unread_inputs += len(batch)
    return result


def _last_events(engine: Engine) -> dict[str, bytes]:
    """Those of names that have lapsed too, since one may come back with no new event."""
    partition = engine.partition
    lapsed = (partition.find(name) for kind, name, _ in partition.pages if kind == "lapsed")
    return {agent.name: agent.state.last_event for agent in lapsed if agent} | engine.last_events()


async def _committed_end(log: Log, source: TopicPartition) -> int:
    end = (await log.ends([source]))[source]
    async for _ in read_batches(log, source, max(0, end - 1), end):
        pass  # Reading to the end waits for any open transaction to finish.
    return end


class _StoredEvents:
    """Reads the gates topic to compare its events. Each `state` must repeat the last event."""

    def __init__(
        self,
        log: Log,
        source: TopicPartition,
        reader: Reader,
        wake: asyncio.Event,
        last_events: Mapping[str, bytes],
    ) -> None:
        self._log, self._source = log, source
        self._reader, self._wake = reader, wake
        self._fetched: deque[Record] = deque()
        self._states: dict[bytes | None, bytes] = {
            name.encode(): as_state_record(event) for name, event in last_events.items()
        }
        self._heartbeat: Record | None = None
        self._end = 0

    @property
    def offset(self) -> int:
        """Everything before it has been compared."""
        return self._fetched[0].offset if self._fetched else self._reader.position

    async def aclose(self) -> None:
        await self._reader.close()

    async def expect(self, event: Outgoing) -> None:
        record = await self._next_event(self._end)
        if record is None:
            self._end = (await self._log.ends([self._source]))[self._source]
            record = await self._next_event(self._end)
        if record is None:
            agent = (event.key or b"").decode()
            raise DifferenceError(f"{self._source}: it ends without an audited event for {agent}")
        if (record.key, record.value) != (event.key, event.value):
            raise self._differs(record, contrast(record.value, event.value))
        self._states[event.key] = as_state_record(event.value)

    async def expect_no_more(self, until: int, head: AuditRef) -> None:
        record = await self._next_event(until)
        if record is not None:
            raise self._differs(record, "the audit holds no record of this event")
        if self._heartbeat is None or self._heartbeat.offset >= until:
            return
        try:
            cited = Heartbeat.model_validate_json(self._heartbeat.value or b"").audit
        except ValidationError:
            raise self._differs(self._heartbeat, "it is not a readable heartbeat") from None
        if cited is not None and cited.seq >= head.seq and cited != head:
            cause = f"it cites audit seq {cited.seq}, but the audit ends at seq {head.seq}"
            raise self._differs(self._heartbeat, cause)

    async def _next_event(self, until: int) -> Record | None:
        while True:
            if not self._fetched:
                self._fetched += await fetch(self._reader, self._wake, BATCH_RECORDS, until)
            if not self._fetched or self._fetched[0].offset >= until:
                return None
            record = self._fetched.popleft()
            value = record.value or b""
            if value.startswith(HEARTBEAT_PREFIX):
                self._heartbeat = record
            elif not value.startswith(STATE_PREFIX):
                return record
            elif value != self._states.get(record.key):
                raise self._differs(record, contrast(value, self._states.get(record.key, b"")))

    def _differs(self, record: Record, cause: str) -> DifferenceError:
        return DifferenceError(f"{self._source}, offset {record.offset}: {cause}")

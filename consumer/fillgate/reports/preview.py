"""What a command would change, found by applying it to a copy of each partition's engine."""

import time
from contextlib import aclosing
from copy import copy
from pathlib import Path
from typing import NamedTuple

from fillgate.audit.cache_files import CacheError
from fillgate.audit.reader import end_offset, entries_among
from fillgate.errors import LogError
from fillgate.log.port import Log, TopicPartition
from fillgate.log.progress import Progress
from fillgate.log.reading import read_batches
from fillgate.runner.driver import Driver
from fillgate.runner.replay.follow import follow
from fillgate.runner.replay.resume import candidates, resume
from fillgate.runner.state.snapshots import SnapshotFolder
from fillgate.runner.state.store import Store
from fillgate_core.engine import StepContext
from fillgate_core.engine.state import JudgedClaim
from fillgate_schemas import wire
from fillgate_schemas.audit import VerdictRecord
from fillgate_schemas.gates import GateEvent
from fillgate_schemas.records import Record
from fillgate_schemas.times import MILLISECOND
from fillgate_schemas.topics import Topic
from fillgate_schemas.wire import Document

_IN_STEP_ORDER = (Topic.CONTROL, Topic.PRICES, Topic.FILLS, Topic.CLAIMS)


class GateChange(NamedTuple):
    was: GateEvent | None
    would_be: GateEvent


class VerdictChange(NamedTuple):
    was: JudgedClaim | None
    would_be: VerdictRecord


class Preview(NamedTuple):
    gates: list[GateChange]
    verdicts: list[VerdictChange]


async def preview_command(log: Log, command: Document, snapshots: Path | None = None) -> Preview:
    """The gate's `snapshots` save replaying history."""
    preview, partitions = Preview([], []), await log.partitions()
    for partition in range(partitions):
        folder = SnapshotFolder(snapshots, partition) if snapshots else None
        choices = candidates(folder, is_from_gate=True)
        driver, position, _ = await resume(log, partition, partitions, Store(), choices)
        try:
            async with aclosing(driver):
                await _apply(driver, await _catch_up(log, driver, position.audit), command, preview)
        except CacheError as error:
            raise LogError(f"{error}. Try again") from None
    return preview


async def _catch_up(log: Log, driver: Driver, start: int) -> StepContext:
    """Takes the recorded steps, and then what no gate has read yet. Returns the last context."""
    engine, end = driver.engine, await end_offset(log, driver.partition)
    progress = Progress("replaying", driver.partition, start, end)
    async with aclosing(follow(log, driver, start, end)) as steps:
        async for step in steps:
            progress.update(step.records[-1].offset)
    now = max(time.time_ns(), engine.state.chain.at)
    for topic in _IN_STEP_ORDER:
        source = TopicPartition.for_engine(topic, driver.partition)
        async for records in read_batches(log, source, engine.offsets[topic]):
            await driver.step(StepContext(now), {topic: records})
    context = StepContext(now, now)
    await driver.step(context, {})
    await driver.finish_work(context)
    return context


async def _apply(driver: Driver, context: StepContext, command: Document, preview: Preview) -> None:
    engine = driver.engine
    events = engine.last_events()
    judged = {
        claim.claim.offset: copy(claim)
        for agent in engine.partition.agents.values()
        for claim in agent.restatable()
    }
    value = wire.encode_document(command)
    record = Record(engine.offsets[Topic.CONTROL], context.at // MILLISECOND, None, value)
    written = await driver.step(context, {Topic.CONTROL: [record]})
    for entry in entries_among(written + await driver.finish_work(context)):
        if entry.is_a("verdict", "restatement"):
            verdict = entry.parse(VerdictRecord)
            preview.verdicts.append(VerdictChange(judged.get(verdict.offset), verdict))
    for agent, event in engine.last_events().items():
        would_be = GateEvent.model_validate_json(event)
        was = GateEvent.model_validate_json(events[agent]) if agent in events else None
        if was is None or _outcome(was) != _outcome(would_be):
            preview.gates.append(GateChange(was, would_be))


def _outcome(event: GateEvent) -> tuple[object, ...]:
    """Under rules 1 an event has no size, and an open gate gives in full."""
    size = event.size if event.size is not None else int(not event.reasons)
    return event.reasons, bool(event.shadow), size, event.capital

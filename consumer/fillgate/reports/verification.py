"""Replays every partition of a log, on as many cores as it is given."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from fillgate.audit.proof import CheckpointVerifier
from fillgate.audit.reader import offset_after, read_batches
from fillgate.errors import DifferenceError
from fillgate.log import open_log
from fillgate.log.port import Log
from fillgate.processes import end_with_parent
from fillgate.reports.what_if import Change, WhatIf
from fillgate.runner.driver import Driver
from fillgate.runner.replay.follow import ReplayedStep
from fillgate.runner.replay.partition import Replayed, Start, replay_partition
from fillgate_schemas.audit import CheckpointRecord
from fillgate_schemas.policy import Policy


@dataclass(frozen=True)
class Request:
    location: str
    public_keys: Sequence[str] = ()
    kept: Sequence[CheckpointRecord] = ()
    what_if: Policy | None = None
    starts: Mapping[int, Start] = field(default_factory=dict)
    """By partition. The others are replayed from offset zero."""


class Verified(NamedTuple):
    replayed: Replayed
    unsigned: int
    """How many of the last audit records the given keys have not signed."""
    changes: list[Change]
    kept_left_out: int
    """How many kept checkpoints were not looked for, since the replay began after them."""


def verify(request: Request, jobs: int) -> list[Verified]:
    """Raises `DifferenceError` for the first partition that has one."""

    async def count() -> int:
        async with open_log(request.location) as log:
            return await log.partitions()

    partitions = asyncio.run(count())
    if lost := [kept.partition for kept in request.kept if kept.partition >= partitions]:
        raise DifferenceError(f"a kept checkpoint is of partition {lost[0]}, which this log lacks")
    work = partial(_in_own_loop, request)
    if min(jobs, partitions) == 1:
        return list(map(work, range(partitions)))
    with ProcessPoolExecutor(min(jobs, partitions), initializer=end_with_parent) as pool:
        return list(pool.map(work, range(partitions)))


def _in_own_loop(request: Request, partition: int) -> Verified:
    return asyncio.run(_verify_partition(request, partition))


async def _verify_partition(request: Request, partition: int) -> Verified:
    checkpoints = CheckpointVerifier(partition, request.public_keys, request.kept)
    async with open_log(request.location) as log, AsyncExitStack() as stack:
        what_if = None
        if request.what_if is not None:
            what_if = WhatIf(partition, await log.partitions(), request.what_if)
            stack.push_async_callback(what_if.aclose)

        async def on_step(driver: Driver, step: ReplayedStep) -> None:
            if step.checkpoint is not None:
                checkpoints.add(step.checkpoint)
            if what_if is not None:
                await what_if.take(driver, step)

        replayed = await replay_partition(log, partition, on_step, request.starts.get(partition))
        last_before, left_out = checkpoints.skip_before(replayed.first_seq)
        if last_before and (stored := await _stored_as(log, last_before)):
            checkpoints.stop_looking_for(stored)
    unsigned = checkpoints.conclude(replayed.audit_records)
    return Verified(replayed, unsigned, what_if.changes() if what_if else [], left_out)


async def _stored_as(log: Log, kept: CheckpointRecord) -> CheckpointRecord | None:
    """The checkpoint that the log has at its time and seq, if any."""
    start = await offset_after(log, kept.partition, kept.at - 1)
    async with aclosing(read_batches(log, kept.partition, start)) as batches:
        async for entries in batches:
            for entry in entries:
                if entry.seq >= kept.seq:
                    return entry.parse(CheckpointRecord) if entry.is_a("checkpoint") else None
    return None

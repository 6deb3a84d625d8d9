"""Rebuilds a partition's engine from the audit topic, which is the only checkpoint."""

from contextlib import aclosing
from typing import NamedTuple

import structlog

from fillgate.audit.reader import end_offset
from fillgate.errors import DifferenceError
from fillgate.log.heartbeats import last_heartbeat
from fillgate.log.port import Log
from fillgate.log.progress import Progress
from fillgate.runner.driver import Driver
from fillgate.runner.replay.follow import follow
from fillgate.runner.replay.resume import candidates, resume
from fillgate.runner.state.store import Store
from fillgate_core.engine import Inputs
from fillgate_schemas.gates import Heartbeat

_RECORDS_PER_STEP = 20
"""Replaying a step costs about as much as replaying this many fills."""
logger = structlog.get_logger()


class Recovered(NamedTuple):
    driver: Driver
    audit_offset: int
    """One past the last audit record."""
    cost: int
    """The cost of replaying from the snapshot to here, in records."""
    is_sealed: bool
    """Whether the last audit record is a signed checkpoint."""
    heartbeat: Heartbeat | None
    """The last heartbeat that any instance wrote for this partition."""


def replay_cost(inputs: Inputs, recorded: bool) -> int:
    return sum(map(len, inputs.values())) + _RECORDS_PER_STEP * recorded


async def recover(log: Log, partition: int, partitions: int, store: Store | None) -> Recovered:
    """The previous writer must be fenced first, so that the audit can't grow meanwhile."""
    if store is None:
        driver, offset = Driver(partition, partitions, None), 0
    else:
        choices = candidates(store.folder, is_from_gate=True)
        resumed = await resume(log, partition, partitions, store, choices, owns_log=True)
        driver, offset = resumed.driver, resumed.position.audit
    has_snapshot = offset > 0
    cost, is_sealed = 0, False
    end = await end_offset(log, partition)
    progress = Progress("recovering", partition, offset, end)
    async with aclosing(follow(log, driver, offset, end)) as steps:
        async for step in steps:
            offset = step.records[-1].offset + 1
            cost += replay_cost(step.inputs, recorded=True)
            is_sealed = step.checkpoint is not None and step.checkpoint.seal is not None
            progress.update(offset)

    heartbeat, cited = await last_heartbeat(log, partition)
    head = driver.engine.audit_head
    if cited is not None and cited.seq >= head.seq and cited != head:
        raise DifferenceError(
            f"gates partition {partition} cites audit seq {cited.seq}, which the audit topic "
            f"does not hold: it ends at seq {head.seq}"
        )
    logger.info("recovered", partition=partition, seq=head.seq, snapshot=has_snapshot)
    return Recovered(driver, offset, cost, is_sealed, heartbeat)

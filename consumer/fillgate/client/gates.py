"""The allocator's client: follows the gates topic and answers from memory."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing
from os import PathLike, fspath
from typing import Self

import structlog

from fillgate.client.view import Answer, GateView
from fillgate.errors import FillgateError, LogError
from fillgate.log import Log, LogSettings, Shard, open_log
from fillgate.log.heartbeats import last_heartbeat
from fillgate.log.reading import follow, read_batches
from fillgate_core.records import Record
from fillgate_schemas.gates import AuditRef, GateEvent, Heartbeat
from fillgate_schemas.topics import Topic

_RETRY_S = 1.0
logger = structlog.get_logger()


class GateClosedError(FillgateError):
    """The agent must not be given new capital."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(f"{answer.agent} is blocked: {', '.join(answer.reasons)}")
        self.answer = answer
        self.agent = answer.agent
        self.reasons = answer.reasons


class GateClient:
    """`async with GateClient(log) as gates: gates.require_open(agent)`

    A client that is cut off or behind stops seeing fresh heartbeats, and so answers closed.
    """

    def __init__(
        self,
        log: str | PathLike[str],
        settings: LogSettings | None = None,
        *,
        on_record: Callable[[GateEvent | Heartbeat], None] | None = None,
    ) -> None:
        """`on_record` is called with each event, state or heartbeat once answers reflect it."""
        self._location, self._settings, self._on_record = fspath(log), settings, on_record
        self._stack = AsyncExitStack()
        self._view = GateView(1)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            log = await stack.enter_async_context(open_log(self._location, self._settings))
            view = GateView(await log.partitions())
            shards = [Shard(Topic.GATES, partition) for partition in range(view.partitions)]
            loads = [asyncio.create_task(_catch_up(log, shard, view)) for shard in shards]
            stack.push_async_callback(_cancel, loads)
            positions = await asyncio.gather(*loads)
            self._view = view
            followers = [
                asyncio.create_task(self._follow(log, shard, position))
                for shard, position in zip(shards, positions, strict=True)
            ]
            stack.push_async_callback(_cancel, followers)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._view = GateView(1)
        await self._stack.aclose()

    def check(self, agent: str) -> Answer:
        return self._view.answer(agent, time.time_ns())

    def require_open(self, agent: str) -> AuditRef:
        """The audit record to store with the allocation. Raises `GateClosedError` otherwise."""
        answer = self.check(agent)
        if not answer.is_open or answer.event is None:
            raise GateClosedError(answer)
        return answer.event.audit

    def agents(self) -> list[str]:
        """Every agent that the gate has heard of."""
        return sorted(self._view.events)

    async def _follow(self, log: Log, shard: Shard, position: int) -> None:
        while True:
            try:
                async with aclosing(follow(log, shard, position)) as batches:
                    async for batch in batches:
                        self._apply(shard, batch)
                        position = batch[-1].offset + 1
            except LogError as error:
                logger.warning("lost the gates topic", partition=shard.partition, cause=str(error))
                await asyncio.sleep(_RETRY_S)

    def _apply(self, shard: Shard, batch: list[Record]) -> None:
        # All of it first: a batch may open a gate and then block it again.
        messages = [self._view.apply(shard.partition, record.value) for record in batch]
        if self._on_record is not None:
            for message in filter(None, messages):
                self._on_record(message)


async def _catch_up(log: Log, shard: Shard, view: GateView) -> int:
    """Reads just enough to know every agent's last event, and returns where to go on."""
    heartbeat, _ = await last_heartbeat(log, shard.partition)
    position = heartbeat.from_offset if heartbeat else 0
    async for batch in read_batches(log, shard, position):
        for record in batch:
            view.apply(shard.partition, record.value)
        position = batch[-1].offset + 1
    return position


async def _cancel(tasks: list[asyncio.Task[int]] | list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)

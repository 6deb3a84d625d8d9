"""The running gate: serves whichever partitions the group gives it, until it is stopped."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Protocol

import structlog

from fillgate.audit.cache_files import CacheError
from fillgate.errors import FencedError, LogError, LogUnusableError
from fillgate.runner.driver import on_engine_thread
from fillgate.runner.live.partition_runner import (
    CommittedStep,
    Environment,
    PartitionRunner,
    take_partition,
)
from fillgate.runner.state.packs import DamagedPackError
from fillgate.runner.state.snapshots import SnapshotFolder
from fillgate.runner.state.store import Store

FENCED_PAUSE_S = 3.0
"""Long enough to learn that the partition has moved, so that we don't fence its new writer."""
_RETRY_PAUSES_S = (0.1, 0.5, 1.0, 2.0)
_REPORT_INTERVAL_S = 5.0
_HEALTHY_AFTER_S = 60.0
logger = structlog.get_logger()


class Observer(Protocol):
    """Watches the gate work. It is called on the event loop, so it must be quick and not raise."""

    def on_step(self, step: CommittedStep) -> None: ...

    def on_assignment(self, partitions: frozenset[int]) -> None: ...


class Service:
    def __init__(
        self,
        env: Environment,
        *,
        snapshots: Path | None = None,
        until_idle: bool = False,
        observers: Sequence[Observer] = (),
    ) -> None:
        self._env, self._snapshots = env, snapshots
        self._until_idle, self._observers = until_idle, observers
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._runners: dict[int, PartitionRunner] = {}
        self._have_idled: set[int] = set()
        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None

    def stop(self) -> None:
        self._stopping.set()

    async def run(self, *companions: Coroutine[object, object, None]) -> None:
        """Returns once stopped or idle. Raises any error that a retry can't fix.

        `companions` run for as long as the service does, and stop it if they fail.
        """
        jobs = (self._follow_group(), self._report_progress(), *companions)
        background_tasks = [asyncio.create_task(job) for job in jobs]
        for task in background_tasks:
            task.add_done_callback(self._note_failure)
        try:
            await self._stopping.wait()
            for partition, task in self._tasks.items():
                if partition in self._runners:
                    self._runners[partition].input_reader.wake.set()
                else:
                    task.cancel()  # It is still recovering, so it has nothing to finish.
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        finally:
            await _cancel([*self._tasks.values(), *background_tasks])
        if self._failure is not None:
            raise self._failure

    async def _follow_group(self) -> None:
        async with aclosing(self._env.log.assignments()) as assignments:
            async for partitions in assignments:
                if self._stopping.is_set():
                    continue
                logger.info("assigned", partitions=sorted(partitions))
                await _cancel([self._tasks.pop(lost) for lost in self._tasks.keys() - partitions])
                for gained in sorted(partitions - self._tasks.keys()):
                    self._tasks[gained] = asyncio.create_task(self._serve_partition(gained))
                    self._tasks[gained].add_done_callback(self._note_failure)
                for observer in self._observers:
                    observer.on_assignment(partitions)

    async def _serve_partition(self, partition: int) -> None:
        """Runs one partition, and recovers it again after each error that may be temporary."""
        folder = SnapshotFolder(self._snapshots, partition) if self._snapshots else None
        if folder is not None:
            with suppress(OSError):  # Its presence shows that an embedded log has been in use.
                folder.create()
        failures = store_failures = 0
        while not self._stopping.is_set():
            # If files go on failing, it does without the snapshots, and then without any disk.
            store = None if store_failures > 2 else Store(folder if store_failures < 2 else None)
            try:
                async with take_partition(self._env, partition, store) as runner:
                    self._runners[partition] = runner
                    healthy_at = time.monotonic() + _HEALTHY_AFTER_S
                    while not self._stopping.is_set():
                        await self._take_step(partition, runner)
                        failures = 0
                        if time.monotonic() > healthy_at:
                            store_failures = 0
                    await runner.finish()
            except CacheError as error:
                logger.warning("the state's files failed", partition=partition, cause=str(error))
                store_failures += not isinstance(error, DamagedPackError)
            except LogUnusableError:
                raise
            except LogError as error:
                self._runners.pop(partition, None)
                if self._until_idle and failures >= len(_RETRY_PAUSES_S):
                    raise
                logger.warning("taking the partition again", partition=partition, cause=str(error))
                pause = _RETRY_PAUSES_S[min(failures, len(_RETRY_PAUSES_S) - 1)]
                failures += 1
                if not self._stopping.is_set():
                    await asyncio.sleep(FENCED_PAUSE_S if isinstance(error, FencedError) else pause)
            finally:
                self._runners.pop(partition, None)
                if store is not None:
                    await asyncio.shield(on_engine_thread(store.close))

    async def _take_step(self, partition: int, runner: PartitionRunner) -> None:
        step = await runner.take_step()
        for observer in self._observers:
            observer.on_step(step)
        if self._until_idle and runner.is_idle:
            self._have_idled.add(partition)
            if self._have_idled >= self._tasks.keys():
                self.stop()
        if not self._stopping.is_set():
            await runner.wait()

    async def _report_progress(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_INTERVAL_S)
            for runner in list(self._runners.values()):
                await self._env.log.report_progress(runner.input_reader.positions())

    def _note_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception() is not None:
            self._failure = self._failure or task.exception()
            self.stop()


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)

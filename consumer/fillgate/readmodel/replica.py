"""One partition's books, kept by taking the steps that the gate recorded.

Every byte that those steps write is compared with the audit, so the books can't differ from the
gate's. They trail it by whatever input it has yet to record.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from fillgate.audit.reader import end_offset
from fillgate.log.port import Log
from fillgate.log.progress import Progress
from fillgate.runner.driver import Driver, on_engine_thread
from fillgate.runner.replay.follow import follow
from fillgate.runner.replay.resume import candidates, resume
from fillgate.runner.state.snapshots import Position, SnapshotFolder
from fillgate.runner.state.store import Store
from fillgate_core.engine.partition import Partition

_WORTH_SAVING_S = 0.2
_SNAPSHOT_TIME_SHARE = 20
"""Snapshots take at most one part in this many of the time spent on steps."""


class Replica:
    def __init__(
        self,
        log: Log,
        partition: int,
        partitions: int,
        own: Path,
        gate_snapshots: Path | None,
        at: int | None,
    ) -> None:
        """It starts from the newest snapshot in either folder, or the newest as of `at`."""
        self._log, self._number, self._count, self._at = log, partition, partitions, at
        self._own = SnapshotFolder(own, partition)
        self._shared = SnapshotFolder(gate_snapshots, partition) if gate_snapshots else None
        self._turn, self._saves = asyncio.Lock(), False
        self._store: Store | None = None
        self._driver: Driver | None = None
        self.offset = self.end = 0
        self.has_loaded = asyncio.Event()
        """Set once the first attempt to catch up has ended, however it did."""
        self._unsaved_s, self._saving_s = 0.0, 0.0

    @asynccontextmanager
    async def caught_up(self, end: int | None = None) -> AsyncIterator[Partition]:
        """The books as of audit offset `end`, or the present. They hold still until it is left."""
        async with self._turn:
            try:
                # After a failure the engine may be in mid-step, so it is then resumed afresh.
                driver, self._driver = self._driver or await self._resume(), None
                self.end = await end_offset(self._log, self._number) if end is None else end
                if self.offset < self.end:
                    await self._take_steps(driver)
                self._driver = driver
            finally:
                self.has_loaded.set()
            yield driver.engine.partition

    async def catch_up(self) -> None:
        async with self.caught_up():
            pass

    async def aclose(self) -> None:
        if self._store is not None:
            await on_engine_thread(self._store.close)

    async def _resume(self) -> Driver:
        await self.aclose()
        self._store = Store(self._own)
        found = candidates(self._own, is_from_gate=False)
        found += candidates(self._shared, is_from_gate=True)
        choices = sorted(
            (c for c in found if self._at is None or c.file.at <= self._at), reverse=True
        )
        driver, position, source = await resume(
            self._log, self._number, self._count, self._store, choices
        )
        self.offset = position.audit
        # Saving would copy all the gate's pages, and the gate will have a newer snapshot anyway.
        self._saves = self._at is None and not (source and source.is_from_gate)
        return driver

    async def _take_steps(self, driver: Driver) -> None:
        began, progress = (
            time.monotonic(),
            Progress("replaying", self._number, self.offset, self.end),
        )
        async with aclosing(follow(self._log, driver, self.offset, self.end)) as steps:
            async for step in steps:
                self.offset = step.records[-1].offset + 1
                progress.update(self.offset)
        self._unsaved_s += time.monotonic() - began
        is_due = self._unsaved_s > max(_WORTH_SAVING_S, self._saving_s * _SNAPSHOT_TIME_SHARE)
        if is_due and self._saves:
            began = time.monotonic()
            await driver.save_snapshot(Position(self.offset))
            self._unsaved_s, self._saving_s = 0.0, time.monotonic() - began

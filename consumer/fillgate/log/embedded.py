"""The log as one SQLite file, shared by the processes of one machine."""

import asyncio
import sqlite3
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from fillgate.errors import InputError, LogError, LogUnusableError
from fillgate.log.clock import ClockCheck
from fillgate.log.companions import owner_lock
from fillgate.log.logfile import LogFile, MissingLogError, as_log_error, result_code
from fillgate.log.port import Reader, TopicPartition, Writer
from fillgate.log.prefetch import Fetched, PrefetchingReader
from fillgate.log.pruning import prune_file
from fillgate.log.rewinding import Rewinding, rewind_file
from fillgate_schemas.records import Outgoing, Record

_T = TypeVar("_T")
_POLL_CHANGES_S = 0.01
_POLL_LOCK_S = 0.1


class _Connection:
    """A `LogFile` on a thread of its own, so that waiting for a lock never blocks the loop."""

    def __init__(self, path: Path, on_new: Callable[[Path], None] | None) -> None:
        self._path, self._on_new = path, on_new
        self._file: LogFile | None = None
        self._thread = ThreadPoolExecutor(1, "fillgate-log")

    async def run(self, work: Callable[[LogFile], _T], create: int | None = None) -> _T:
        def call() -> _T:
            if self._file is None:
                self._file = LogFile(self._path, create)
                if self._file.is_new and self._on_new:
                    self._on_new(self._path)
            return work(self._file)

        try:
            return await asyncio.wrap_future(self._thread.submit(call))
        except sqlite3.Error as error:
            raise as_log_error(self._path, error) from error
        except OSError as error:
            raise LogUnusableError(f"the log {self._path} can't be used: {error}") from error

    async def close(self) -> None:
        def call() -> None:
            if self._file:
                self._file.close()
                self._file = None

        await asyncio.wrap_future(self._thread.submit(call))


class EmbeddedLog:
    def __init__(
        self, path: Path, *, create: bool = False, on_new: Callable[[Path], None] | None = None
    ) -> None:
        self._path = path
        self._create = 1 if create else None
        self._reading = _Connection(path, on_new)
        self._writing = _Connection(path, on_new)
        self._readers: set[PrefetchingReader] = set()
        self._changed = asyncio.Event()  # replaced each time that it is set
        self._watcher: asyncio.Task[None] | None = None

    async def create(self, partitions: int) -> None:
        if partitions < 1:
            raise InputError("a log needs at least one partition")
        existing = await self._writing.run(lambda file: file.partitions, partitions)
        if existing != partitions:
            raise LogUnusableError(
                f"{self._path} has {existing} partitions, not {partitions}: the count can't change"
            )

    async def partitions(self) -> int:
        return await self._read(lambda file: file.partitions, if_missing=1)

    async def ends(self, sources: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        return await self._read(lambda file: file.ends(sources), dict.fromkeys(sources, 0))

    async def append(self, records: Iterable[Outgoing]) -> list[int]:
        return await self._write(lambda file: file.append(records))

    async def copy_in(
        self, target: TopicPartition, records: Sequence[Record], *, end: int = 0
    ) -> None:
        """Stores another log's records with their original offsets and receipt times.

        `end` is the other log's end offset. Kafka's transaction markers take up offsets, so it
        can be well past the last record.
        """
        await self._write(lambda file: file.copy_in(target, records, end))

    async def rewind(self, rewinding: Rewinding) -> None:
        await self._write(partial(rewind_file, rewinding=rewinding))

    async def reader(self, source: TopicPartition, offset: int, wake: asyncio.Event) -> Reader:
        await self._reading.run(lambda file: file.ends([source]), self._create)
        reader = PrefetchingReader(self._fetches(source, offset), offset, wake, self._readers)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        return reader

    async def writer(self, name: str) -> Writer:
        return _EmbeddedWriter(self, name, await self._write(lambda file: file.fence(name)))

    async def assignments(self) -> AsyncGenerator[frozenset[int], None]:
        partitions = await self._reading.run(lambda file: file.partitions, self._create)
        # One process serves every partition. It holds a lock on an empty SQLite file, which works
        # on every system and is released if the process dies.
        lock_path = owner_lock(self._path)
        try:
            with closing(sqlite3.connect(lock_path, timeout=0, isolation_level=None)) as lock:
                if not _try_lock(lock):
                    yield frozenset()
                    while not _try_lock(lock):  # noqa: ASYNC110 (the holder is another process)
                        await asyncio.sleep(_POLL_LOCK_S)
                yield frozenset(range(partitions))
                await asyncio.Event().wait()
        except sqlite3.Error as error:
            raise as_log_error(lock_path, error) from error

    async def prune_gates(self, partition: int, before: int) -> None:
        await self._writing.run(partial(prune_file, partition=partition, before=before))

    async def report_progress(self, positions: dict[TopicPartition, int]) -> None:
        """Does nothing, since no tool monitors lag on a file."""

    async def close(self) -> None:
        for reader in list(self._readers):
            await reader.close()
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        await self._reading.close()
        await self._writing.close()

    async def _read(self, work: Callable[[LogFile], _T], if_missing: _T) -> _T:
        try:
            return await self._reading.run(work)
        except MissingLogError:
            if self._create:
                return if_missing
            raise

    async def _write(self, work: Callable[[LogFile], _T]) -> _T:
        result = await self._writing.run(work, self._create)
        self._announce_change()
        return result

    def _announce_change(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _watch(self) -> None:
        """Polls for other processes' commits on behalf of all readers. SQLite can't notify us."""
        seen = None
        while self._readers:
            version = None
            with suppress(LogError):  # The readers get the same error, and report it.
                version = await self._reading.run(LogFile.version)
            if version is None or version != seen:
                seen = version
                self._announce_change()
            await asyncio.sleep(_POLL_CHANGES_S)

    async def _fetches(self, source: TopicPartition, offset: int) -> AsyncGenerator[Fetched, None]:
        while True:
            changed = self._changed
            fetched = await self._reading.run(partial(LogFile.fetch, source=source, offset=offset))
            if fetched.end > offset:
                offset = fetched.end
                yield fetched
            else:
                await changed.wait()


class _EmbeddedWriter:
    def __init__(self, log: EmbeddedLog, name: str, epoch: int) -> None:
        self._log = log
        self._name = name
        self._epoch = epoch
        self._unusable = False

    async def commit(
        self, records: Sequence[Outgoing], *, clock_ms: tuple[int, int] | None = None
    ) -> list[int]:
        if self._unusable:
            raise LogError(f"the writer {self._name} has failed or is closed")
        self._unusable = True  # until this commit is known to have succeeded
        clock = ClockCheck(clock_ms)
        offsets = await self._log._write(
            lambda file: file.commit(self._name, self._epoch, records, clock)
        )
        self._unusable = False
        return offsets

    async def close(self) -> None:
        self._unusable = True


def _try_lock(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if result_code(error) != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True

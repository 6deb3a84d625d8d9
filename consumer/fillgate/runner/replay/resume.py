"""Starts an engine from the newest snapshot that the audit bears out."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import structlog

from fillgate.audit.reader import DamagedRecordError, first_entry
from fillgate.errors import TruncatedError
from fillgate.log.port import Log
from fillgate.runner.driver import Driver, on_engine_thread
from fillgate.runner.state.snapshots import Position, Snapshot, SnapshotFile, SnapshotFolder
from fillgate.runner.state.store import Store
from fillgate_schemas.audit import AuditHeader

logger = structlog.get_logger()


class Candidate(NamedTuple):
    file: SnapshotFile
    is_from_gate: bool
    """A gate's snapshot has its digest in the audit. A reader's own need only be of this log."""


class Resumed(NamedTuple):
    driver: Driver
    position: Position
    source: Candidate | None
    """None if it starts from offset zero."""


def candidates(folder: SnapshotFolder | None, *, is_from_gate: bool) -> list[Candidate]:
    """Newest first."""
    files = folder.newest_first() if folder else []
    return [Candidate(file, is_from_gate) for file in files]


async def resume(
    log: Log,
    partition: int,
    partitions: int,
    store: Store,
    choices: Iterable[Candidate],
    *,
    owns_log: bool = False,
) -> Resumed:
    """Takes the first choice that is sound. It deletes any unsound ones that are its own."""
    for choice in choices:
        path = choice.file.path
        try:
            loaded = await on_engine_thread(choice.file.load)
            if loaded and await _is_borne_out(log, partition, *loaded, choice.is_from_gate):
                snapshot = loaded[0]
                await on_engine_thread(partial(store.start_from, snapshot, path.parent))
                start = partial(Driver, partition, partitions, store, snapshot.state)
                return Resumed(await on_engine_thread(start), snapshot.position, choice)
            cause = "it is not of this log" if loaded else "it is damaged, or of another release"
            is_lost = True
        except OSError as error:
            cause, is_lost = str(error), isinstance(error, FileNotFoundError)
        logger.warning("passing over a snapshot", path=str(path), cause=cause)
        if is_lost and (owns_log or not choice.is_from_gate):
            with suppress(OSError):
                path.unlink()
    return Resumed(Driver(partition, partitions, store), Position(), None)


async def _is_borne_out(
    log: Log, partition: int, snapshot: Snapshot, digest: str, is_from_gate: bool
) -> bool:
    offset = max(0, snapshot.position.audit)
    with suppress(TruncatedError, DamagedRecordError):
        if is_from_gate:
            entry = await first_entry(log, partition, offset)
            return entry is not None and entry.parse(AuditHeader).step.snapshot == digest
        entry = await first_entry(log, partition, max(0, offset - 1), offset)
        return entry is not None and entry.hash == snapshot.state.chain.prev
    return False

"""One partition's snapshots, in a folder that instances may share and anyone may delete.

Nothing in the gate's folder is trusted: a snapshot lists every page's digest, and the audit holds
the snapshot's digest. Damage costs only a longer replay.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from fillgate.runner.state.packs import Place, pack_path
from fillgate_core.engine import EngineState
from fillgate_core.engine.chain import digest
from fillgate_core.pages import PageKey
from fillgate_schemas.times import DAY

SNAPSHOT_FORMAT = 5
"""Raise it whenever the engine's state or pages change in shape or meaning."""
DAYS_KEPT = 8
"""The first snapshot of each of the latest days is kept, for `replay --from` and `explain --at`."""
_NEWEST_KEPT = 2
_NAME = re.compile(r"(\d+)-(\d+)-[0-9a-f]{16}\.snapshot", re.ASCII)


class Position(msgspec.Struct, frozen=True):
    """The offsets at which the records that come after a snapshot begin."""

    audit: int = 0
    gates: int = 0


class _Header(msgspec.Struct):
    format: int
    packs: dict[int, int]
    """The length of each, oldest first."""


class Snapshot(_Header):
    position: Position
    state: EngineState
    places: dict[PageKey, Place]


class Draft(NamedTuple):
    """A snapshot whose packs are written, to be saved once the audit holds its digest."""

    seq: int
    at: int
    content: bytes

    @property
    def name(self) -> str:
        """The digest in it shows damage to a snapshot that the audit does not vouch for."""
        return f"{self.seq}-{self.at}-{digest(self.content)[:16]}.snapshot"


class SnapshotFile(NamedTuple):
    seq: int
    """That of the first audit record after it."""
    at: int
    path: Path

    def load(self) -> tuple[Snapshot, str] | None:
        """With its digest. None if it is damaged or of another release. Raises `OSError`."""
        content = self.path.read_bytes()
        if self.path.name == Draft(self.seq, self.at, content).name:
            with suppress(ValueError, TypeError, msgspec.DecodeError):
                if msgspec.msgpack.decode(content, type=_Header).format == SNAPSHOT_FORMAT:
                    return msgspec.msgpack.decode(content, type=Snapshot), digest(content)
        return None


class SnapshotFolder:
    def __init__(self, root: Path, partition: int) -> None:
        self.path = root / str(partition)
        self._packs: dict[SnapshotFile, list[Path]] = {}

    def create(self) -> None:
        """Only its owner's group may read it, since it holds every agent's trades."""
        self.path.mkdir(parents=True, exist_ok=True, mode=0o750)

    def newest_first(self) -> list[SnapshotFile]:
        names = ((_NAME.fullmatch(path.name), path) for path in self.path.glob("*.snapshot"))
        found = [SnapshotFile(int(name[1]), int(name[2]), path) for name, path in names if name]
        return sorted(found, reverse=True)

    def save(self, draft: Draft) -> None:
        """Deletes the files that are no longer needed. Raises `OSError`."""
        file = SnapshotFile(draft.seq, draft.at, self.path / draft.name)
        self._packs[file] = self._packs_in(draft.content)
        partial = file.path.with_suffix(".partial")
        partial.write_bytes(draft.content)
        for path in (*self._packs[file][-1:], partial):  # so that other machines see them whole
            with path.open("rb") as written:
                os.fsync(written.fileno())
        partial.replace(file.path)
        self._prune(file)

    def _prune(self, saved: SnapshotFile) -> None:
        files = self.newest_first()
        if files[:1] != [saved]:
            return  # Another instance has gone further, and the folder is now its to tidy.
        first_of_day = {file.at // DAY: file for file in files}
        kept = {*files[:_NEWEST_KEPT], *list(first_of_day.values())[:DAYS_KEPT]}
        self._packs = {file: self._packs_of(file) for file in kept}
        needed = {path for file in kept for path in (file.path, *self._packs[file])}
        for kind in ("snapshot", "partial", "pack"):
            for path in set(self.path.glob(f"[0-9a-f]*.{kind}")) - needed:
                path.unlink(missing_ok=True)

    def _packs_of(self, file: SnapshotFile) -> list[Path]:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return self._packs.get(file) or self._packs_in(file.path.read_bytes())
        return []

    def _packs_in(self, content: bytes) -> list[Path]:
        return [
            pack_path(self.path, n) for n in msgspec.msgpack.decode(content, type=_Header).packs
        ]

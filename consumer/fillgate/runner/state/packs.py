"""Encoded pages in append-only files.

A page that leaves memory goes to a temporary file. A snapshot moves those into a pack, which is
never changed again, so later snapshots and other instances can share it.
"""

import os
import secrets
import struct
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from fillgate.audit.cache_files import CacheError
from fillgate_core.pages import PageKey

FULL_PACK_BYTES = 16 << 20
"""Smaller packs are merged, but no more than about this much for one snapshot."""

Place = bytes
"""A page's pack, offset, size and digest. There is one for every page, so it is kept packed."""

_PLACE = struct.Struct("<QQI16s")
_TEMPORARY = 0
_BUFFER_BYTES = 1 << 18


class DamagedPackError(CacheError):
    """The pack has been deleted, so no later attempt will meet the same damage."""


def pack_path(folder: Path, pack: int) -> Path:
    return folder / f"{pack:016x}.pack"


class Packs:
    def __init__(self) -> None:
        self.places: dict[PageKey, Place] = {}
        self.sizes: dict[int, int] = {}
        """The length of each pack, oldest first."""
        self._files: dict[int, IO[bytes]] = {}
        self._used = Counter[int]()
        self._temporary_bytes = 0

    def open(self, folder: Path, sizes: Mapping[int, int], places: dict[PageKey, Place]) -> None:
        """The files are held open, so their owner may delete them meanwhile."""
        with ExitStack() as stack:
            files = {n: stack.enter_context(pack_path(folder, n).open("rb")) for n in sizes}
            stack.pop_all()
        self._files, self.sizes, self.places = dict(files), dict(sizes), places
        for pack, _, size, _ in map(_PLACE.unpack, places.values()):
            self._used[pack] += size

    def read(self, key: PageKey) -> bytes:
        pack, offset, size, digest = _PLACE.unpack(self.places[key])
        file = self._files[pack]
        try:
            file.flush()
            content = os.pread(file.fileno(), size, offset)
        except OSError as error:
            raise CacheError(f"old evidence can't be read back: {error}") from error
        if sha256(content).digest().startswith(digest):
            return content
        if pack == _TEMPORARY:
            raise CacheError("the temporary file for old evidence is damaged")
        try:
            Path(file.name).unlink(missing_ok=True)
        except OSError as error:
            raise CacheError(f"{file.name} is damaged, and must be deleted") from error
        raise DamagedPackError(f"{file.name} was damaged, and is deleted")

    def write(self, key: PageKey, content: bytes) -> None:
        if key in self.places:
            self.discard(key)
        try:
            if _TEMPORARY not in self._files:
                self._files[_TEMPORARY] = _temporary_file()
            self.places[key] = _append(
                self._files[_TEMPORARY], _TEMPORARY, self._temporary_bytes, content
            )
            self._temporary_bytes += len(content)
            self._used[_TEMPORARY] += len(content)
            if self._temporary_bytes > FULL_PACK_BYTES + 2 * self._used[_TEMPORARY]:
                self._move([_TEMPORARY], _temporary_file(), _TEMPORARY)
        except OSError as error:
            raise CacheError(f"the temporary file for old evidence failed: {error}") from error

    def discard(self, key: PageKey) -> None:
        if place := self.places.pop(key, None):
            pack, _, size, _ = _PLACE.unpack(place)
            self._used[pack] -= size

    def seal(self, folder: Path) -> None:
        """Afterwards every page is in a pack in `folder`. After an `OSError` nothing has moved."""
        if not (sources := self._to_rewrite(folder)):
            return
        pack = 1 + secrets.randbits(62)
        path = pack_path(folder, pack)
        try:
            self._move(sources, path.open("x+b", _BUFFER_BYTES), pack)
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def close(self) -> None:
        while self._files:
            with suppress(OSError):  # Nothing that a full disk has kept back is needed now.
                self._files.popitem()[1].close()

    def _to_rewrite(self, folder: Path) -> list[int]:
        """A pack is merged only with as much again that is newer, so a page is seldom copied."""
        used, room = self._used, FULL_PACK_BYTES
        chosen = [n for n in self._files if n == _TEMPORARY or not pack_path(folder, n).exists()]
        newer = sum(used[pack] for pack in chosen)
        for pack, size in reversed(self.sizes.items()):
            is_sparse = 2 * used[pack] < size
            is_small = size < FULL_PACK_BYTES and used[pack] <= newer
            if pack not in chosen and (is_sparse or is_small) and room > 0:
                chosen.append(pack)
                newer, room = newer + used[pack], room - used[pack]
        return chosen

    def _move(self, sources: list[int], file: IO[bytes], pack: int) -> None:
        keys = defaultdict(list)
        for key, place in self.places.items():
            keys[_PLACE.unpack(place)[0]].append(key)
        moved, size = {}, 0
        with ExitStack() as stack:
            stack.enter_context(file)
            for key in (key for source in sources for key in keys[source]):
                moved[key] = _append(file, pack, size, content := self.read(key))
                size += len(content)
            file.flush()
            stack.pop_all()
        for source in sources:
            self._files.pop(source).close()
            self.sizes.pop(source, None)
            del self._used[source]
        self.places |= moved
        self._files[pack], self._used[pack] = file, size
        if pack != _TEMPORARY:
            self.sizes[pack] = size
        self._temporary_bytes = self._used[_TEMPORARY]


def _temporary_file() -> IO[bytes]:
    return TemporaryFile(buffering=_BUFFER_BYTES)


def _append(file: IO[bytes], pack: int, offset: int, content: bytes) -> Place:
    file.write(content)
    return _PLACE.pack(pack, offset, len(content), sha256(content).digest())

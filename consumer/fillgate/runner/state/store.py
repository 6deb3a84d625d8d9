"""An engine's pages: those in use as objects, and the rest in files.

So memory depends on open positions and recent days, not on the length of history.
"""

from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any

import msgspec

from fillgate.runner.state.packs import Packs
from fillgate.runner.state.snapshots import (
    SNAPSHOT_FORMAT,
    Draft,
    Position,
    Snapshot,
    SnapshotFolder,
)
from fillgate_core.engine import EngineState
from fillgate_core.engine.state import StoredPage
from fillgate_core.pages import Page, PageKey

RESIDENT_ENTRIES = 25_000
"""More than a step reads, so that a page is still in memory when it is folded."""

_NOT_BY_DAY = ("ledger", "prepared", "lapsed", "segment")
_PAGE_DECODER = msgspec.msgpack.Decoder(StoredPage)
_encode = msgspec.msgpack.Encoder().encode


class Store(MutableMapping[PageKey, Page]):
    def __init__(
        self, folder: SnapshotFolder | None = None, resident_entries: int = RESIDENT_ENTRIES
    ) -> None:
        """With no `folder` it saves no snapshots."""
        self.folder, self._packs, self._budget = folder, Packs(), resident_entries
        # The day being written is never evicted, or each step would write it out and read it in.
        self._current: dict[tuple[str, str], tuple[int, Page]] = {}
        self._older: OrderedDict[PageKey, tuple[Page, int]] = OrderedDict()
        self._older_weight = 0
        self._unwritten: dict[PageKey, None] = {}

    def get(self, key: PageKey, default: Any = None) -> Any:
        current = self._current.get(key[:2])
        if current is not None and current[0] == key[2]:
            return current[1]
        if key in self._older:
            self._older.move_to_end(key)
            return self._older[key][0]
        if key not in self._packs.places:
            return default
        self._cache(key, page := _PAGE_DECODER.decode(self._packs.read(key)))
        return page

    def __getitem__(self, key: PageKey) -> Page:
        page: Page | None = self.get(key)
        if page is None:
            raise KeyError(key)
        return page

    def __setitem__(self, key: PageKey, page: Page) -> None:
        self._unwritten[key] = None
        kind, owner, number = key
        current = self._current.get((kind, owner))
        if kind in _NOT_BY_DAY or (current is not None and number < current[0]):
            self._cache(key, page)
            return
        self._uncache(key)
        self._current[kind, owner] = (number, page)
        if current is not None and number > current[0]:
            self._cache((kind, owner, current[0]), current[1])

    def __delitem__(self, key: PageKey) -> None:
        if self._current.get(key[:2], (None,))[0] == key[2]:
            del self._current[key[:2]]
        self._uncache(key)
        self._unwritten.pop(key, None)
        self._packs.discard(key)

    def __iter__(self) -> Iterator[PageKey]:
        return iter(self._packs.places.keys() | self._unwritten)

    def __len__(self) -> int:
        return len(self._packs.places.keys() | self._unwritten)

    def start_from(self, snapshot: Snapshot, folder: Path) -> None:
        """For a new store. Pages are read as they are needed. `OSError` if a pack is gone."""
        self._packs.open(folder, snapshot.packs, snapshot.places)

    def draft_snapshot(self, state: EngineState, position: Position) -> Draft:
        """Raises `OSError` if the folder can't be written. The store is still good then."""
        assert self.folder is not None
        self.folder.create()
        for key in list(self._unwritten):
            self._write(key, self[key])
        packs = self._packs
        packs.seal(self.folder.path)
        content = _encode(Snapshot(SNAPSHOT_FORMAT, packs.sizes, position, state, packs.places))
        return Draft(state.chain.seq, state.chain.at, content)

    def save_snapshot(self, draft: Draft) -> None:
        assert self.folder is not None
        self.folder.save(draft)

    def close(self) -> None:
        self._packs.close()

    def _cache(self, key: PageKey, page: Page) -> None:
        self._uncache(key)
        weight = page.weight()
        self._older[key] = (page, weight)
        self._older_weight += weight
        while self._older_weight > self._budget and len(self._older) > 1:
            oldest, (evicted, weight) = self._older.popitem(last=False)
            self._older_weight -= weight
            if oldest in self._unwritten:
                self._write(oldest, evicted)

    def _uncache(self, key: PageKey) -> None:
        if key in self._older:
            self._older_weight -= self._older.pop(key)[1]

    def _write(self, key: PageKey, page: Page) -> None:
        self._packs.write(key, _encode(page))
        del self._unwritten[key]

"""The store gives back what a dict would, through evictions, snapshots and deletions."""

import shutil
from contextlib import closing
from decimal import Decimal
from random import Random

import pytest

from fillgate.runner.state import packs
from fillgate.runner.state.snapshots import DAYS_KEPT, Position, SnapshotFolder
from fillgate.runner.state.store import Store
from fillgate_core.engine import EngineState
from fillgate_core.market.marks import MarkPage
from fillgate_schemas.times import DAY, HOUR


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "FULL_PACK_BYTES", 2000)
    monkeypatch.setattr("os.fsync", lambda _: None)
    return SnapshotFolder(tmp_path, 0)


def page(number):
    return MarkPage([number] * 9, [Decimal(number)] * 9)


def save(store, seq, at=0):
    state = EngineState()
    state.chain.seq, state.chain.at = seq, at
    store.save_snapshot(store.draft_snapshot(state, Position()))


def pages_in(file):
    with closing(Store()) as store:
        store.start_from(file.load()[0], file.path.parent)
        return dict(store)


@pytest.mark.parametrize("seed", range(3))
def test_every_kept_snapshot_is_whole_and_the_folder_stays_small(folder, seed):
    random, expected, saved = Random(seed), {}, {}
    with closing(Store(folder, resident_entries=10)) as store:
        for seq in range(300):
            for _ in range(random.randrange(12)):
                key = ("marks", random.choice("XYZ"), random.randrange(40))
                if key in expected and random.random() < 0.2:
                    del store[key], expected[key]
                else:
                    store[key] = expected[key] = page(random.randrange(10**6))
            save(store, seq, at=seq * HOUR)
            saved[seq] = dict(expected)
        assert dict(store) == expected
    files = folder.newest_first()
    assert [file.seq for file in files] == [299, 298, *range(288, 288 - 24 * DAYS_KEPT, -24)]
    assert all(pages_in(file) == saved[file.seq] for file in files)
    assert len(files[0].load()[0].packs) < 15
    size = sum(files[0].load()[0].packs.values())
    assert sum(path.stat().st_size for path in folder.path.glob("*.pack")) < len(files) * 2 * size


def test_a_snapshot_writes_only_what_has_changed(folder):
    with closing(Store(folder)) as store:
        store.update({("marks", "X", n): page(n) for n in range(100)})
        save(store, 1)
        store["marks", "X", 100] = page(100)
        save(store, 2)
    old, new = folder.newest_first()[0].load()[0].packs.values()
    assert new < old / 50


def test_the_temporary_file_does_not_grow_with_rewrites(folder):
    with closing(Store(resident_entries=1)) as store:
        for number in range(2000):
            store["segment", "a", number % 3] = page(number)
        assert store._packs._temporary_bytes < 2 * packs.FULL_PACK_BYTES
        assert store["segment", "a", 0] == page(1998)


def test_the_folder_may_be_deleted_under_a_running_store(folder):
    with closing(Store(folder, resident_entries=1)) as store:
        store.update(expected := {("marks", "X", n): page(n) for n in range(100)})
        save(store, 1)
        shutil.rmtree(folder.path)
        save(store, 2)
    assert pages_in(folder.newest_first()[0]) == expected


def test_an_owner_that_wakes_from_a_pause_deletes_nothing_of_its_successor(folder):
    with closing(Store(folder)) as old, closing(Store(folder)) as new:
        old["marks", "X", 0], new["marks", "X", 0] = page(1), page(2)
        draft = old.draft_snapshot(EngineState(), Position())
        new.draft_snapshot(EngineState(), Position())
        save(new, 5, DAY)
        with pytest.raises(FileNotFoundError):
            old.save_snapshot(draft)
    assert pages_in(folder.newest_first()[0]) == {("marks", "X", 0): page(2)}


def test_other_files_in_the_folder_are_left(folder):
    folder.path.mkdir()
    (folder.path / "notes.txt").write_text("mine")
    with closing(Store(folder)) as store:
        save(store, 1)
    assert (folder.path / "notes.txt").exists()

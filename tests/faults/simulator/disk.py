"""The real store, with crashes while it saves a snapshot, and ways to corrupt its files."""

import shutil

import msgspec

from fillgate.runner.state.snapshots import Draft, Snapshot
from fillgate.runner.state.store import Store


class CrashingStore(Store):
    def __init__(self, folder, resident_entries, simulation):
        super().__init__(folder, resident_entries)
        self._simulation = simulation

    def draft_snapshot(self, state, position):
        draft = super().draft_snapshot(state, position)
        self._simulation.maybe_crash("crash after a snapshot's draft")
        return draft

    def save_snapshot(self, draft):
        self._simulation.maybe_crash("crash after a snapshot's hash is audited")
        super().save_snapshot(draft)
        self._simulation.maybe_crash("crash after a snapshot's save")

    def start_from(self, snapshot, folder):
        super().start_from(snapshot, folder)
        self._simulation.seen["recovery from a snapshot"] += 1


def corrupt(folder, rng):
    """Damages the files, which another owner may have open, and says how."""
    how = rng.choice(["deleted", "overwritten", "pages lost", "pages damaged", *["altered"] * 2])
    if how == "deleted":
        shutil.rmtree(folder.path)
    for file in folder.newest_first()[:1]:
        if how == "overwritten":
            file.path.write_bytes(b"not a snapshot" * 100)
        elif how == "altered" and file.load():
            _remove_blocks(file.path)
    for path in folder.path.glob("*.pack"):
        if how == "pages lost":
            path.unlink()
        elif how == "pages damaged":
            path.write_bytes(bytes(path.stat().st_size))
    return f"snapshot {how}"


def _remove_blocks(path):
    """Leaves a snapshot that can be read, but has lost everything that blocked a gate."""
    snapshot = msgspec.msgpack.decode(path.read_bytes(), type=Snapshot)
    state = snapshot.state
    state.halts, state.faults, state.faulted, state.sources = {}, {}, {}, {}
    for agent in state.agents.values():
        agent.failed, agent.waiting, agent.latch = [], [], None
    draft = Draft(state.chain.seq, state.chain.at, msgspec.msgpack.encode(snapshot))
    path.rename(path.with_name(draft.name)).write_bytes(draft.content)

"""The runner on a copy of `v1-rich`, under a clock that the scenes move."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from hashlib import sha256
from unittest.mock import patch

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fillgate.log import logfile, open_log
from fillgate.log.port import TopicPartition
from fillgate.runner.live.partition_runner import Environment, take_partition
from fillgate.runner.state.snapshots import SnapshotFolder
from fillgate.runner.state.store import Store
from fillgate_core.claims.signatures import seal
from fillgate_schemas.records import Outgoing
from fillgate_schemas.times import MILLISECOND, SECOND, parse_moment
from fillgate_schemas.topics import Topic
from tests.support.releases import Stored

PARTITIONS = 3
_GATE_KEY = Ed25519PrivateKey.from_private_bytes(sha256(b"gate").digest())


class Stage:
    def __init__(self, log, policy):
        self.now = parse_moment("2026-06-03T18:00:00Z").ns
        self.policy = policy
        """Edit it, and it is published before the next step."""
        self.audit, self.runners, self.ends = [], [], {}
        self._log, self._published, self._outbox = log, json.dumps(policy), []

    def send(self, topic, document, partition=0):
        """Returns the record's place."""
        self._outbox.append(Outgoing(topic, partition, None, json.dumps(document).encode()))
        self.ends[topic, partition] += 1
        return {"topic": topic, "partition": partition, "offset": self.ends[topic, partition] - 1}

    def command(self, kind, **fields):
        self.send(Topic.CONTROL, {"type": kind, "by": "ops", "why": "to show it", **fields})

    def last(self, agent, *kinds):
        return next(r for r in self.audit[::-1] if r["type"] in kinds and r["agent"] == agent)

    async def play(self, *scenes):
        """Plays generators side by side. Each `yield` waits a second, or as long as it says."""
        running = [scene(self) for scene in scenes]
        while waits := {s: wait for s in running if (wait := next(s, False)) is not False}:
            running = list(waits)
            await self._pass(max(wait or SECOND for wait in waits.values()))

    async def _pass(self, duration):
        if json.dumps(self.policy) != self._published:
            self._published = json.dumps(self.policy)
            self.command("policy", policy=self.policy)
        await self._log.append(self._outbox)
        self._outbox, self.now = [], self.now + duration
        for runner in self.runners:
            await self._step(runner)
            while runner.input_reader.drained_at != self.now or runner.engine.has_work:
                await self._step(runner)

    async def _step(self, runner):
        await asyncio.sleep(0.05)  # for the fetches, so that a scene's records share a step
        written = (await runner.take_step()).written
        self.audit += [json.loads(each.value) for each in written if each.topic is Topic.AUDIT]


@asynccontextmanager
async def staged(scratch, target):
    """Afterwards `target` has a compact copy of the log, and the public key."""
    stored = Stored("v1-rich", scratch)
    [*_, last_policy] = stored.records("audit", "policy")
    async with AsyncExitStack() as stack:
        log = await stack.enter_async_context(open_log(str(stored.path)))
        stage = Stage(log, last_policy["policy"])
        sources = {TopicPartition.for_engine(t, n) for t in Topic for n in range(PARTITIONS)}
        stage.ends = await log.ends(list(sources))
        stack.enter_context(patch.object(logfile, "_now_ms", lambda: stage.now // MILLISECOND))
        env = Environment(
            log, PARTITIONS, lambda: stage.now, partial(seal, _GATE_KEY), snapshot_records=5000
        )
        for number in range(PARTITIONS):
            store = stack.enter_context(closing(Store(SnapshotFolder(scratch, number))))
            stage.runners.append(
                await stack.enter_async_context(take_partition(env, number, store))
            )
        yield stage
        for runner in stage.runners:
            await runner.finish()
    target.mkdir()
    with closing(sqlite3.connect(stored.path)) as database:
        database.execute("VACUUM INTO ?", (str(target / "log.db"),))
    shutil.copy(stored.directory / "gate.pub", target)

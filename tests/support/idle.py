"""A real gate on an embedded log, with one live feed and a clock that moves only when told to."""

import asyncio
import json
from contextlib import AsyncExitStack, closing
from unittest.mock import patch

from fillgate.log import logfile, open_log
from fillgate.runner.live.partition_runner import Environment, take_partition
from fillgate.runner.state.store import Store
from fillgate_schemas.records import Outgoing
from fillgate_schemas.times import MILLISECOND, SECOND, format_time, parse_moment
from fillgate_schemas.topics import Topic

POLL = 10 * SECOND
"""A feed's default interval."""


class IdleGate:
    def __init__(self, path, agents, sealer=None):
        self._path, self._agents, self._sealer = path, agents, sealer
        self.now = parse_moment("2026-06-06").ns

    async def __aenter__(self):
        self._stack = stack = AsyncExitStack()
        stack.enter_context(patch.object(logfile, "_now_ms", lambda: self.now // MILLISECOND))
        self._log = await stack.enter_async_context(open_log(str(self._path), create=True))
        trade = {"type": "close", "pnl": 1, "source": "feed"}
        await self._send(*(trade | {"agent": f"agent-{n}"} for n in range(self._agents)))
        env = Environment(self._log, 1, lambda: self.now, self._sealer)
        store = stack.enter_context(closing(Store()))
        self._runner = await stack.enter_async_context(take_partition(env, 0, store))
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def idle_for(self, duration, tick_s=1):
        for _ in range(duration // (tick_s * SECOND)):
            if self.now % POLL == 0:
                await self._send({"type": "watermark", "source": "feed"})
            await self._runner.take_step()
            while self._runner.input_reader.drained_at != self.now:
                await asyncio.sleep(0.0002)
                await self._runner.take_step()
            self.now += tick_s * SECOND

    async def _send(self, *documents):
        values = (json.dumps(each | {"ts": format_time(self.now)}).encode() for each in documents)
        await self._log.append(Outgoing(Topic.FILLS, 0, None, value) for value in values)

"""The order in which a backlog is read."""

import asyncio
import time

from fillgate.log import open_log
from fillgate.runner.live import input_reader
from fillgate_schemas.records import Outgoing
from fillgate_schemas.topics import INPUTS, Topic


async def steps_over(path, prices, fills):
    """How many prices and fills each step reads."""
    steps = []
    async with open_log(str(path / "log.db"), create=True) as log:
        for topic, count in ((Topic.FILLS, fills), (Topic.PRICES, prices)):
            await log.append([Outgoing(topic, 0, None, b"{}")] * count)
        reader = input_reader.InputReader(log, 0, time.time_ns)
        await reader.open(dict.fromkeys(INPUTS, 0))
        while not reader.is_idle:
            inputs = await reader.read(None)
            steps.append((len(inputs[Topic.PRICES]), len(inputs.get(Topic.FILLS, ()))))
            await asyncio.sleep(0.001)
        await reader.close()
    return steps


async def test_fills_wait_for_a_backlog_of_prices_so_that_those_are_not_late(tmp_path, monkeypatch):
    monkeypatch.setattr(input_reader, "STEP_RECORDS", 10)
    prices, fills = zip(*await steps_over(tmp_path, prices=45, fills=25), strict=True)
    first_with_fills = next(step for step, count in enumerate(fills) if count)
    assert sum(prices[first_with_fills + 1 :]) < 10
    assert (sum(prices), sum(fills)) == (45, 25)

"""Loss limits, size and shadow."""

import re
from random import Random

from fillgate_schemas.times import DAY, HOUR, MINUTE, SECOND
from tests.compatibility.make_v2_rich.agent import Agent
from tests.compatibility.make_v2_rich.returns import DAYS, trade


def release(agent):
    for hold in re.findall(r"(\S+) is released", agent.gate["details"]["LIMIT"]):
        agent.stage.command("release", id=hold)


def dip(stage):
    """A dip between two steps is found. A corrected mark undoes it, and a release forgives it."""
    agent = Agent(stage, "dips", max_total_loss=50, min_trades=0)
    agent.buy(10, 100)
    low = agent.ts + 2 * MINUTE
    for ts, price in ((low - MINUTE, 99), (low, 94), (low + MINUTE, 99), (None, 101)):
        agent.mark(price, ts)
    yield from agent.reconcile()
    for price, reasons in ((94, ["LIMIT"]), (96, []), (93, ["LIMIT"])):
        agent.mark(price, low)
        yield
        agent.expect(*reasons)
    release(agent)
    yield
    agent.expect()
    agent.send("close", pnl=-70, ts=stage.now + 4 * SECOND)
    yield
    agent.expect("LIMIT")


def trailing(stage):
    stops = Agent(stage, "trail-stops", 4, max_trailing_loss=100, trailing_stops_at=0)
    rises = Agent(stage, "trail-rises", 4, max_trailing_loss=100, day_base="equity")
    for agent in (stops, rises):
        for pnl in (150, 100, -120):
            agent.send("close", pnl=pnl, ts=agent.ts + DAY)
        agent.claim({"trades": 3})
    yield
    stops.expect()
    rises.expect("LIMIT")
    release(rises)
    yield
    rises.expect("LIMIT")


def ladder(stage):
    rungs = [["0.05", "0.5"], ["0.075", 0]]
    agent = Agent(stage, "on-a-ladder", 2, ladder=rungs, max_capital=20_000)
    agent.transfer(1000)
    agent.send("close", pnl=100)
    yield from agent.reconcile()
    for pnl, size in ((-60, "0.5"), (-30, "0"), (60, "1")):
        agent.send("close", pnl=pnl, ts=stage.now)
        yield
        assert agent.gate["size"] == size
    agent.buy(1, 10, ts=stage.now)
    yield
    agent.expect("LIMIT")


def volatility(stage):
    table = {"target_volatility": "0.05", "volatility_days": 20, "min_trades": 0}
    agent = Agent(stage, "volatile", DAYS, **table)
    agent.mark(trade(agent, Random(2)))
    yield from agent.reconcile("volatility")
    assert agent.gate["size"] not in ("0", "1")


def shadow(stage):
    agent = Agent(stage, "in-shadow", shadow=True)
    agent.claim({"trades": 5})
    yield
    assert agent.gate["shadow"]
    stage.command("halt", id="shadowed", agent=agent.name)
    yield
    assert agent.gate["enforced"] == ["HALTED"]


def daily(stage):
    """The hold ends with the policy's day, and an unknown figure blocks while it is unknown."""
    agent = Agent(stage, "bad-day", max_daily_loss=100, day_start="22:00", timezone="Europe/London")
    agent.send("close", pnl=500)
    agent.send("close", pnl=-101, ts=stage.now - HOUR)
    agent.send("close", pnl=50)
    yield from agent.reconcile()
    agent.expect("LIMIT")
    yield 4 * HOUR
    agent.expect()
    agent.buy(1, 10, ts=stage.now)
    agent.mark(10)
    yield
    agent.expect()
    yield 5 * MINUTE
    agent.expect("LIMIT")


SCENES = (dip, trailing, ladder, volatility, shadow)
SLOW_SCENES = (daily,)
"""These let hours pass, so they are played alone."""

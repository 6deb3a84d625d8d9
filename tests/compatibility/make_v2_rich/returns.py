"""Six weeks of one account under each calendar, with transfers, closes and marks."""

from functools import partial
from random import Random

from fillgate_schemas.times import DAY, HOUR, format_time
from tests.compatibility.make_v2_rich.agent import BOOKS, RETURNS, Agent, bar

DAYS = 42
CALENDARS = {
    "utc": {"max_valuation_age": 200_000},
    "weekdays": {"periods_per_year": 252, "market_hours": True, "timezone": "America/New_York"},
    "futures": {"periods_per_year": 252, "day_start": "17:00", "timezone": "America/Chicago"},
    "tokyo": {"day_start": "09:00", "timezone": "Asia/Tokyo", "cost_basis": "average"},
}


def trade(agent, random):
    """Returns the price at the end."""
    price, first = 100, agent.ts
    agent.transfer(10_000)
    for day in range(first, first + DAYS * DAY, DAY):
        price += random.randrange(-6, 7)
        agent.fill(
            random.choice(["buy", "sell"]), random.randrange(1, 20), price, ts=day + 15 * HOUR
        )
        if random.random() < 0.2:
            agent.mark(price + 1, agent.ts)
            agent.transfer(random.choice([-700, 1500]), ts=agent.ts + random.choice([0, HOUR]))
        if random.random() < 0.9:
            bar(agent.stage, agent.name, price, day)
    return price


def calendar(name, stage):
    agent = Agent(stage, f"returns-{name}", DAYS, min_trades=0, **CALENDARS[name])
    agent.mark(price := trade(agent, Random(1)))
    yield from agent.reconcile(*BOOKS, *RETURNS)
    agent.expect()
    agent.ask(*RETURNS, since=stage.now - 20 * DAY, as_of=stage.now - 5 * DAY)
    yield
    bar(stage, agent.name, price + 20, stage.now - 12 * DAY)
    yield
    agent.table["since"] = format_time(stage.now - 30 * DAY)
    yield from agent.reconcile(*RETURNS)
    agent.expect()


def ruin(stage):
    agent = Agent(stage, "loses-it-all", 5)
    agent.send("close", pnl=-5)
    agent.transfer(105, ts=agent.ts + DAY)
    agent.send("close", pnl=-150, ts=agent.ts + DAY)
    agent.transfer(200, ts=agent.ts + DAY)
    yield from agent.reconcile(*RETURNS)


SCENES = (*(partial(calendar, name) for name in CALENDARS), ruin)

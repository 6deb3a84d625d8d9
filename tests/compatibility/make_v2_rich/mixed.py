"""Seeded runs of every kind of record, for the combinations that no other scene thought of."""

from functools import partial
from random import Random

from fillgate_schemas.times import HOUR
from tests.compatibility.make_v2_rich.agent import BOOKS, RETURNS, Agent, mark

PAIR, SWAP, SHARE = SYMBOLS = "MIX/USD", "MIX/USD:USD", "MIXCO"
TABLES = (
    {"currency": "USD"},
    {"cost_basis": "average", "trade": "closing_fill", "money_tolerance": "0.5"},
    {"fees": "gross", "currency": "USD", "rates": {"MIX": 10}, "max_trailing_loss": 15},
    {"ladder": [["0.01", "0.5"]], "max_drawdown": 20},
)


def record(agent, random):
    """Returns its place if an operator might waive it."""
    symbol, price, qty = random.choice(SYMBOLS), random.randrange(8, 13), random.randrange(1, 4)
    currency, agent.ts = random.choice(["USD", "MIX"]), agent.ts + random.randrange(3) * HOUR
    match random.choice("fffffttbbpsx"):
        case "f":
            fee = {"fee": "0.01", "fee_currency": currency if symbol == PAIR else "USD"}
            agent.fill(random.choice(["buy", "sell"]), qty, price, symbol, **fee)
        case "t":
            agent.transfer(random.choice([-qty, qty, 100]), currency)
        case "b":
            valued = {s: price for s in SYMBOLS if currency == "USD" and random.random() < 0.4}
            return agent.balance(random.randrange(200), currency, valued_at=valued)
        case "p":
            known = random.choice([{}, {"price": price}, {"price": price, "at_least": True}])
            return agent.on_symbol("position", symbol, qty=random.choice([0, qty]), **known)
        case "s":
            agent.on_symbol("settlement", symbol, price=price, fee=random.choice([0, 1]))
        case "x":
            agent.send("cash", amount=-1, currency=currency, symbol=symbol)
    return None


def prices(stage):
    random = Random(0)
    for hours in range(100, -1, -4):
        for symbol in SYMBOLS:
            mark(stage, symbol, random.randrange(8, 13), stage.now - hours * HOUR)
    yield


def mixed(seed, stage):
    random = Random(seed)
    agent = Agent(stage, f"mixed-{seed}", 3, min_trades=0, **TABLES[seed % len(TABLES)])
    places = [record(agent, random) for _ in range(20)]
    yield
    agent.ask(*BOOKS, *RETURNS)
    yield
    for place in filter(None, places):
        stage.command("waive", **place)
    yield


SCENES = (prices, *(partial(mixed, seed) for seed in range(16)))

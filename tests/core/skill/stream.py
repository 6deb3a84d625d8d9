"""Sends decisions and bars to a rig."""

from fillgate_schemas.times import MINUTE, SECOND
from tests.support.markets import HOURS, bar

YEAR = 365 * 86400


def go_to(rig, at):
    return rig.step((at - rig.now) // SECOND)


def decide(rig, symbol, action, **fields):
    return rig.send(
        "claims", {"type": "decision", "agent": "a", "symbol": symbol, "action": action, **fields}
    )


def publish(rig, *bars):
    rig.send("prices", *(b.model_dump(mode="json") for b in bars))


def diverging(day):
    return [bar(s, day, 100, close) for s, close in (("UP", 103), ("DOWN", 97), ("SPY", 100))]


def trade(rig, days, down="SELL"):
    for day in days:
        decide(rig, "UP", "BUY")
        decide(rig, "DOWN", down)
        go_to(rig, HOURS.closes(day) + MINUTE)
        publish(rig, *diverging(day))
        rig.step()

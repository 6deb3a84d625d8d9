"""Work that is spread over several steps. What each thing costs is part of the rules."""

from fillgate_schemas.times import DAY, HOUR, MINUTE, SECOND
from fillgate_schemas.topics import Topic
from tests.compatibility.make_v2_rich.agent import RETURNS, Agent, bar, mark


def waited(agent, since):
    """Whether it has been blocked as catching up, since that many audit records."""
    events = (r for r in agent.stage.audit[since:] if r["type"] == "gate")
    return any(r["agent"] == agent.name and "CATCHING_UP" in r["reasons"] for r in events)


def long_day(stage):
    agent = Agent(stage, "long-day", 0, max_total_loss=10**6, max_mark_age=10**6)
    first = agent.ts + HOUR
    agent.transfer(10_000)
    agent.mark(100, first)
    for n in range(5200):
        agent.fill("sell" if n % 2 else "buy", 1, 100 + n % 7, ts=first + n * SECOND, id=n)
    yield from agent.reconcile("realized_pnl")
    for n in (3000, 100, 2000, 2010, 50, 4000, 700):
        agent.ask("realized_pnl", as_of=first + n * SECOND)
    agent.ask("realized_pnl", "total_return", since=first + 10 * SECOND)
    yield
    for cause in (
        lambda: agent.send("close", pnl=3, ts=first + 20 * SECOND),
        lambda: agent.on_symbol("bust", ref=40),
        lambda: agent.mark(90, first + 30 * SECOND),
    ):
        before = len(stage.audit)
        cause()
        yield
        assert waited(agent, before)
    yield from agent.reconcile("realized_pnl")
    agent.expect()


def long_ago(stage):
    agent = Agent(stage, "two-years-old", 730, min_trades=0, max_valuation_age=10**8)
    agent.transfer(10_000)
    agent.buy(10, 100)
    agent.mark(100, agent.ts)
    agent.mark(130)
    yield from agent.reconcile(*RETURNS)
    agent.ask(*RETURNS, since=stage.now - 400 * DAY)
    yield
    before = len(stage.audit)
    bar(stage, agent.name, 80, agent.ts + 3 * DAY)
    yield
    assert waited(agent, before)


def late_rate(stage):
    agent = Agent(stage, "late-rate", 2, min_trades=0, currency="USD", max_valuation_age=10**6)
    first, pair = agent.ts + HOUR, "LATE/USD"
    mark(stage, pair, 100, first)
    agent.transfer(1, "LATE", ts=first + MINUTE)
    for n in range(1100):
        agent.fill("sell" if n % 2 else "buy", 1, 100, pair)
    yield from agent.reconcile("realized_pnl")
    mark(stage, pair, 90, first + SECOND)
    for _ in range(40):  # more than a step's verdicts
        agent.ask("realized_pnl")
    yield


def old_bar(stage):
    """It takes twelve days."""
    agent, first = Agent(stage, "many-decisions"), stage.now + DAY
    symbols = [f"CALL{n}" for n in range(20)]
    for day in range(12):
        for n, symbol in enumerate(symbols):
            action = "BUY" if (n + day) % 3 else "SELL"
            decision = {"type": "decision", "symbol": symbol, "action": action}
            stage.send(Topic.CLAIMS, decision | {"agent": agent.name})
        yield DAY
        for n, symbol in enumerate([*symbols, "SPY"]):
            bar(stage, symbol, 100 + (n + day * day) % 7, stage.now)
    yield
    before = len(stage.audit)
    bar(stage, symbols[0], 80, first + DAY)
    yield
    assert waited(agent, before)
    before = len(stage.audit)
    bar(stage, symbols[0], 80, first + DAY)
    yield
    assert not waited(agent, before)


SCENES = (long_day, long_ago, late_rate)

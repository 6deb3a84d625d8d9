"""Cash against the venue's balances, in each kind of account."""

from fillgate_schemas.times import HOUR, MINUTE
from tests.compatibility.make_v2_rich.agent import BOOKS, RETURNS, Agent, mark, watermark


def missed_fill(stage):
    """It is out, is mended by the late record, and is out again until a waiver."""
    agent = Agent(stage, "missed-fill", balance_tolerance="0.5")
    agent.buy(1, 10, fee=1)
    agent.balance(1000)
    agent.sell(1, 12)
    agent.balance("1012.4")
    missed = agent.ts + 1
    agent.balance(712)
    yield from agent.reconcile(*RETURNS)
    agent.expect("UNBALANCED")
    agent.send("close", pnl=-300, ts=missed)
    yield from agent.reconcile(*RETURNS)
    agent.expect()
    out = agent.balance(700, ts=missed + HOUR)
    yield
    agent.expect("RESTATED", "UNBALANCED")
    stage.command("waive", **out)
    yield from agent.reconcile(*BOOKS, *RETURNS)
    agent.expect()


def drift(stage):
    """A late fee comes back by itself. Small differences that add up do not."""
    agent = Agent(stage, "drifts", min_trades=0)
    for amount in (100, 99, 100):
        agent.balance(amount)
    yield from agent.reconcile("unexplained")
    agent.expect()
    for amount in ("99.992", "99.984", "99.976"):
        agent.balance(amount)
    yield
    agent.expect("RESTATED", "UNBALANCED")


def margin(stage):
    wallet, equity = Agent(stage, "hedged-wallet"), Agent(stage, "margin-equity")
    swap, inverse = "SWP/USDT:USDT", {"symbol": "INV/USD:INV", "inverse": True, "multiplier": 100}
    wallet.balance(5000, "USDT")
    wallet.buy(2, 100, swap, account="long", fee="0.1")
    wallet.sell(1, 100, swap, account="short")
    wallet.money("cash", "-0.4", "USDT", symbol=swap)
    wallet.balance("4999.5", "USDT", valued_at={swap: 100})
    wallet.sell(2, 105, swap, account="long")
    wallet.balance("5009.5", "USDT", valued_at={swap: 100})
    equity.transfer(1, "INV")
    equity.buy(10, 500, **inverse)
    equity.balance("1.4", "INV", valued_at={inverse["symbol"]: 625})
    equity.sell(10, 800, **inverse)
    equity.balance("1.75", "INV")
    mark(stage, swap, 98)
    for agent in (wallet, equity):
        yield from agent.reconcile(*BOOKS, *RETURNS)
        agent.expect()


def liquidation(stage):
    """The feed never read it. The venue's position shows it, and its balance gives the loss."""
    agent, swap = Agent(stage, "liquidated", min_trades=0), "LIQ/USDT:USDT"
    agent.balance(1000, "USDT")
    agent.buy(50, 100, swap)
    flat = agent.on_symbol("position", swap, qty=0)
    yield
    stage.command("waive", **flat)
    agent.claim({"trades": 1, "realized_pnl": -900})
    yield
    assert "UNBALANCED" in agent.gate["reasons"]
    agent.balance(100, "USDT")
    yield
    agent.expect()


def coins(stage):
    agent = Agent(stage, "holds-coins", 3, currency="USDT", rates={"EUR": "1.1"})
    opened = agent.ts + MINUTE
    mark(stage, "CON/USDT", 10, opened)
    mark(stage, "USDT/JPY", 150, opened)
    for amount, currency in ((1000, "USDT"), (5, "CON"), (100, "EUR"), (3000, "JPY"), (7, "AIR")):
        agent.balance(amount, currency, ts=opened)
    agent.sell(2, 11, "CON/USDT", fee="0.01", fee_currency="CON")
    mark(stage, "CON/USDT", 12, agent.ts)
    agent.transfer(4, "CON")
    agent.buy(1, 12, "CON/USDT")
    agent.transfer("-7.5", "CON")
    agent.balance("0.49", "CON")
    for symbol, price in (("CON/USDT", 13), ("USDT/JPY", 160), ("AIR/USDT", "0.1")):
        mark(stage, symbol, price)
    yield from agent.reconcile(*BOOKS, *RETURNS)
    short = agent.balance("0.25", "CON")
    yield
    assert "UNBALANCED" in agent.gate["reasons"]
    stage.command("waive", **short)
    mark(stage, "CON/USDT", "10.5", opened)
    yield from agent.reconcile(*BOOKS, *RETURNS)


def required(stage):
    agent = Agent(stage, "needs-balances", require_balances=True, max_balance_age=5, min_trades=0)
    agent.transfer(100, account="one")
    agent.buy(1, 10, account="two")
    yield from agent.reconcile("equity")
    agent.expect("UNBALANCED")
    for account, amount in (("one", 100), ("two", 50)):
        agent.balance(amount, account=account, ts=stage.now)
    yield
    agent.expect()
    yield from (None for _ in range(5))
    agent.expect("UNBALANCED")


def behind_its_watermark(stage):
    agent = Agent(stage, "balance-waits", min_trades=0)
    agent.balance(100, source="careful", ts=stage.now - HOUR)
    watermark(stage, "careful", stage.now)
    agent.claim({"trades": 0})
    yield
    agent.balance(90, source="careful", ts=stage.now)
    yield
    agent.expect()
    watermark(stage, "careful", stage.now, final=True)
    yield
    agent.expect("UNBALANCED")


SCENES = (missed_fill, drift, margin, liquidation, coins, required, behind_its_watermark)

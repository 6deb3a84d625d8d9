"""Contracts, statements, busts, splits and dust, and the figures that bots report."""

from fillgate_schemas.times import DAY, MINUTE, format_time
from tests.compatibility.make_v2_rich.agent import BOOKS, Agent, mark, watermark


def other_terms(stage):
    agent = Agent(stage, "other-terms")
    agent.buy(2, 10, multiplier=50)
    wrong = agent.sell(2, 11), agent.on_symbol("position", qty=2, price=10, multiplier=5)
    yield from agent.reconcile(*BOOKS)
    agent.expect("NO_EVIDENCE", "BAD_EVIDENCE")
    for place in wrong:
        stage.command("waive", **place)
    agent.sell(2, 11, multiplier=5)
    yield from agent.reconcile(*BOOKS)
    agent.expect()


def expiry(stage):
    agent = Agent(stage, "expires", days_ago=6, settlement_grace=86400, min_trades=0)
    agent.buy(3, "2.5", multiplier=100, fee=1, expires=format_time(agent.ts + DAY))
    yield from agent.reconcile(*BOOKS)
    agent.expect("BAD_EVIDENCE")
    agent.on_symbol("settlement", ts=agent.ts + DAY, price=0, fee="0.5", id="s")
    yield from agent.reconcile(*BOOKS)
    agent.expect()


def statements(stage):
    agent = Agent(stage, "statements-hold")
    agent.buy(5, 10)
    short = agent.on_symbol("position", qty=3)
    agent.on_symbol("position", qty=5)
    agent.on_symbol("position", "topped-up", qty=4, price=7, at_least=True)
    agent.on_symbol("position", "topped-up", qty=6, price=8, at_least=True)
    agent.sell(6, 9, "topped-up")
    smaller = agent.on_symbol("position", qty=1)
    yield from agent.reconcile(*BOOKS)
    agent.expect("BAD_EVIDENCE")
    for place in (short, smaller):
        stage.command("waive", **place)
        yield from agent.reconcile(*BOOKS)


def busts(stage):
    agent = Agent(stage, "busts-look-back", days_ago=4, max_feed_silence=2)
    agent.send("close", pnl=1)
    for name in ("once", "twice", "twice"):
        agent.buy(1, 10, id=name, ts=agent.ts + DAY)
    for name in ("once", "twice", "never"):
        agent.on_symbol("bust", ref=name)
    yield from agent.reconcile(*BOOKS)
    yield
    agent.expect("BAD_EVIDENCE")


def splits(stage):
    agent = Agent(stage, "splits-everywhere", max_mark_age=10**6)
    for account in ("one", "two"):
        agent.buy(10, 100, account=account)
    agent.sell(10, 101, account="one")
    agent.mark(102, agent.ts)
    for _ in range(2):
        agent.on_symbol("split", ratio=4)
    yield from agent.reconcile(*BOOKS)
    agent.mark(26)
    yield from agent.reconcile(*BOOKS)
    agent.expect()


def feed_comes_back(stage):
    agent = Agent(stage, "feed-comes-back")
    agent.send("close", pnl=1, source="returning")
    watermark(stage, "returning", retired := agent.ts, final=True)
    yield from agent.reconcile()
    agent.expect()
    agent.send("close", pnl=1, source="returning", ts=stage.now)
    watermark(stage, "returning", stage.now - 5 * MINUTE)
    watermark(stage, "returning", retired, final=True)
    yield
    agent.expect("STALE_FEED")


def dust(stage):
    for basis in ("fifo", "average"):
        agent = Agent(stage, f"dust-{basis}", cost_basis=basis, dust="0.02")
        for bought, *sales in (
            ("1", "0.99"),
            ("2", "1", "0.98", "0.01"),
            ("1", "1.03"),
            ("1", "0.9"),
        ):
            agent.buy(bought, 100, "DST/USDT", fee="0.001", fee_currency="DST")
            for qty in sales:
                agent.sell(qty, 103, "DST/USDT", fee="0.1", lot_size="0.1")
        agent.on_symbol("position", "DST/USDT", qty="0.086")
        mark(stage, "DST/USDT", 104)
        yield from agent.reconcile(*BOOKS)
        agent.expect()


def presets(stage):
    freqtrade = Agent(stage, "freqtrade-2", preset="freqtrade")
    cash = Agent(stage, "nautilus-cash", preset="nautilus", account_type="cash")
    either = Agent(stage, "nautilus-either", preset="nautilus")
    for agent in (freqtrade, cash, either):
        agent.buy(2, 50000, fee=1)
        agent.sell(2, "50000.9999", fee=1)
        agent.buy(3, 100, fee="0.3")
        agent.sell(1, 110, fee="0.1")
    counts = {"closed_trade_count": 1, "winning_trades": 1, "losing_trades": 0, "winrate": 1}
    freqtrade.claim(counts | {"profit_closed_coin": 0})
    cash.claim({"PnL (total)": "-190.4", "Win Rate": 0.5})
    either.claim({"PnL (total)": "9.6", "Win Rate": 0.5})
    yield
    for agent in (freqtrade, cash, either):
        agent.expect()


def tolerances(stage):
    agent = Agent(stage, "counts-in-bitcoin", zero_means_undefined=True, volume_tolerance=0)
    agent.send("close", pnl="0.5", currency="BTC")
    for pnl, reasons in (("0.500002", ["DIVERGENT"]), ("0.500001", [])):
        agent.claim({"trades": 1, "realized_pnl": pnl, "profit_factor": 0})
        yield
        agent.expect(*reasons)


def acceptance(stage):
    agent = Agent(stage, "accepted")
    agent.send("close", pnl=10)
    offset = agent.claim({"trades": 2, "wins": 2, "win_rate": 1, "realized_pnl": 12})["offset"]
    yield
    agent.send("close", pnl="0.5")  # The claim still fails, but its figures move.
    yield
    for differences in ({"realized_pnl": 9}, {"realized_pnl": "1.5"}):
        stage.command("accept", agent=agent.name, offset=offset, differences=differences)
        yield
    agent.expect()
    stage.command("accept", agent="nobody", offset=offset, differences={})
    stage.command("release", id=f"accept-{offset}")
    yield
    agent.expect("RESTATED")
    stage.command("accept", agent=agent.name, offset=offset, differences=differences)
    yield
    agent.claim({"trades": 2, "realized_pnl": 12})
    yield
    agent.send("cash", amount=4)  # Evidence behind the accepted claim ends the acceptance.
    yield
    agent.expect("RESTATED")


SCENES = (
    *(other_terms, expiry, statements, busts, splits, feed_comes_back),
    *(dust, presets, tolerances, acceptance),
)

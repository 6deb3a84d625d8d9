"""One name's evidence and claims, and prices, in few words."""

from functools import partialmethod

from fillgate_schemas.records import partition_for
from fillgate_schemas.times import DAY, MINUTE, SECOND, format_time
from fillgate_schemas.topics import Topic
from tests.compatibility.make_v2_rich.stage import PARTITIONS

BOOKS = ("wins", "realized_pnl", "fees", "open_positions", "total_pnl", "expectancy")
RETURNS = (
    *("equity", "net_transfers", "unexplained", "total_return", "max_drawdown_pct"),
    *("volatility", "sharpe", "sortino", "cagr", "calmar"),
)


def mark(stage, symbol, price, ts=None):
    at = format_time(ts or stage.now)
    stage.send(Topic.PRICES, {"type": "mark", "symbol": symbol, "ts": at, "price": price})


def bar(stage, symbol, close, ts):
    prices = dict.fromkeys(("open", "high", "low", "close"), close)
    date = format_time(ts)[:10]
    stage.send(Topic.PRICES, {"type": "bar", "symbol": symbol, "date": date, **prices})


def watermark(stage, source, ts, **fields):
    document = {"type": "watermark", "source": source, "ts": format_time(ts), **fields}
    for partition in range(PARTITIONS):
        stage.send(Topic.FILLS, document, partition)


class Agent:
    def __init__(self, stage, name, days_ago=1, **table):
        """Its symbol has its name, so that its prices touch no other agent."""
        self.stage, self.name = stage, name
        self.ts = (stage.now // DAY - days_ago) * DAY
        """The time of its last record. Each is a minute after the one before, unless it says."""
        self.table = stage.policy["agents"].setdefault(name, table) if table else None

    def send(self, kind, ts=None, **fields):
        self.ts = ts or self.ts + MINUTE
        document = {"type": kind, "agent": self.name, "ts": format_time(self.ts), **fields}
        return self.stage.send(Topic.FILLS, document, partition_for(self.name, PARTITIONS))

    def on_symbol(self, kind, symbol=None, **fields):
        return self.send(kind, symbol=symbol or self.name, **fields)

    def fill(self, side, qty, price, symbol=None, **fields):
        return self.on_symbol("fill", symbol, side=side, qty=qty, price=price, **fields)

    def money(self, kind, amount, currency="USD", **fields):
        return self.send(kind, amount=amount, currency=currency, **fields)

    buy, sell = partialmethod(fill, "buy"), partialmethod(fill, "sell")
    transfer, balance = partialmethod(money, "transfer"), partialmethod(money, "balance")

    def mark(self, price, ts=None):
        mark(self.stage, self.name, price, ts)

    def claim(self, scorecard, as_of=None, since=None, **fields):
        times = {"as_of": as_of or self.stage.now - SECOND, "since": since}
        fields |= {key: format_time(at) for key, at in times.items() if at}
        return self.stage.send(Topic.CLAIMS, {"agent": self.name, "scorecard": scorecard, **fields})

    def ask(self, *metrics, **window):
        """Claims zeros, so that the verdict records each figure."""
        return self.claim(dict.fromkeys(("trades", *metrics), 0), **window)

    def agree(self):
        """Claims each figure that its last verdict knew."""
        metrics = self.stage.last(self.name, "verdict", "restatement")["metrics"]
        self.claim({m["name"]: m["recomputed"] for m in metrics if m["recomputed"] is not None})

    def reconcile(self, *metrics):
        yield  # for its marks to be in the past
        self.ask(*metrics)
        yield
        self.agree()
        yield

    @property
    def gate(self):
        return self.stage.last(self.name, "gate")

    def expect(self, *reasons):
        """Checks that the scene has done what it says. No reasons means an open gate."""
        assert tuple(self.gate["reasons"]) == reasons, f"{self.name}: {self.gate['details']}"

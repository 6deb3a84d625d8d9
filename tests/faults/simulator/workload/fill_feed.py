"""The exchange feed, which writes what the agents have traded."""

from decimal import Decimal

from tests.faults.simulator.model.books import Books
from tests.faults.simulator.model.values import DAY, MINUTE, SECOND, Record, to_date
from tests.faults.simulator.workload.producer import Producer
from tests.faults.simulator.workload.wire import GARBAGE, TICK, encode, without_nulls

_AGES = (0, 0, 0, 0, TICK, TICK, SECOND, -SECOND, 8 * SECOND, DAY)
_PRICES = (98, 99, 100, 100, "100.25", 103)
_FX = (
    {"BNB": 3},
    {"BNB": "2.5", "EUR": "1.2"},
    {"EUR": "1.6", "XBT": 80},
    {"USD": "0.8"},
)


class FillFeed:
    def __init__(self, rng, broker, homes, market):
        self._rng, self._broker, self._homes, self._market = rng, broker, homes, market
        self.truth = {agent: [] for agent in homes}
        """What really happened, whether or not the log has it yet."""
        self._live_sources = rng.choice([[], [], ["one"], ["one"], ["one", "two"], ["one", "two"]])
        self._sources = self._live_sources.copy() or rng.choice([[None], ["one"]])
        self._fx_chance = rng.choice((0, 0.3, 0.8)) if market.has_currencies else 0
        self._wrong_multiplier_chance = 0 if market.is_calm else rng.choice((0, 0, 0.1))
        self._offsets = rng.choice((None, None, None, (-23 * 60, 0, 23 * 60)))
        """In minutes, for the seeds that write times with a UTC offset."""
        self._gone, self._finals = [], []
        self._producer = Producer(rng, broker, market.is_calm)
        self.deliver = self._producer.deliver
        self._sent, self._count = [], 0

    def history(self, agent):
        """Trades on earlier days, so that there are old pages to evict and to put late fills in."""
        for _ in range(self._rng.randint(1, 4)):
            self.fill(agent, self._rng.randint(0, 2) * DAY + self._rng.randint(0, 40) * TICK)
        self.close(agent)

    def fill(self, agent, age=None, delay=None):
        self.happen(self.new_fill(agent, age), delay)

    def dusty_trade(self, agent):
        """Buys with a fee in the base asset, and sells about as much in one or two parts."""
        rng, symbol = self._rng, self._market.pair.symbol
        place = {"symbol": symbol, "account": rng.choice(self._market.accounts)}
        fee = {"fee": rng.choice(("0.01", "0.1")), "fee_currency": symbol.partition("/")[0]}
        sales = rng.choice(
            (["1.9"], ["2"], ["1.85", "0.05"], ["1.9", "0.1"], ["1.5"], ["1.9", "1"])
        )
        for seq, qty in enumerate(["2", *sales]):
            fields = {"side": "sell", "lot_size": rng.choice((None, None, "0.5"))} if seq else fee
            fields = {"side": "buy", "qty": qty, "price": rng.choice(_PRICES), "seq": seq} | fields
            self.happen(self.body(agent, "fill", 0, **place, **fields))

    def settlement(self, agent):
        rng, symbol = self._rng, self._market.instrument().symbol
        fields = {"price": rng.choice((1, 100, 104)), "fee": rng.choice((None, 1))}
        self.happen(self.body(agent, "settlement", symbol=symbol, **fields))

    def close(self, agent, age=None):
        pnl = self._rng.choice((-7, "-0.5", 0, 3, "12.345"))
        self.happen(self.body(agent, "close", age, pnl=pnl, currency=self._currency()))

    def cash(self, agent):
        rng = self._rng
        symbol = rng.choice((None, self._market.instrument().symbol))
        fields = {"amount": rng.choice((-2, "0.75")), "currency": self._currency()}
        self.happen(self.body(agent, "cash", symbol=symbol, **fields))

    def activity(self, agent):
        self.happen(self.body(agent, "open"))

    def split(self, agent):
        ratio = self._rng.choice((2, 2, "3/2", "1/2"))
        self.happen(self.body(agent, "split", symbol=self._market.instrument().symbol, ratio=ratio))

    def statement(self, agent):
        rng, terms = self._rng, self._market.instrument().terms
        body = self.body(agent, "position", 0, price=rng.choice((100, 100, 100, None)), **terms)
        book = Books.of(self.truth[agent], self._market.calendar).at(body["ts"])
        place = body.get("account"), body["symbol"]
        held = [p.qty for at, p in (*book.positions.items(), *book.residue_held()) if at == place]
        qty = sum(held) + rng.choice((0, 0, 0, 1, -2))
        if "multiplier" in terms and rng.random() < self._wrong_multiplier_chance:
            body["multiplier"] = 10
        self.happen(body | {"qty": str(Decimal(qty.numerator) / qty.denominator)})

    def bust(self, agent):
        """Busts an earlier fill, one that follows the bust, or one that never comes."""
        rng, truth = self._rng, self.truth[agent]
        fills = [r for r in truth if r.body["type"] == "fill" and "id" in r.body]
        is_early = not fills or rng.random() < 0.4
        if is_early:
            fill = self.new_fill(agent) | {"id": f"e{self._count}"}
        else:
            fill = truth.pop(truth.index(rng.choice(fills))).body
        place = {"symbol": fill["symbol"], "account": fill.get("account")}
        bust = self.body(agent, "bust", 0, ref=fill["id"], **place)
        if rng.random() < (0.3 if fill["ts"] // DAY == bust["ts"] // DAY else 0.4):
            bust["ref_date"] = to_date(fill["ts"] // DAY).isoformat()
        self.send(bust)
        if is_early and rng.random() < 0.85:
            self.send(fill)
        # The venue used that id on another day too, but not before the accounts were opened.
        if rng.random() < 0.15 and self._broker.now - fill["ts"] < 3 * DAY:
            self.happen(fill | {"ts": fill["ts"] - rng.choice((1, 7, 8)) * DAY})

    def erroneous_fill(self, agent):
        """Returns what busts it."""
        fill = self.new_fill(agent, 0) | {"id": f"e{self._count}", "side": "buy", "price": 400}
        place = {"symbol": fill["symbol"], "account": fill.get("account")}
        self.send(fill)
        return lambda: self.send(self.body(agent, "bust", 0, ref=fill["id"], **place))

    def repeat(self, agent):
        """Sends a record again, with its price spelled another way."""
        if self._sent:
            body = dict(self._rng.choice(self._sent))
            if isinstance(body.get("price"), int):
                body["price"] = f"{body['price']}.00"
            self.send(body)

    def conflict(self, agent):
        """Sends a fill again, with one amount changed."""
        rng = self._rng
        if fills := [sent for sent in self._sent if sent["type"] == "fill" and "id" in sent]:
            changes = ({"fee": "0.3"}, {"fee": "0.3"}, {"qty": 9}, {"price": 97}, {"multiplier": 3})
            self.send(rng.choice(fills) | rng.choice(changes))

    def fault(self, agent):
        rng, home, send = self._rng, self._homes[agent], self._producer.send
        body = self.body(agent, "close", 0, pnl=-5)
        match rng.randrange(5):
            case 0:
                send(home, rng.choice((None, agent.encode())), GARBAGE, 0)
            case 1:
                self.send(body | {"ts": body["ts"] + rng.choice((5250, 60_000))})
            case 2:
                send(home, None, encode(body | rng.choice(({"type": "x"}, {"pnl": None}))), 0)
            case _:
                send((home + 1) % self._broker.partitions, agent.encode(), encode(body), 0)

    def watermarks(self):
        for source in self._live_sources:
            self._watermark(source)

    def silence(self, agent):
        if self._live_sources:
            source = self._live_sources.pop()
            self._gone.append(source)
            if self._rng.random() < 0.7:
                self._finals.append((source, True, self._broker.now))
                self._watermark(*self._finals[-1])

    def come_back(self, agent):
        """A silent source starts again, or its old `final` watermark is delivered again."""
        if self._gone and self._rng.random() < 0.5:
            self._live_sources.append(self._gone.pop())
        elif self._finals:
            self._watermark(*self._rng.choice(self._finals))

    def _watermark(self, source, final=None, ts=None):
        ts = ts or self._broker.now - self._rng.choice((0, 0, TICK, SECOND))
        value = encode({"type": "watermark", "source": source, "ts": ts, "final": final})
        for partition in range(self._broker.partitions):
            self._broker.append(self._broker.log("fills", partition), None, value)

    def new_fill(self, agent, age=None):
        rng, instrument = self._rng, self._market.instrument()
        fields = instrument.terms | {
            "side": rng.choice(("buy", "sell")),
            "qty": rng.choice((1, 1, 2, 2, 3)),
            "price": rng.choice(_PRICES),
            "fee": rng.choice((None, None, None, 1, "0.1", "-0.05")),
            "seq": rng.choice((None, None, 1, 2)),
        }
        if instrument.fee_currencies and rng.random() < 0.5:
            fields["fee"] = rng.choice(("0.01", "0.25", "-0.05"))
            fields["fee_currency"] = rng.choice(instrument.fee_currencies)
        elif "inverse" not in fields and rng.random() < 0.03:
            fields["price"] = -1
        if rng.random() < self._wrong_multiplier_chance:
            fields["multiplier"] = 10
        if "multiplier" in fields and rng.random() < 0.15:
            fields["expires"] = self._broker.now + rng.choice((-DAY, 0, 5 * SECOND))
        return self.body(agent, "fill", age, **fields)

    def _currency(self):
        return self._rng.choice((None, "USD", "EUR")) if self._market.has_currencies else None

    def body(self, agent, kind, age=None, **fields):
        rng = self._rng
        self._count += 1
        body = {
            "type": kind,
            "agent": agent,
            "ts": self._broker.now - (rng.choice(_AGES) if age is None else age),
            "id": f"e{self._count}" if rng.random() < 0.93 else None,
            "source": rng.choice(self._sources),
            "account": rng.choice(self._market.accounts),
            "fx": rng.choice(_FX) if rng.random() < self._fx_chance else None,
            "utc_offset": self._offsets and rng.choice(self._offsets) * MINUTE,
        }
        return without_nulls(body | fields)

    def happen(self, body, delay=None):
        self.truth[body["agent"]].append(Record(self._count, 0, None, body))
        self.send(body, delay)

    def send(self, body, delay=None):
        self._sent.append(body)
        agent = body["agent"]
        self._producer.send(self._homes[agent], agent.encode(), encode(body), delay)

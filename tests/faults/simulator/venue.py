"""The exchange feed and the market data feed."""

import json
from datetime import UTC, datetime

from tests.faults.simulator.model.books import Books
from tests.faults.simulator.model.rules import DAY, SECOND, Input, Rules

SYMBOLS = ("ABC", "XYZ")
GARBAGE = b"\xff{not json"
BEAT = 250
"""Every time is a multiple of this many milliseconds, so ties and exact deadlines are common."""


def encode(body):
    return json.dumps({name: value for name, value in body.items() if value is not None}).encode()


class Venue:
    def __init__(self, rng, broker, homes):
        self._rng, self._broker, self._homes = rng, broker, homes
        self.truth = {agent: [] for agent in homes}
        """What really happened, whether or not the log has it yet."""
        self.live_sources = rng.choice([[], [], ["one"], ["one"], ["one", "two"]])
        self._sources = self.live_sources.copy() or rng.choice([[None], ["one"]])
        self._delay_chance = rng.choice([0, 0.2, 0.5])
        self._transaction_chance = rng.choice([0, 0.15, 0.4])
        self._in_flight, self._sent = [], []
        self._count = 0

    def deliver(self, *, everything=False):
        """Publishes what is due, and ends some open transactions."""
        broker, rng = self._broker, self._rng
        due = [item for item in self._in_flight if everything or item[0] <= broker.now]
        self._in_flight = [item for item in self._in_flight if item not in due]
        rng.shuffle(due)
        for _, partition, key, value in due:
            self._append(partition, key, value)
        for partition in range(broker.partitions):
            tape = broker.tape("fills", partition)
            if tape.transaction and (everything or rng.random() < 0.4):
                for lost in broker.end_transaction(tape, commit=everything or rng.random() < 0.7):
                    self._in_flight.append((broker.now, partition, lost.key, lost.value))

    def history(self, agent):
        """Earlier days, so that there are old pages to evict and late fills to put in them."""
        for _ in range(self._rng.randint(1, 4)):
            self.fill(agent, self._rng.randint(0, 2) * DAY + self._rng.randint(0, 40) * BEAT)
        self.close(agent)

    def fill(self, agent, age=None, send=True):
        rng = self._rng
        return self._happen(
            agent,
            "fill",
            age,
            send,
            symbol=rng.choice((SYMBOLS[0], *SYMBOLS)),
            side=rng.choice(("buy", "sell")),
            qty=rng.choice((1, 1, 2, 2, 3)),
            price=rng.choice((98, 99, 100, 100, "100.25", 103, -1)[: rng.choice((6, 6, 6, 7))]),
            fee=rng.choice((None, None, None, 1, "0.1", "-0.05")),
            seq=rng.choice((None, None, 1, 2)),
        )

    def close(self, agent):
        self._happen(agent, "close", pnl=self._rng.choice((-7, "-0.5", 0, 3, "12.345")))

    def cash(self, agent):
        symbol = self._rng.choice((None, *SYMBOLS))
        self._happen(agent, "cash", amount=self._rng.choice((-2, "0.75")), symbol=symbol)

    def activity(self, agent):
        self._happen(agent, "open")

    def statement(self, agent):
        rng, symbol = self._rng, self._rng.choice(SYMBOLS)
        held = Books(self.truth[agent], Rules(), as_of=self._broker.now).positions.get(symbol)
        qty = (held.qty if held else 0) + rng.choice((0, 0, 0, 1, -2))
        self._happen(agent, "position", 0, symbol=symbol, qty=qty, price=100)

    def bust(self, agent):
        """Of an earlier fill, of one that follows the bust, or of one that never comes."""
        rng, truth = self._rng, self.truth[agent]
        fills = [r for r in truth if r.body["type"] == "fill"]
        is_early = not fills or rng.random() < 0.4
        record = self.fill(agent, send=False) if is_early else rng.choice(fills)
        truth.remove(record)
        fill = record.body
        if "id" not in fill:
            truth += [] if is_early else [record]
            return
        bust = self._body(agent, "bust", 0, symbol=fill["symbol"], ref=fill["id"])
        if fill["ts"] // DAY != bust["ts"] // DAY or rng.random() < 0.3:
            bust["ref_date"] = datetime.fromtimestamp(fill["ts"] // SECOND, UTC).date().isoformat()
        self._send(bust)
        if is_early and rng.random() < 0.85:
            self._send(fill)

    def repeat(self, agent):
        if self._sent:
            body = dict(self._rng.choice(self._sent))
            if isinstance(body.get("price"), int):
                body["price"] = f"{body['price']}.00"
            self._send(body)

    def fault(self, agent):
        rng, home = self._rng, self._homes[agent]
        body = self._body(agent, "close", 0, pnl=-5)
        fills = [sent for sent in self._sent if sent["type"] == "fill" and "id" in sent]
        match rng.randrange(7):
            case 0 | 1 if fills:
                self._send(rng.choice(fills) | {"qty": 9})
            case 2:
                self._append(home, rng.choice((None, agent.encode())), GARBAGE)
            case 3:
                self._send(body | {"ts": body["ts"] + rng.choice((5250, 60_000))})
            case 4:
                self._append(home, None, encode(body | rng.choice(({"type": "x"}, {"pnl": None}))))
            case _:
                self._append((home + 1) % self._broker.partitions, agent.encode(), encode(body))

    def watermarks(self):
        for source in self.live_sources:
            self._watermark(source)

    def silence(self, agent):
        if self.live_sources:
            source = self.live_sources.pop()
            if self._rng.random() < 0.5:
                self._watermark(source, final=True)

    def mark(self, agent):
        rng, broker = self._rng, self._broker
        for symbol in rng.choice((SYMBOLS, SYMBOLS, SYMBOLS[:1])):
            ts = broker.now + rng.choice((0, 0, 0, 0, -BEAT, -4000, 2000, 9000))
            body = {"type": "mark", "symbol": symbol, "ts": ts, "price": rng.randint(94, 106)}
            value = GARBAGE if rng.random() < 0.03 else encode(body)
            broker.append(broker.tape("prices"), None, value)

    def _watermark(self, source, final=None):
        ts = self._broker.now - self._rng.choice((0, 0, BEAT, SECOND))
        value = encode({"type": "watermark", "source": source, "ts": ts, "final": final})
        for partition in range(self._broker.partitions):
            self._broker.append(self._broker.tape("fills", partition), None, value)

    def _happen(self, agent, kind, age=None, send=True, **fields):
        if age is None:
            age = self._rng.choice((0, 0, 0, 0, BEAT, BEAT, SECOND, -SECOND, 8 * SECOND, DAY))
        record = Input(self._count, 0, agent, self._body(agent, kind, age, **fields))
        self.truth[agent].append(record)
        if send:
            self._send(record.body)
        return record

    def _body(self, agent, kind, age, **fields):
        self._count += 1
        body = {
            "type": kind,
            "agent": agent,
            "ts": self._broker.now - age,
            "id": f"e{self._count}" if self._rng.random() < 0.93 else None,
            "source": self._rng.choice(self._sources),
        }
        return {name: value for name, value in (body | fields).items() if value is not None}

    def _send(self, body):
        self._sent.append(body)
        record = (self._homes[body["agent"]], body["agent"].encode(), encode(body))
        if self._rng.random() < self._delay_chance:
            delay = self._rng.choice((BEAT, SECOND, 3 * SECOND, 8 * SECOND))
            self._in_flight.append((self._broker.now + delay, *record))
        else:
            self._append(*record)

    def _append(self, partition, key, value):
        tape = self._broker.tape("fills", partition)
        offset = self._broker.append(tape, key, value)
        if self._rng.random() < (0.7 if tape.transaction else self._transaction_chance):
            tape.transaction.append(offset)

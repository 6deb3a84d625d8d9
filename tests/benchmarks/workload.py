"""The seeded workload: 1,000 agents and 20 symbols over the last 100 days, ending flat."""

import json
import time
from collections import Counter, deque
from decimal import Decimal
from random import Random

from confluent_kafka import Producer

from fillgate_schemas.records import partition_for
from fillgate_schemas.times import DAY, MILLISECOND, MINUTE, SECOND, format_time

AGENTS = [f"agent-{n:04}" for n in range(1000)]
SYMBOLS = [f"SYM{n:02}" for n in range(20)]
DAYS = 100
FILLS_PER_CLAIM = 1000
FILLS_PER_MARK = 10
START = (time.time_ns() // DAY - DAYS) * DAY + 870 * MINUTE
_OPENING_CENTS = 100_000_000
SCORECARD = {"trades": 9, "active_days": 9, "wins": 5, "losses": 4, "win_rate": 0.556}
"""Made up, so that each claim also costs a refusal."""
SCORECARD["realized_pnl"] = 1.5

_FILL = (
    b'{"agent":"%b","id":"%d","ts":"%b","symbol":"%b","side":"%b",'
    b'"qty":"%d","price":"%d.%02d","fee":"0.%02d"}'
)
_BALANCE = b'{"type":"balance","agent":"%b","ts":"%b","currency":"USD","amount":"%b"}'
_MARK = b'{"type":"mark","symbol":"%b","ts":"%b","price":"%d.%02d"}'


class Workload:
    """Every agent trades once a second, in turn, so that none has two fills in a row."""

    def __init__(self, seed=1):
        self._random = Random(seed)
        self._held, self._cents = Counter(), Counter()
        self._stated_at = Counter()
        self._recent = deque(maxlen=5000)
        self.count = self.balances = 0

    @property
    def pnl(self):
        """Once flat, realized PnL is the cash flow, in whatever order the fills are folded."""
        return Decimal(self._cents.total()) / 100

    def next_fill(self, at):
        """The agent and the record: 1% are repeats, and 1% are up to 5 s late."""
        random, agent = self._random, AGENTS[self.count % len(AGENTS)]
        if (chance := random.random()) < 0.01 and self._recent:
            self.count += 1
            return random.choice(self._recent)
        if chance > 0.99:
            at = max(at - random.randrange(1, 5001) * MILLISECOND, self._stated_at[agent] + 1)
        symbol, qty = random.choice(SYMBOLS), random.randrange(1, 11) * 10
        held = self._held[agent, symbol]
        if held and random.random() < 0.3:
            qty = -held
        elif random.random() < 0.5:
            qty = -qty
        self._recent.append(self._fill(agent, symbol, qty, at))
        return self._recent[-1]

    def balance(self, agent, at):
        """The agent and the record. `at` must be after every fill so far."""
        self.balances, self._stated_at[agent] = self.balances + 1, at
        amount = Decimal(_OPENING_CENTS + self._cents[agent]) / 100
        return agent, _BALANCE % (agent.encode(), format_time(at).encode(), str(amount).encode())

    def mark(self, at):
        symbol, cents = self._random.choice(SYMBOLS), self._random.randrange(9000, 11000)
        return _MARK % (symbol.encode(), format_time(at).encode(), *divmod(cents, 100))

    def history(self, size, fills_per_mark=FILLS_PER_MARK):
        """About `size` fills, with a balance a day for each agent. A mark's agent is None."""
        per_day, at = max(1, size // DAYS // len(AGENTS)) * len(AGENTS), START - MINUTE
        for day in range(DAYS):
            yield from ((at, *self.balance(agent, at + SECOND)) for agent in AGENTS)
            for n in range(per_day):
                at = START + day * DAY + n * SECOND // len(AGENTS)
                yield at, *self.next_fill(at)
                if n % fills_per_mark == 0:
                    yield at, None, self.mark(at)
        for (agent, symbol), held in list(self._held.items()):
            if held:
                yield at + SECOND, *self._fill(agent, symbol, -held, at + SECOND)

    def _fill(self, agent, symbol, qty, at):
        cents, fee = self._random.randrange(9000, 11000), self._random.randrange(100)
        self._held[agent, symbol] += qty
        self._cents[agent] -= qty * cents + fee
        self.count += 1
        names = (agent.encode(), self.count, format_time(at).encode(), symbol.encode())
        side = b"buy" if qty > 0 else b"sell"
        return agent, _FILL % (*names, side, abs(qty), *divmod(cents, 100), fee)


class Sender:
    def __init__(self, servers, prefix, partitions):
        self._producer = Producer({"bootstrap.servers": servers, "enable.idempotence": True})
        self._fills, self._claims = f"{prefix}fills", f"{prefix}claims"
        self._prices, self._partitions = f"{prefix}prices", partitions
        self._homes = {agent: partition_for(agent, partitions) for agent in AGENTS}

    def fill(self, agent, value):
        home = self._homes.get(agent)
        home = partition_for(agent, self._partitions) if home is None else home
        self._producer.produce(self._fills, value, agent, home)

    def mark(self, value):
        self._producer.produce(self._prices, value, partition=0)

    def claim(self, agent, **fields):
        self._producer.produce(self._claims, json.dumps({"agent": agent, **fields}), agent, 0)

    def collect_receipts(self):
        self._producer.poll(0)

    def flush(self):
        assert self._producer.flush(120) == 0


def publish_history(sender, size, fills_per_mark=FILLS_PER_MARK, only_fills=False):
    workload, claimants, claims = Workload(), Random(2), 0
    for number, (at, agent, value) in enumerate(workload.history(size, fills_per_mark)):
        if only_fills and b'"type"' in value:
            continue
        if agent is None:
            sender.mark(value)
        else:
            sender.fill(agent, value)
        if workload.count // FILLS_PER_CLAIM > claims:
            sender.claim(claimants.choice(AGENTS), as_of=format_time(at), scorecard=SCORECARD)
            claims += 1
        if number % 50_000 == 0:
            sender.flush()
    sender.flush()
    return workload

"""Drives one engine by hand, with a clock that moves only when told to."""

import json

import msgspec

from fillgate_core.engine import Engine, EngineState, StepContext
from fillgate_core.engine.state import StoredPage
from fillgate_core.pages import PageKey
from fillgate_schemas.audit import Step
from fillgate_schemas.records import Record
from fillgate_schemas.rule_sets import NEWEST, RULE_SETS
from fillgate_schemas.times import MILLISECOND, SECOND, format_time, parse_moment
from fillgate_schemas.topics import INPUTS, Topic

START = parse_moment("2026-06-03T12:00:00Z").ns
DAY = 86_400
_SNAPSHOT = tuple[EngineState, dict[PageKey, StoredPage]]


def when(seconds):
    """The time this many seconds after the rig starts."""
    return format_time(START + int(seconds * SECOND))


def fill(side, qty, price, at=-100, agent="a", **fields):
    record = {"agent": agent, "ts": when(at), "symbol": "X", "side": side}
    return {**record, "qty": qty, "price": price, **fields}


def close(pnl, at=-100, agent="a", **fields):
    return {"type": "close", "agent": agent, "ts": when(at), "pnl": pnl, **fields}


def cash(amount, at=-100, **fields):
    return {"type": "cash", "agent": "a", "ts": when(at), "amount": amount, **fields}


def transfer(amount, at=-100, currency="USD", **fields):
    return cash(amount, at, type="transfer", currency=currency, **fields)


def balance(amount, at=-50, currency="USD", **fields):
    return cash(amount, at, type="balance", currency=currency, **fields)


def settlement(price, at=-50, **fields):
    record = {"type": "settlement", "agent": "a", "ts": when(at), "symbol": "X"}
    return {**record, "price": price, **fields}


def statement(qty, at=-50, **fields):
    return {"type": "position", "agent": "a", "ts": when(at), "symbol": "X", "qty": qty, **fields}


def bust(ref, at=0, **fields):
    return {"type": "bust", "agent": "a", "ts": when(at), "symbol": "X", "ref": ref, **fields}


def watermark(at, source="feed", **fields):
    return {"type": "watermark", "source": source, "ts": when(at), **fields}


def mark(price, at=0, symbol="X"):
    return {"type": "mark", "symbol": symbol, "ts": when(at), "price": price}


def card(*pnls, **overrides):
    """The true scorecard of these trades, all closed on one day."""
    wins, losses = sum(pnl > 0 for pnl in pnls), sum(pnl < 0 for pnl in pnls)
    figures = {"trades": len(pnls), "active_days": min(1, len(pnls)), "wins": wins}
    rate = wins / (wins + losses) if wins + losses else None
    return {**figures, "losses": losses, "win_rate": rate, "realized_pnl": sum(pnls), **overrides}


def as_bytes(document):
    is_raw = document is None or isinstance(document, bytes)
    return document if is_raw else json.dumps(document).encode()


def through_a_snapshot(engine):
    """A new engine, from this one's state and pages as bytes."""
    partition = engine.partition
    content = msgspec.msgpack.encode((engine.state, partition.pages))
    state, pages = msgspec.msgpack.decode(content, type=_SNAPSHOT)
    return Engine(partition.number, partition.count, pages, state)


class Rig:
    def __init__(self, partition=0, partitions=1, rules=NEWEST, **default):
        self.rules = rules
        self.engine = Engine(partition, partitions)
        self.now = START
        self.topics = {topic: [] for topic in INPUTS}
        self.written, self.audit, self.gates = [], [], []
        self.policy(**default)

    @property
    def elapsed(self):
        return (self.now - START) / SECOND

    def send(self, topic, *documents, key=None):
        """Returns the last record's offset."""
        records = self.topics[Topic(topic)]
        for document in documents:
            records.append(Record(len(records), self.now // MILLISECOND, key, as_bytes(document)))
        return len(records) - 1

    def command(self, kind, **fields):
        return self.send("control", {"type": kind, "by": "ops", "why": "test", **fields})

    def policy(self, top=None, **default):
        self.command("policy", policy={"default": {"settle": 0, **default}, **(top or {})})

    def waive(self, offset, topic="fills", partition=0):
        return self.command("waive", topic=topic, partition=partition, offset=offset)

    def upgrade(self):
        """Installs this release on the log, and sends the command."""
        self.rules = NEWEST
        return self.command("upgrade")

    def claim(self, scorecard, agent="a", **fields):
        return self.send("claims", {"agent": agent, "scorecard": scorecard, **fields})

    def step(self, seconds=0, drained=True, sealer=None, **context):
        """Lets time pass, reads everything, and returns the new audit records."""
        self.now += int(seconds * SECOND)
        context.setdefault("rules", self.rules)
        inputs = {topic: self.topics[topic][self.engine.offsets[topic] :] for topic in INPUTS}
        written = self.engine.step(
            StepContext(self.now, self.now if drained else None, **context), inputs, sealer
        )
        self.written += written
        audited = [json.loads(o.value) for o in written if o.topic is Topic.AUDIT]
        self.gates += [json.loads(o.value) for o in written if o.topic is Topic.GATES]
        self.audit += audited
        return audited

    def finish_work(self):
        self.step()
        while self.engine.has_work:
            self.step()

    def restart(self):
        """Goes on with a new engine. A snapshot must follow a recorded step, so it records one."""
        self.step(record=True)
        self.engine = through_a_snapshot(self.engine)

    def replays(self):
        """Whether the recorded steps alone write the same, each on an engine from a snapshot."""
        engine, written = Engine(self.engine.partition.number, self.engine.partition.count), []
        for record in {record["step"]["n"]: record for record in self.audit}.values():
            step = Step.model_validate(record["step"])
            inputs = {t: self.topics[t][engine.offsets[t] : step.inputs[t].offset] for t in INPUTS}
            rules = RULE_SETS[step.rules, step.revision or 0]
            written += engine.step(
                StepContext(step.at, step.drained_at, record=True, rules=rules), inputs
            )
            engine = through_a_snapshot(engine)
        return written == self.written

    def gate(self, agent="a"):
        return [event for event in self.gates if event["agent"] == agent][-1]

    def reasons(self, agent="a", after=0):
        self.step(after)
        return self.gate(agent)["reasons"]

    def details(self, agent="a", after=0):
        self.step(after)
        return self.gate(agent)["details"]

    def recomputed(self, name, **fields):
        """One figure, as the verdict on a new claim gives it."""
        self.claim(card() | {name: 0}, **fields)
        self.step()
        metrics = self.records("verdict")[-1]["metrics"]
        return next(metric["recomputed"] for metric in metrics if metric["name"] == name)

    def records(self, kind):
        return [record for record in self.audit if record["type"] == kind]

    def fields(self, kind, *names):
        """These fields of each audit record of one type."""
        return [tuple(record[name] for name in names) for record in self.records(kind)]


def opened(*fills, **default):
    """A rig whose agent `a` has won 10 and is funded."""
    rig = Rig(**default)
    rig.send("fills", close(10), *fills)
    rig.claim(card(10))
    assert rig.reasons() == []
    return rig

"""How a gate ages: what an idle day keeps, and what a year of history costs a new instance."""

import asyncio
import json
import time
from collections import defaultdict
from contextlib import aclosing, closing
from functools import partial
from random import Random
from statistics import median

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fillgate.audit.reader import AuditEntry
from fillgate.log import TopicPartition, open_log
from fillgate.runner.driver import Driver
from fillgate.runner.live.partition_runner import QUIET_CHECKPOINT_INTERVAL
from fillgate.runner.replay.partition import Start, replay_partition
from fillgate.runner.state.snapshots import Position, SnapshotFolder
from fillgate.runner.state.store import Store
from fillgate_core.claims.signatures import seal
from fillgate_core.engine import StepContext
from fillgate_schemas.audit import CheckpointRecord
from fillgate_schemas.records import Record
from fillgate_schemas.times import DAY, HOUR, MILLISECOND, calendar_date, format_time
from fillgate_schemas.topics import INPUTS, Topic
from tests.benchmarks.bench import timed
from tests.benchmarks.workload import SYMBOLS
from tests.support.cli import COMMAND
from tests.support.idle import POLL, IdleGate
from tests.support.site import Site

AGENTS = 100
_SEALER = partial(seal, Ed25519PrivateKey.generate())
_STEPS_A_DAY = DAY // QUIET_CHECKPOINT_INTERVAL
_TRADING = range(87, 127)
"""The steps of a weekday in which each agent has an even chance of a fill."""
_POLICY = {"default": {"required": ["trades"], "min_trades": 0, "max_total_loss": 10**6}}


async def idle_day(folder, hours):
    """The real commit loop, a second at a time. The first hour is not counted."""
    site = Site(folder)
    query = """
        SELECT sum(length(value)) FILTER (WHERE topic != 'fills'), sum(length(value)),
        (SELECT (page_count - freelist_count) * page_size
         FROM pragma_page_count, pragma_freelist_count, pragma_page_size) FROM records
    """
    async with IdleGate(site.path, AGENTS, _SEALER) as gate:
        await gate.idle_for(HOUR)
        [before] = site.sql(query)
        await gate.idle_for(hours * HOUR)
        [after] = site.sql(query)
    site.path.unlink()
    names = ("MB besides watermarks", "MB with them", "MB of the file")
    return {n: (b - a) / 1e6 * 24 / hours for n, a, b in zip(names, before, after, strict=True)}


class _Writer:
    """Writes what a gate keeps for ever, ten minutes at a time, and a snapshot each day."""

    def __init__(self, log, driver):
        self._log, self._driver, self._random = log, driver, Random(3)
        self._unwritten, self._ends = defaultdict(list), defaultdict(int)
        self._cash, self._held = defaultdict(lambda: 10**6), defaultdict(int)
        self._trades, self._inputs = defaultdict(int), defaultdict(list)
        self.checkpoints = []
        """The one that begins each day."""

    async def day(self, start):
        is_weekday = calendar_date(start // DAY).weekday() < 5
        if self._ends:
            position = Position(self._ends[Topic.AUDIT], self._ends[Topic.GATES])
            await self._driver.save_snapshot(position, partial(self._step, start))
            last = self._unwritten[Topic.AUDIT][-1]
            self.checkpoints.append(AuditEntry(0, last.offset, None, last.value))
        else:
            self._send(Topic.CONTROL, start, type="policy", by="ops", why="a year", policy=_POLICY)
            self._state_accounts(start)
        for number in range(_STEPS_A_DAY):
            at = start + number * QUIET_CHECKPOINT_INTERVAL
            if is_weekday and number in _TRADING:
                self._trade(at + 1)
            elif is_weekday and number == _TRADING.stop:
                self._state_accounts(at + 1)
            for ts in range(at + POLL, at + QUIET_CHECKPOINT_INTERVAL + 1, POLL):
                self._send(Topic.FILLS, ts, type="watermark", source="feed", ts=format_time(ts))
            await self._step(ts)
        for topic, records in self._unwritten.items():
            await self._log.copy_in(TopicPartition(topic), records)
        self._unwritten.clear()

    def _trade(self, at):
        random, ts = self._random, format_time(at)
        for symbol in SYMBOLS:
            price = random.randrange(90, 110)
            self._send(Topic.PRICES, at, type="mark", symbol=symbol, ts=ts, price=price)
        for number in random.sample(range(AGENTS), AGENTS // 2):
            agent, symbol = f"agent-{number}", SYMBOLS[(number + random.randrange(5)) % 20]
            held, price = self._held[agent, symbol], random.randrange(90, 110)
            self._held[agent, symbol], self._trades[agent] = (
                10 - held,
                self._trades[agent] + held // 10,
            )
            self._cash[agent] += price * (10 if held else -10)
            trade = {"symbol": symbol, "side": "sell" if held else "buy", "qty": 10, "price": price}
            self._send(Topic.FILLS, at, agent=agent, source="feed", ts=ts, id=at, **trade)

    def _state_accounts(self, at):
        for agent in (f"agent-{number}" for number in range(AGENTS)):
            balance = {"type": "balance", "currency": "USD", "amount": self._cash[agent]}
            self._send(Topic.FILLS, at, agent=agent, source="feed", ts=format_time(at), **balance)
            self._send(Topic.CLAIMS, at, agent=agent, scorecard={"trades": self._trades[agent]})

    def _send(self, topic, at, **document):
        self._inputs[topic].append(self._keep(topic, at, None, json.dumps(document).encode()))

    def _keep(self, topic, at, key, value):
        self._unwritten[topic].append(Record(self._ends[topic], at // MILLISECOND, key, value))
        self._ends[topic] += 1
        return self._unwritten[topic][-1]

    async def _step(self, at, snapshot=None):
        inputs = {topic: self._inputs.pop(topic, []) for topic in INPUTS}
        context = StepContext(at, at, snapshot=snapshot, checkpoint=True)
        for record in await self._driver.step(context, inputs, _SEALER):
            self._keep(record.topic, at, record.key, record.value)


async def _write(path, shared, days):
    async with (
        open_log(str(path), create=True) as log,
        aclosing(Driver(0, 1, Store(SnapshotFolder(shared, 0)))) as driver,
    ):
        await log.create(1)
        writer, today = _Writer(log, driver), time.time_ns() // DAY
        for day in range(today - days, today):
            await writer.day(day * DAY)
    return writer.checkpoints


async def _replay_seconds_by_day(path, start):
    ended = {}

    async def note(_, step):
        ended[(step.context.at - 1) // DAY] = time.monotonic()

    async with open_log(str(path)) as log:
        await replay_partition(log, 0, note, start)
    return {day: ended[day] - ended[day - 1] for day in ended if day - 1 in ended}


def after_a_year(folder, days):
    """Each command has an empty state folder, and shared snapshots that are a day old."""
    with closing(Site(folder)) as site:
        shared = folder / "shared"
        checkpoints = asyncio.run(_write(site.path, shared, days))
        week_ago = checkpoints[-7].parse(CheckpointRecord)
        start = Start(week_ago.step.n, week_ago.seq, folder / "none", shared)
        by_day = asyncio.run(_replay_seconds_by_day(site.path, start))
        idle = [s for day, s in by_day.items() if calendar_date(day).weekday() >= 5]
        (kept := folder / "kept.jsonl").write_bytes(checkpoints[-1].value)

        def seconds(state, *command):
            env = {"FILLGATE_SNAPSHOT_DIR": str(shared), "FILLGATE_STATE_DIR": str(folder / state)}
            return timed(*COMMAND, *command, env=site.env | env).seconds

        figures = {
            "replay of an idle day s": max(idle),
            "of a trading day s": max(by_day.values()),
            "replay --from a day ago s": seconds("auditor", "replay", "--from", kept),
            "takeover s": seconds("new", "run", "--until-idle"),
            "first explain s": seconds("reader", "explain", "agent-7"),
            "explain s": median(seconds("reader", "explain", "agent-7") for _ in range(5)),
            "snapshots MB": sum(path.stat().st_size for path in shared.glob("*/*")) / 1e6,
            "log MB": site.path.stat().st_size / 1e6,
        }
        verdict = site.sql("SELECT value FROM records WHERE instr(value, '\"verdict\",') LIMIT 999")
        assert all(json.loads(value)["reconciled"] for (value,) in verdict)
    return figures

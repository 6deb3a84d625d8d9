"""A large fleet on one partition: each agent has a feed of its own, and ten marked positions."""

import json
import os
import time
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from fillgate_schemas.times import MINUTE, SECOND, parse_moment
from tests.benchmarks.workload import Sender
from tests.support.site import stop

_COMMON = "required = ['trades']\nmin_trades = 0\n"
POLICIES = {"no-limits": _COMMON, "a-daily-loss-limit": _COMMON + "max_daily_loss = 5000"}
_SYMBOLS, _HELD = 1000, 10
_POLL_S, _STATEMENT_S, _CLAIM_S = 10, 60, 300
_TICKS_A_SECOND = 10
_WARM_UP_S = 30


def _evidence(sender, number, at, **fields):
    record = {"agent": f"agent-{number}", "source": f"feed-{number}", "ts": at, **fields}
    sender.fill(record["agent"], json.dumps(record))


def _state(sender, number, at):
    _evidence(sender, number, at, type="balance", currency="USD", amount=10_000)


def _mark(sender, symbol, at):
    price = 100 + at // SECOND % 7
    sender.mark(json.dumps({"type": "mark", "symbol": f"S{symbol}", "ts": at, "price": price}))


def _send(servers, prefix, agents, seconds):
    """Each feed polls, and states its account, as often as ours do. So does the price feed."""
    sender, began = Sender(servers, prefix, 1), time.monotonic()

    def due(count, every_s):
        return range(tick % (every_s * _TICKS_A_SECOND), count, every_s * _TICKS_A_SECOND)

    for tick in range(seconds * _TICKS_A_SECOND):
        time.sleep(max(0, began + tick / _TICKS_A_SECOND - time.monotonic()))
        sender.collect_receipts()
        now = time.time_ns()
        for symbol in due(_SYMBOLS, _POLL_S):
            _mark(sender, symbol, now)
        for number in due(agents, _STATEMENT_S):
            _state(sender, number, now)
        for number in due(agents, _POLL_S):
            watermark = {"type": "watermark", "source": f"feed-{number}", "ts": now}
            sender.fill("", json.dumps(watermark))
        for number in due(agents, _CLAIM_S):
            sender.claim(f"agent-{number}", scorecard={"trades": 0})
    sender.flush()


def _processor_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def keeping_up(topics, agents, seconds):
    sender, began = topics.sender, time.time_ns() - MINUTE
    for symbol in range(_SYMBOLS):
        _mark(sender, symbol, began)
    for number in range(agents):
        for held in range(_HELD):
            symbol = f"S{(number + 97 * held) % _SYMBOLS}"
            _evidence(sender, number, began, symbol=symbol, side="buy", qty=1, price=100)
        _state(sender, number, began)
        if number % 1000 == 0:
            sender.flush()
    sender.flush()
    topics.timed("run", "--until-idle")

    settings = {"bootstrap.servers": topics.servers, "group.id": "watcher"}
    watcher = Consumer(settings | {"isolation.level": "read_committed"})
    watcher.assign([TopicPartition(f"{topics.prefix}gates", 0, 0)])
    arguments = (topics.servers, topics.prefix, agents, _WARM_UP_S + seconds)
    load = get_context("spawn").Process(target=_send, args=arguments)
    gate = topics.start("run")
    load.start()
    _heartbeats(watcher, _WARM_UP_S)
    used, start = _processor_s(gate), time.time_ns()
    beats = _heartbeats(watcher, seconds)
    used = _processor_s(gate) - used
    memory = Path(f"/proc/{gate.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    seen = [start, *(at for at, _ in beats), time.time_ns()]
    load.join()
    stop(gate)
    watcher.close()
    return {
        "share of one core": used / seconds,
        "longest gap s": max(b - a for a, b in pairwise(seen)) / SECOND,
        "furthest behind s": max((at - drained for at, drained in beats), default=0) / SECOND,
        "peak MB": int(memory) / 1024,
    }


def _heartbeats(watcher, seconds):
    """When each was seen, and the time up to which it says that the input is read."""
    beats, until = [], time.monotonic() + seconds
    while time.monotonic() < until:
        value = record.value() if (record := watcher.poll(0.2)) else b""
        if b'"heartbeat"' in value[:40]:
            beats.append((time.time_ns(), parse_moment(value.split(b'"')[11].decode()).ns))
    return beats

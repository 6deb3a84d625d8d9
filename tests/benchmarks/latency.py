"""From sending a claim, or a limit-breaking fill, to a read_committed client seeing the answer."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from multiprocessing import get_context
from statistics import median, quantiles

from confluent_kafka import Consumer, TopicPartition

from fillgate_schemas.times import MINUTE
from tests.benchmarks.bench import PEERS
from tests.benchmarks.workload import AGENTS, FILLS_PER_MARK, Sender, Workload
from tests.support.site import stop

POLICY = """
max_unknown_agents = 10000
[default]
settle = 0
required = ['trades']
min_trades = 0
max_drawdown = 1000000000
"""
HEAVY, LIGHT = 10_000, 2_000
"""Fills a second."""
_TICKS_A_SECOND = 100
PROBES_A_SECOND = 20
_WARM_UP_S = 10
_STATEMENT_EVERY_S = 60


@contextmanager
def gate(topics):
    process = topics.start("run", "--signing-key", topics.key)
    try:
        yield
    finally:
        stop(process)


@contextmanager
def relay(topics):
    command = [sys.executable, PEERS / "bare.py", "relay", topics.servers, topics.prefix]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def _send(servers, prefix, seconds, rate):
    """Each probe is a new agent, whose name holds the time."""
    workload, sender, began = Workload(), Sender(servers, prefix, 1), time.monotonic()
    for agent in AGENTS:
        sender.fill(*workload.balance(agent, time.time_ns() - MINUTE))
    statements = _STATEMENT_EVERY_S * _TICKS_A_SECOND // len(AGENTS)
    for tick in range((_WARM_UP_S + seconds) * _TICKS_A_SECOND):
        time.sleep(max(0, began + tick / _TICKS_A_SECOND - time.monotonic()))
        sender.collect_receipts()
        now = time.time_ns()
        for number in range(rate // _TICKS_A_SECOND):
            sender.fill(*workload.next_fill(now))
            if number % FILLS_PER_MARK == 0:
                sender.mark(workload.mark(now + number))
        if tick % statements == 0:
            sender.fill(*workload.balance(AGENTS[tick // statements % len(AGENTS)], now))
        kind = {0: "claim", 2: "fill"}.get(tick % (_TICKS_A_SECOND // PROBES_A_SECOND))
        is_warm = tick >= _WARM_UP_S * _TICKS_A_SECOND
        probe = f"probe {kind if is_warm else 'warming'} {time.time_ns()}"
        if kind == "claim":
            sender.claim(probe, scorecard={"trades": 0})
        elif kind == "fill":
            loss = {"type": "close", "agent": probe, "ts": now, "pnl": -2e9}
            sender.fill(probe, json.dumps(loss))
    sender.flush()


def latencies(topics, answering, seconds, rate=HEAVY):
    """Each probe's time in milliseconds, for claims and for fills."""
    settings = {"bootstrap.servers": topics.servers, "group.id": "watcher"}
    watcher = Consumer(settings | {"isolation.level": "read_committed"})
    watcher.assign([TopicPartition(f"{topics.prefix}gates", 0, 0)])
    taken = {"claim": {}, "fill": {}, "warming": {}}
    arguments = (topics.servers, topics.prefix, seconds, rate)
    load = get_context("spawn").Process(target=_send, args=arguments)
    with answering(topics):
        load.start()
        deadline = time.monotonic() + _WARM_UP_S + seconds + 120
        while len(taken["claim"]) + len(taken["fill"]) < 2 * PROBES_A_SECOND * seconds:
            assert not load.exitcode and time.monotonic() < deadline, (
                "some probes were never answered"
            )
            record = watcher.poll(1)
            if record is not None and (record.key() or b"").startswith(b"probe"):
                _, kind, sent = record.key().decode().split()
                taken[kind].setdefault(sent, (time.time_ns() - int(sent)) / 1e6)
        load.join()
    watcher.close()
    return {kind: list(taken[kind].values()) for kind in ("claim", "fill")}


def percentiles(times):
    return {"p50": median(times), "p99": quantiles(times, n=100)[-1]}

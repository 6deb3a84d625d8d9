"""What one agent's heaviest loads do to another's verdicts, and to the heartbeats."""

import json
import time
from itertools import pairwise
from statistics import quantiles

from confluent_kafka import Consumer, TopicPartition

from fillgate_schemas.times import DAY, MILLISECOND, format_time
from tests.benchmarks.workload import START
from tests.support.site import stop

POLICY = "required = ['trades']\nmin_trades = 0\nmax_claims_per_minute = 1000000"
_BETWEEN_PROBES_S = 0.02


def _fill(number, at):
    side, price = ("buy", "sell")[number % 2], 100 + number % 7
    fields = {"agent": "heavy", "id": str(number), "ts": format_time(at), "symbol": "X"}
    return json.dumps(fields | {"side": side, "qty": 1, "price": price})


def loads(topics, fills):
    """`heavy` has half of its fills on each of two days."""
    sender, half = topics.sender, fills // 2
    times = [START + n // half * DAY + n % half * 10 * MILLISECOND for n in range(fills)]
    for number, at in enumerate(times):
        sender.fill("heavy", _fill(number, at))
        if number % 50_000 == 0:
            sender.flush()
    sender.flush()
    topics.timed("run", "--until-idle")
    whole = {"since": format_time(START - 1), "as_of": format_time(times[-1])}

    def claims_about_the_past():
        for number in range(400):
            at = times[number % 2 * half + number * 7919 % half]
            sender.claim("heavy", as_of=format_time(at), scorecard={"trades": 0})

    def long_windows():
        for number in range(8):
            since = format_time(times[number])
            sender.claim("heavy", **whole | {"since": since}, scorecard={"trades": 0})

    def late_mark():
        topics.publish("prices", {"type": "mark", "symbol": "Y", "price": 1, "ts": whole["since"]})

    each_load = {
        "nothing": lambda: None,
        "400 claims about the past": claims_about_the_past,
        "eight false claims over all its fills": long_windows,
        "a late mark, once those have failed": late_mark,
        "then a fill before all the others": lambda: sender.fill("heavy", _fill(-1, START - 1)),
    }
    settings = {"bootstrap.servers": topics.servers, "group.id": "watcher"}
    watcher = Consumer(settings | {"isolation.level": "read_committed", "fetch.wait.max.ms": 10})
    watcher.assign([TopicPartition(f"{topics.prefix}gates", 0, 0)])
    gate = topics.start("run")
    try:
        _probe(sender, watcher, 5)
        for name, apply in each_load.items():
            apply()
            yield name, _probe(sender, watcher, 15)
            if apply is long_windows:
                while sum(r["agent"] == "heavy" for r in topics.tail("audit", "verdict")) < 408:
                    time.sleep(10)
                _probe(sender, watcher, 5)  # reads what has come meanwhile
        yield "that work, and is halted", {"halt ms": _halt(topics, watcher)}
    finally:
        stop(gate)
        watcher.close()


def _probe(sender, watcher, seconds):
    taken, beats, until = [], [time.monotonic()], time.monotonic() + seconds
    while (began := time.monotonic()) < until:
        sender.claim("bystander", claim_id=(name := str(time.time_ns())), scorecard={"trades": 0})
        sender.flush()
        while True:
            assert time.monotonic() < began + 300, "a probe was never answered"
            value = record.value() if (record := watcher.poll(1)) else b""
            if b'"heartbeat"' in value:
                beats.append(time.monotonic())
            elif name.encode() in value:
                break
        taken.append(1000 * (time.monotonic() - began))
        time.sleep(_BETWEEN_PROBES_S)
    cuts = quantiles(taken * 2, n=100, method="inclusive")
    gap = max(b - a for a, b in pairwise([*beats, time.monotonic()]))
    return {"p50 ms": cuts[49], "p99 ms": cuts[98], "worst ms": max(taken), "longest gap s": gap}


def _halt(topics, watcher):
    """From the log's receipt of the halt to the event's."""
    topics("halt", "heavy", "--why", "benchmark")
    while b"HALTED" not in (record.value() if (record := watcher.poll(1)) else b""):
        pass
    assert b"CATCHING_UP" in record.value(), "its work was over"
    control = Consumer({"bootstrap.servers": topics.servers, "group.id": "control"})
    control.assign([TopicPartition(f"{topics.prefix}control", 0, 1)])
    halt = control.poll(30)
    control.close()
    return record.timestamp()[1] - halt.timestamp()[1]

"""Catching up on a backlog, and replaying it."""

import json
import sys
from datetime import datetime
from decimal import Decimal

from tests.benchmarks.bench import PEERS, timed
from tests.benchmarks.workload import AGENTS, SCORECARD, publish_history

PARTITIONS = 4


def catch_up(topics):
    """The seconds from being given the partitions to exit, and the peak memory."""
    live = topics.timed("run", "--until-idle", "--signing-key", topics.key)
    lines = map(json.loads, live.stderr.splitlines())
    assigned = next(line["timestamp"] for line in lines if line["event"] == "assigned")
    return live.ended - datetime.fromisoformat(assigned).timestamp(), live.peak_mb


def gate_on_history(topics, size):
    """Publishes the workload, and returns it with fillgate's figures."""
    workload = publish_history(topics.sender, size)
    run = ["run", "--until-idle", "--signing-key", topics.key]
    seconds, peak_mb = catch_up(topics)
    replay = ["replay", "--public-key", topics.public_key, "--jobs"]
    figures = {
        "fillgate live": workload.count / seconds,
        "peak MB": peak_mb,
        "restart s": topics.timed(*run).seconds,
        "replay s": topics.timed(*replay, 1).seconds,
        "replay on 2 cores s": topics.timed(*replay, 2).seconds,
    }
    figures["fillgate replay"] = workload.count / figures["replay s"]
    check_pnl(topics, workload)
    return workload, figures


def check_pnl(topics, workload):
    for agent in AGENTS:
        topics.sender.claim(agent, claim_id="last", scorecard=SCORECARD)
    topics.sender.flush()
    topics.timed("run", "--until-idle")
    last = [verdict for verdict in topics.tail("audit", "verdict") if verdict["claim_id"] == "last"]
    pnl = sum(Decimal(verdict["metrics"][-1]["recomputed"]) for verdict in last)
    assert pnl == workload.pnl, f"fillgate has a PnL of {pnl}, not {workload.pnl}"


def peers_on_history(topics, workload, peers):
    """Fills a second for each peer, on the same topic."""
    where = [topics.servers, f"{topics.prefix}fills", workload.count + workload.balances]
    reports = {"bare fetch": timed(sys.executable, PEERS / "bare.py", "fetch", *where).reported}
    for name, command in peers.items():
        reports[name] = timed(*command, *where, topics.directory / name).reported
        assert Decimal(reports[name]["pnl"]) == workload.pnl, f"{name}: {reports[name]}"
    return {name: workload.count / report["seconds"] for name, report in reports.items()}

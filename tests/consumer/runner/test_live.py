"""The live gate, driven by the real commands on both logs."""

import asyncio
import json
import subprocess
from hashlib import sha256

import pytest

from fillgate.runner.live import input_reader
from fillgate.runner.live.partition_runner import Environment, take_partition
from fillgate_core.engine import costs
from tests.support.cli import eventually, json_lines, shared_data
from tests.support.engine import card
from tests.support.site import closed, stop


def test_a_real_account_opens_and_one_extra_win_blocks(site):
    fills = shared_data("ibkr_usd_fills.jsonl")
    agent = json.loads(fills.read_text().partition("\n")[0])["agent"]
    true = {"trades": 39, "wins": 33, "losses": 6, "active_days": 44}
    true |= {"win_rate": 0.846, "realized_pnl": "105241.91"}
    site("init")
    site("publish", "fills", fills)
    site("check", agent, expect=2)
    gate = site.start("run")
    site.claim(true, agent)
    site.await_reasons([], agent)
    site("check", agent, expect=0)
    site.claim(true | {"wins": 34}, agent)
    site.await_reasons(["DIVERGENT"], agent)
    site("check", agent, expect=1)
    stop(gate)
    assert site("replay").stdout.startswith("IDENTICAL")


@pytest.mark.parametrize("end", [stop, subprocess.Popen.kill], ids=["sigterm", "sigkill"])
def test_a_restart_in_mid_stream_loses_and_repeats_nothing(site, end):
    agents = [f"agent-{n}" for n in range(6)]
    site("init", "--partitions", "2")
    site.policy()

    def send(batch):
        fills = [closed(1, agent, id=f"{batch}-{n}") for agent in agents for n in range(200)]
        site.publish("fills", *fills, *fills[:7])
        scorecard = card(*[1] * 200 * (batch + 1))
        claims = [{"agent": a, "claim_id": f"{a}/{batch}", "scorecard": scorecard} for a in agents]
        site.publish("claims", *claims)

    gate = site.start("run")
    send(0)
    eventually(lambda: len(site.tail("audit", "verdict")) == len(agents))
    send(1)
    end(gate)
    site.run_until_idle()

    verdicts = site.tail("audit", "verdict")
    assert sorted(v["claim_id"] for v in verdicts) == [f"{a}/{n}" for a in agents for n in (0, 1)]
    assert all(verdict["reconciled"] for verdict in verdicts)
    events = site.tail("gates", "gate")
    for agent in agents:
        own = [event for event in events if event["agent"] == agent]
        assert [event["seq"] for event in own] == list(range(len(own)))
        assert (own[-1]["state"], own[-1]["scorecard"]["trades"]) == ("OPEN", 400)
    site("replay")


def test_bad_records_are_audited_and_the_gate_carries_on(site):
    site("init")
    site.policy()
    bad = ["{not json", '{"agent":"b","ts":0,"type":"close","pnl":1e999999999}', "[" * 40]
    bad.append(json.dumps({"agent": "c", "scorecard": {}, "note": "x" * 70_000}))
    site("publish", "claims", "-", "--raw", stdin="\n".join(bad))
    site("publish", "fills", "-", "--raw", stdin=bad[1] + "\n" + json_lines(closed(5)))
    site.claim(card(5))
    site.run_until_idle()
    faults = [(fault["topic"], fault["offset"]) for fault in site.tail("audit", "fault")]
    assert sorted(faults) == [*(("claims", n) for n in range(len(bad))), ("fills", 0)]
    assert site.reasons() == []
    assert "BAD_EVIDENCE" in site.reasons("b")
    site("waive", "--agent", "b", "--by", "ops")
    site.run_until_idle()
    assert "BAD_EVIDENCE" not in site.reasons("b")


def test_the_chain_checks_with_sha256_alone(file_site):
    file_site.publish("fills", closed(5))
    file_site.claim(card(5))
    file_site.run_until_idle("--policy", file_site.policy_file(""))
    lines = file_site("tail", "audit").stdout.splitlines()
    hashes = ["0" * 64] + [sha256(line.encode()).hexdigest() for line in lines]
    assert [json.loads(line)["prev"] for line in lines] == hashes[:-1]
    cited = file_site.tail("gates", "gate")[-1]["audit"]
    assert hashes[cited["seq"] + 1] == cited["hash"]


@pytest.mark.parametrize("command", [["check", "a"], ["replay"], ["tail", "audit"]])
def test_reading_a_log_that_is_not_there_creates_nothing(site, command):
    assert site(*command, expect=2).stderr.startswith("fillgate: ")
    assert not site.path.exists()


def test_a_backlog_of_costly_claims_holds_back_the_first_heartbeat_only_so_long(quick, monkeypatch):
    monkeypatch.setattr(input_reader, "MOST_STEPS_HELD_BACK", 50)
    monkeypatch.setattr(costs, "AGENT_STEP", 1)
    quick("init")
    quick.policy("max_claims_per_minute = 9999")
    quick.publish("fills", *(closed(1, id=str(n)) for n in range(200)))
    quick.publish("claims", *[{"agent": "a", "since": "2026-06-01", "scorecard": card(1)}] * 3100)

    async def take_steps():
        async with quick.open() as log, take_partition(Environment(log, 1), 0, None) as runner:
            while not runner.input_reader.is_idle and runner.engine.state.chain.steps < 100:
                await runner.take_step()
                await asyncio.sleep(0.001)

    asyncio.run(take_steps())
    assert quick.tail("gates", "heartbeat")


def test_a_backlog_of_ordinary_claims_is_judged_in_full(quick):
    quick("init")
    quick.policy("max_claims_per_minute = 9999")
    quick.publish("fills", closed(1))
    quick.publish("claims", *[{"agent": "a", "scorecard": card(1)}] * 3100)
    quick.run_until_idle()
    assert (len(quick.tail("audit", "verdict")), quick.tail("audit", "unjudged")) == (3100, [])

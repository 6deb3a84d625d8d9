"""What a gate event says, and what the engine tells its runner about each cause."""

import re

import pytest

from fillgate_core.engine import policies
from fillgate_core.engine.causes import Cause
from fillgate_schemas.gates import Reason
from fillgate_schemas.rule_sets import RULES_1
from fillgate_schemas.topics import Topic
from tests.support.engine import (
    Rig,
    balance,
    card,
    close,
    fill,
    mark,
    opened,
    statement,
    transfer,
    watermark,
    when,
)


def causes(rig):
    rig.step()
    return rig.engine.partition.agents["a"].causes


def test_an_open_gate_names_its_claim_its_lease_and_its_capital():
    rig = Rig(claim_ttl=60, max_capital=500)
    rig.send("fills", close(10))
    rig.claim(card(10), claim_id="c")
    rig.step()
    expected = {"state": "OPEN", "claim_id": "c", "completeness": "settle", "valid_until": when(60)}
    expected |= {"size": "1", "capital": "500", "max_capital": "500"}
    assert {name: rig.gate()[name] for name in expected} == expected
    rig.command("halt", id="h", agent="a")
    rig.step()
    assert (rig.gate()["size"], rig.gate()["capital"]) == ("0", "0")


def test_rules_1_say_nothing_of_size_or_shadow_even_when_blocked():
    rig = opened(rules=RULES_1)
    rig.command("halt", id="h", agent="a")
    rig.command("release", id="another")
    assert rig.reasons() == ["HALTED"]
    assert not rig.gate().keys() & {"size", "capital", "max_capital", "balanced_at", "shadow"}


def test_its_scorecard_has_trades_and_equity_though_the_venues_clock_is_ahead():
    rig = Rig()
    rig.send("fills", transfer(100), close(10, at=2))
    rig.step()
    assert (rig.gate()["scorecard"]["trades"], rig.gate()["scorecard"]["equity"]) == (1, "110")


def test_balanced_at_is_news_when_it_appears_enters_a_new_hour_goes_back_or_vanishes():
    rig = opened()
    for record in (
        *(balance(5, at=at) for at in (-70, -60, 1, 2)),
        balance(0, at=0, account="b"),
        close(0, at=3, account="c"),
    ):
        rig.send("fills", record)
        rig.step()
    assert [event["balanced_at"] for event in rig.gates[1:]] == [when(-70), when(1), when(0), None]


def test_a_cause_carries_what_an_operator_would_release_or_waive():
    rig = opened(latch=True, max_total_loss=5)
    rig.claim(card(11), claim_id="c")
    rig.command("halt", id="h", agent="a")
    offset = rig.send("fills", close(-20, at=1), fill("buy", 2, 1), statement(1))
    rig.send("prices", mark(1, at=-100))
    found = causes(rig)
    assert found[Reason.DIVERGENT] == [
        Cause("latched until latch-1 is released", "latch-1", None),
        Cause("claim c", None, None),
    ]
    assert [cause.release for cause in found[Reason.HALTED]] == ["h"]
    assert [cause.fault for cause in found[Reason.BAD_EVIDENCE]] == [(Topic.FILLS, offset)]
    [hold] = found[Reason.LIMIT]
    assert re.fullmatch(rf"max_total_loss: .* held until {hold.release} is released", hold.text)


@pytest.mark.parametrize(("halts", "more"), [("xyz", ""), ("xyzw", "; and more")])
def test_details_say_so_only_when_they_leave_a_cause_out(halts, more):
    rig = opened()
    for halt in halts:
        rig.command("halt", id=halt, agent="a")
    assert rig.details()["HALTED"] == "; ".join(f"halt {n} by ops: test" for n in "xyz") + more


def test_a_flood_of_faults_costs_a_gate_only_enough_causes_to_say_that_there_are_more():
    rig = opened()
    rig.send("fills", *[close(None)] * 9)
    assert len(causes(rig)[Reason.BAD_EVIDENCE]) == 4


def test_an_agent_that_is_being_refolded_says_so(monkeypatch):
    monkeypatch.setattr(policies, "REFOLD_ENTRIES", 1)
    rig = opened(close(0, at=1), close(0, at=2))
    rig.policy(fees="gross")
    assert rig.details() == {"CATCHING_UP": "its books are being folded under a new policy"}


def test_a_feed_at_the_limit_of_its_silence_is_alive_whatever_else_happens_then():
    rig = opened(close(0, at=1, source="feed"), watermark(0), require_watermarks=True)
    rig.step(60)
    rig.command("halt", id="h", agent="a")
    assert (rig.reasons(), rig.reasons(after=1e-9)) == (["HALTED"], ["STALE_FEED", "HALTED"])


def test_a_restarted_engine_knows_no_causes_until_its_first_step():
    rig = opened()
    rig.restart()
    agent = rig.engine.partition.find("a")
    assert (agent.causes, agent.balanced_at) == ({}, None)


def test_a_statement_that_waits_across_a_restart_is_audited_when_its_watermark_comes():
    rig = opened(balance(0, at=-200), watermark(0), balance(99, at=1, source="feed"))
    rig.restart()
    rig.send("fills", watermark(1))
    assert [record["type"] for record in rig.step()] == ["fault", "gate"]


def test_a_claim_that_waits_for_evidence_is_no_work():
    rig = opened()
    rig.claim(card(10), as_of=when(1))
    rig.step()
    assert not rig.engine.has_work


def test_updating_a_gate_again_sets_no_second_timer_for_the_same_deadline():
    rig = opened()
    for _ in range(3):
        rig.waive(rig.send("fills", close(None)))
        rig.step()
    assert len(rig.engine.partition.timers) == 1

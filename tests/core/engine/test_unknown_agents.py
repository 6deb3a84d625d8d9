"""Names with no evidence, when there are more of them than places."""

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fillgate_core.claims.signatures import public_key_of, sign_jws
from fillgate_schemas.rule_sets import NEWEST, RULES_1
from fillgate_schemas.times import SECOND
from tests.support.engine import (
    START,
    Rig,
    as_bytes,
    card,
    cash,
    when,
)


def crowded(rules=NEWEST, **default):
    rig = Rig(rules=rules)
    rig.policy({"max_unknown_agents": 2}, claim_ttl=95, **default)
    for name in ("old", "older")[::-1]:
        rig.claim(card(1), agent=name)
        rig.step(1)
    return rig


def arrive(rig, *names, after=0):
    rig.step(after)
    for name in names:
        rig.claim(card(), agent=name)
    rig.step()
    return sorted(rig.engine.state.agents)


def test_the_longest_silent_gives_up_its_place_once_its_lease_would_have_ended():
    rig = crowded()
    assert arrive(rig, "new", after=98.999) == ["old", "older"]
    assert arrive(rig, "new", "newer", after=0.001) == ["new", "old"]
    assert arrive(rig, "newer", after=1) == ["new", "newer"]
    assert rig.fields("lapsed", "agent") == [("older",), ("old",)]


def test_only_as_many_lapse_as_are_needed():
    assert arrive(crowded(), "new", after=999) == ["new", "old"]
    assert arrive(crowded(), "new", "newer", "newest", after=999) == ["new", "newer"]


def test_under_rules_1_none_does():
    assert arrive(crowded(RULES_1), "new", after=999) == ["old", "older"]


def test_a_name_that_still_claims_keeps_its_place():
    rig = crowded()
    assert arrive(rig, "older", "new", after=999) == ["new", "older"]
    assert arrive(rig, "newer", after=1) == ["new", "older"]


@pytest.mark.parametrize("in_the_same_step", [True, False])
def test_lapsing_clears_no_latch_and_events_go_on_counting(in_the_same_step):
    rig = crowded(latch=True, min_trades=0)
    if not in_the_same_step:
        arrive(rig, "new", after=999)
        rig.restart()
    assert arrive(rig, "new", "older", after=999) == ["new", "older"]
    assert "DIVERGENT" in rig.reasons("older")
    seqs = [event["seq"] for event in rig.gates if event["agent"] == "older"]
    assert seqs == list(range(len(seqs)))


def test_a_claim_under_an_old_key_does_not_come_back():
    rig = crowded(min_trades=0)
    arrive(rig, "older")
    arrive(rig, "new", "newer", after=999)
    rig.policy(claim_ttl=9999, min_trades=0, public_key="A" * 43)
    rig.send("fills", cash(0, agent="older"))
    assert rig.reasons("older") == ["NO_CLAIM"]


def test_a_lapsed_name_is_no_longer_let_through_in_shadow():
    rig = crowded(shadow=True)
    arrive(rig, "new", after=999)
    assert (rig.gate("older")["shadow"], rig.gate("old")["shadow"]) == (False, True)


def test_a_lower_limit_lapses_as_many_as_it_takes():
    rig = crowded()
    rig.policy({"max_unknown_agents": 1}, claim_ttl=95)
    assert arrive(rig, "new", after=999) == ["new"]


def test_a_name_heard_in_this_step_keeps_its_place():
    assert arrive(crowded(), "new", "old", "newer", after=999) == ["new", "old"]


def test_a_name_that_comes_back_is_judged_under_the_policy_of_the_day():
    rig = crowded(min_trades=0)
    arrive(rig, "new", after=999)
    rig.policy(claim_ttl=9999, min_trades=0, ignore=list(card(1)), required=["fees"])
    rig.send("fills", cash(0, at=1000, agent="older"))
    assert rig.reasons("older") == ["BAD_CLAIM"]


def test_a_name_with_decisions_comes_back_with_them():
    rig = crowded()
    rig.send("claims", {"type": "decision", "agent": "older", "symbol": "X", "action": "BUY"})
    arrive(rig, "new", "newer", after=0)
    assert arrive(rig, "new", "newer", after=999) == ["new", "newer"]
    rig.send("fills", cash(0, agent="older"))
    rig.step()
    assert rig.gate("older")["skill"]["state"] == "ACCRUING"


def test_a_name_that_comes_back_after_its_key_was_taken_away_has_no_claim():
    key = Ed25519PrivateKey.generate()
    rig = Rig()
    rig.policy({"max_unknown_agents": 1}, claim_ttl=1, public_key=public_key_of(key))
    for name in ("old", "new"):
        claim = {"agent": name, "scorecard": card(), "aud": "fillgate", "nonce": 1}
        rig.send("claims", {"agent": name, "jws": sign_jws(key, as_bytes(claim))})
        rig.step()
        rig.step(99)
    rig.policy(claim_ttl=9999, min_trades=0)
    rig.send("fills", cash(0, agent="old"))
    assert (rig.reasons("old"), rig.fields("lapsed", "agent")) == (["NO_CLAIM"], [("old",)])


def test_a_name_can_lapse_in_the_step_that_halts_everyone():
    rig = crowded()
    rig.step(999)
    rig.command("halt", id="all", agent="*")
    rig.claim(card(), agent="new")
    rig.step()
    assert sorted(rig.engine.state.agents) == ["new", "old"]
    assert "HALTED" in rig.gate("older")["reasons"]


def test_a_name_that_comes_back_is_held_to_the_new_policy_at_once():
    rig, terms = Rig(), {"min_trades": 0, "settle": 5, "claim_ttl": 20}
    rig.policy({"max_unknown_agents": 1}, **terms)
    for name in "ab":
        rig.claim(card(realized_pnl=1), name)
        for seconds in (0, 6, 1000):
            rig.step(seconds)
    rig.policy({"max_unknown_agents": 1}, **terms, required=["trades", "volume"])
    rig.step(1)
    rig.claim(card(), "a")
    assert "restatement" in [record["type"] for record in rig.step(1)]
    rig.command("halt", id="h", agent="a")
    rig.step(1)
    assert rig.replays()


def test_a_report_finds_a_lapsed_name_as_a_copy_under_its_present_policy():
    rig = crowded()
    rig.claim(card(1), "older", since=when(1))
    arrive(rig)
    arrive(rig, "new", "newer", after=999)
    rig.policy({"agents": {"older": {"claim_ttl": 7}}})
    rig.step()
    find = rig.engine.partition.find
    found = find("older")
    assert (found.name, found.policy.claim_ttl) == ("older", 7)
    assert found.history.at(START + 2 * SECOND, since=START + SECOND).totals.trades == 0
    assert found.history.market.marks.latest("X") is None
    found.state.standing.reasons.clear()
    assert find("older").state.standing.reasons == ["DIVERGENT", "UNSUPPORTED"]
    assert (find("new").name, find("nobody")) == ("new", None)


def test_a_step_in_which_a_name_comes_back_is_recorded():
    rig = crowded()
    arrive(rig, "new", after=999)
    rig.send("fills", cash(0, rig.elapsed, agent="older", type="open"))
    assert [record["type"] for record in rig.step()] == ["step"]

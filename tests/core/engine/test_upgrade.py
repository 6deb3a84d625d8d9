"""A log of rules 1 under this release: before, during and after its upgrade."""

import pytest

from fillgate_core.engine import evidence, policies
from fillgate_schemas.rule_sets import NEWEST, RULES_1
from fillgate_schemas.zones import installed_zone
from tests.support.engine import (
    DAY,
    bust,
    card,
    cash,
    close,
    fill,
    opened,
    settlement,
    watermark,
    when,
)


def installed(*fills, **default):
    """A log that release 1.0.0 began, and this release has taken over."""
    rig = opened(*fills, rules=RULES_1, **default)
    rig.rules = NEWEST
    return rig


def rules_named(records):
    return {(record["step"]["rules"], record["step"].get("revision")) for record in records}


def test_a_new_log_starts_under_the_newest_rules():
    rig = opened()
    assert rules_named(rig.audit) == {(2, None)}
    assert (rig.records("policy")[0]["rules"], rig.gate()["shadow"]) == (2, False)


def test_until_it_meets_something_new_it_writes_what_the_release_would():
    rigs = [installed(), opened(rules=RULES_1)]
    for rig in rigs:
        rig.send("fills", fill("buy", 1, 1, lot_size=-1), fill("buy", 1, 1, expires=when(-9 * DAY)))
        rig.send("fills", settlement("junk"), fill("buy", None, 1, expires="junk"))
        rig.command("accept", agent="a", offset=0, differences={})
        rig.policy(shadow=True, settle="junk")
        rig.policy(shadow=True)
        rig.policy(aliases={"x": "balance_change"})
        rig.policy(fees="gross")
        rig.claim(card(10, balance_change=10))
        rig.step(1)
    assert rigs[0].written == rigs[1].written
    assert [cause for [cause] in rigs[0].fields("fault", "cause")] == [
        'type is unknown (got "accept")',
        'policy.default.settle is not a number (got "junk")',
        "policy.default.shadow is not a known key",
        'policy.default.aliases.x is not a metric that fillgate computes (got "balance_change")',
        'type is unknown (got "settlement")',
        "qty is required",
    ]
    assert rigs[0].records("verdict")[-1]["metrics"][-1]["verdict"] == "UNSUPPORTED"


def test_the_release_took_an_upgrade_and_a_settlement_for_faults():
    rig = opened(rules=RULES_1)
    rig.command("upgrade")
    rig.send("fills", settlement(1))
    assert rig.reasons() == ["BAD_EVIDENCE"]
    assert (len(rig.records("fault")), rules_named(rig.audit)) == (2, {(1, None)})


def test_new_evidence_is_parked_until_the_upgrade():
    rig = installed(fill("buy", 1, 5))
    others = [settlement(1, symbol=f"other-{n}", fee=1) for n in range(500)]
    rig.send("fills", *others, settlement(0))
    parked = rig.step(1)
    assert [(r["type"], r["partition"], len(r["offsets"])) for r in parked] == [
        ("parked", 0, 500),
        ("parked", 0, 1),
    ]
    assert (parked[1]["offsets"], rules_named(parked)) == ([502], {(1, 1)})
    rig.restart()
    rig.upgrade()
    assert rig.reasons() == ["RESTATED"]
    assert rig.gate()["scorecard"]["realized_pnl"] == str(10 - 5 - 500)
    assert not [key for key in rig.engine.partition.pages if key[0] == "parked"]


AT_LEAST = {"type": "position", "qty": 1, "price": 3, "at_least": True}


def test_a_position_that_says_at_least_is_parked_too():
    rig = installed(fill("buy", 4, 5, at=-99))
    rig.send("fills", fill("buy", 1, 1, at=-50) | AT_LEAST)
    assert [record["type"] for record in rig.step(1)] == ["parked"]
    rig.upgrade()
    assert (rig.reasons(), rig.engine.state.parked) == ([], 0)


def test_the_release_took_at_least_for_the_exact_quantity():
    rig = opened(fill("buy", 4, 5, at=-99), rules=RULES_1)
    rig.send("fills", fill("buy", 1, 1, at=-50) | AT_LEAST)
    assert rig.reasons() == ["BAD_EVIDENCE"]


def test_an_upgrade_restates_what_it_changes_and_nothing_else():
    rig = installed(close(10, agent="b"), fill("buy", 1, 10, agent="b"))
    rig.send("fills", fill("sell", 1, 10, at=-99, agent="b", multiplier=100))
    offset = rig.claim(card(10, 990), agent="b")
    assert rig.reasons("b") == []
    command = rig.upgrade()
    records = rig.step()
    assert [(r["type"], r.get("agent")) for r in records] == [
        *[("policy", None), ("command", None)],
        *[("fault", "b"), ("restatement", "b"), ("gate", "a"), ("gate", "b")],
    ]
    assert (records[4]["state"], records[4]["size"]) == ("OPEN", "1")
    assert (records[0]["rules"], records[0]["offset"], records[0]["by"]) == (2, command, "ops")
    assert (records[1]["applied"], records[3]["offset"]) == (True, offset)
    assert rules_named(records) == {(2, None)}


@pytest.mark.parametrize("rules", [2, 1, 99])
def test_an_upgrade_that_leads_nowhere_changes_nothing(rules):
    rig = opened()
    rig.command("upgrade", rules=rules)
    assert [(r["type"], r["applied"]) for r in rig.step()] == [("command", False)]


def test_a_policy_that_the_new_rules_cannot_keep_stops_the_upgrade():
    rig = installed(timezone="Europe/Berlin")
    rig.upgrade()
    [command] = rig.step(zones={"America/New_York": installed_zone("America/New_York")}.get)
    assert (command["applied"], rules_named([command])) == (False, {(1, 1)})


def test_what_was_admitted_or_refused_stays_so():
    twice = [fill("buy", 1, 1, at=-DAY, id=7), fill("buy", 1, 2, id=7)]
    rig = installed()
    rig.send("fills", bust(7), *twice, fill("buy", 1, 4, at=-DAY, id=8), bust(8, source="p"))
    rig.send("fills", fill("buy", 1, 8, at=-DAY, id=9), bust(9, source="q"), watermark(0, "q"))
    rig.waive(7)
    assert rig.recomputed("volume") == "13"
    rig.upgrade()
    assert rig.recomputed("volume") == "9"  # only the bust that was still waiting looks back
    assert rig.fields("fault", "offset") == [(7,)]


def test_a_bust_that_still_waits_after_the_upgrade_keeps_its_source():
    rig = installed(bust(7, source="p"))
    rig.upgrade()
    rig.send("fills", watermark(0, "q"))
    assert rig.reasons() == []


def test_an_upgrade_revives_a_feed_that_an_old_watermark_retired():
    rig = installed(cash(0, source="feed"), watermark(0), watermark(-9, final=True))
    assert rig.reasons(after=100) == []
    rig.upgrade()
    assert rig.reasons() == ["STALE_FEED"]


def test_a_lot_size_from_before_the_upgrade_counts_after_it():
    bought = fill("buy", 2, 1, at=1, fee="0.1", fee_currency="X")
    rig = installed(bought, fill("sell", 1, 1, at=2, lot_size=1))
    rig.upgrade()
    rig.step(2)
    assert rig.recomputed("trades") == 2


def test_every_parked_record_is_taken_up_once(monkeypatch):
    monkeypatch.setattr(evidence, "_PARKED_PER_PAGE", 2)
    rig = installed()
    rig.send("fills", *[settlement(1, fee=2**n) for n in range(5)])
    rig.step()
    assert rig.engine.state.parked == 5
    rig.upgrade()
    assert (rig.recomputed("fees"), rig.engine.state.parked) == ("31", 0)


def test_only_rules_that_know_shadow_write_it():
    rig = installed()
    assert "shadow" not in rig.gate()
    rig.upgrade()
    rig.command("halt", id="h", agent="a")
    rig.step()
    assert rig.gate()["shadow"] is False


def test_a_bar_may_come_while_an_agent_still_follows_rules_1(monkeypatch):
    monkeypatch.setattr(policies, "REFOLD_ENTRIES", 1)
    rig = installed(fill("buy", 1, 10), cash(0), cash(0))
    assert rig.recomputed("unrealized_pnl") is None
    rig.upgrade()
    prices = dict.fromkeys(("open", "high", "low", "close"), 12)
    rig.send("prices", {"type": "bar", "symbol": "X", "date": "2026-06-02", **prices})
    assert "CATCHING_UP" in rig.reasons()
    rig.finish_work()
    assert "CATCHING_UP" not in rig.gate()["reasons"] and rig.replays()

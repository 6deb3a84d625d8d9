"""The time zones that a policy keeps, and refolds that take several steps."""

from base64 import b64decode

import pytest

from fillgate_core.engine import policies
from fillgate_schemas.rule_sets import NEWEST, RULES_1
from fillgate_schemas.zones import installed_zone
from tests.support.engine import (
    DAY,
    Rig,
    card,
    cash,
    close,
    opened,
    when,
)

TOKYO, NEW_YORK = installed_zone("Asia/Tokyo"), installed_zone("America/New_York")


def test_a_policy_keeps_its_zones_whatever_the_host_has_later():
    rig = Rig(timezone="Asia/Tokyo")
    rig.send("fills", close(1, at=-DAY + 60), close(1, at=-DAY + 4 * 3600))
    assert rig.recomputed("active_days") == 2
    zones = {name: b64decode(tzif) for name, tzif in rig.records("policy")[-1]["zones"].items()}
    assert zones == {"America/New_York": NEW_YORK, "Asia/Tokyo": TOKYO}
    rig.restart()
    rig.policy(timezone="Asia/Tokyo", min_trades=0)
    rig.step(zones={}.get)
    assert rig.recomputed("active_days") == 2


def test_setting_a_policy_again_takes_up_a_zones_new_rules():
    rig = Rig(timezone="Asia/Tokyo")
    rig.send("fills", close(1, at=-DAY + 60), close(1, at=-DAY + 4 * 3600))
    rig.step()
    rig.policy(timezone="Asia/Tokyo")
    rig.step(zones=lambda name: NEW_YORK)
    assert rig.recomputed("active_days") == 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (
            {"timezone": "localtime"},
            'names a time zone that is not IANA\'s (among "America/New_York", "localtime")',
        ),
        (
            {"session_timezone": "../zones"},
            'names a time zone that is not IANA\'s (among "../zones")',
        ),
        ({"currency": "ß" * 101}, "could not be read back: default.currency is longer than 200"),
    ],
)
def test_a_policy_that_could_not_be_replayed_is_a_fault(keys, cause):
    rig = opened()
    rig.policy(**keys)
    assert rig.details()["BAD_EVIDENCE"].startswith(f"control partition 0 offset 1: policy {cause}")
    assert rig.records("command") == []


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(policies, "REFOLD_ENTRIES", 200)


def long_history(rules=NEWEST):
    """Agent `a` has 600 entries and `b` 150. Each claims its PnL before fees."""
    rig = Rig(rules=rules)
    for agent, count in (("a", 600), ("b", 150)):
        rig.send("fills", close(10, agent=agent), *[cash(-1, agent=agent)] * (count - 1))
        rig.claim(card(10), agent=agent)
    rig.step()
    return rig


def finish(rig):
    steps = 0
    while rig.engine.has_work:
        assert rig.step(1)
        steps += 1
    return steps


def test_a_long_refold_takes_several_steps_and_halts_get_through(small_steps):
    rig = long_history()
    rig.policy(fees="gross")
    assert (rig.reasons("a"), rig.reasons("b")) == (["DIVERGENT", "CATCHING_UP"], [])
    rig.command("halt", id="h", agent="a")
    assert rig.reasons() == ["DIVERGENT", "CATCHING_UP", "HALTED"]
    assert finish(rig) == 1
    assert rig.reasons() == ["HALTED"]


def test_an_agent_goes_on_under_its_old_policy_and_misses_no_fill(small_steps):
    rig = long_history()
    rig.policy(fees="gross", min_trades=9)
    rig.step()
    rig.send("fills", close(5, at=-200))
    assert rig.recomputed("realized_pnl") == str(15 - 599)
    assert "NO_EVIDENCE" not in rig.gate()["reasons"]
    rig.restart()
    finish(rig)
    assert (rig.recomputed("realized_pnl"), "NO_EVIDENCE" in rig.reasons()) == ("15", True)


def test_a_newer_policy_starts_the_refold_again(small_steps):
    rig = long_history()
    rig.policy(fees="gross")
    rig.step()
    rig.step()
    rig.policy(since=when(-100))
    rig.step()
    assert finish(rig) == 3
    assert rig.recomputed("trades") == 0


def test_a_policy_that_changes_no_definition_takes_one_step(small_steps):
    rig = long_history()
    rig.policy(min_trades=9)
    assert rig.reasons() == ["DIVERGENT", "NO_EVIDENCE"]
    assert not rig.engine.has_work


@pytest.mark.parametrize(("release", "steps", "revision"), [(RULES_1, 0, None), (NEWEST, 3, 1)])
def test_rules_1_refolds_at_once_only_where_the_release_did(small_steps, release, steps, revision):
    rig = long_history(RULES_1)
    rig.rules = release
    rig.policy(fees="gross")
    rig.step()
    assert (finish(rig), rig.audit[-1]["step"].get("revision")) == (steps, revision)
    assert rig.reasons() == []


def test_the_checkpoints_of_an_old_fold_are_dropped():
    rig = Rig()
    rig.send("fills", *[cash(1)] * 300)
    rig.step()
    seen = []
    for fees in ("gross", "net", "gross"):
        rig.policy(fees=fees)
        rig.step()
        seen.append([key for key in rig.engine.partition.pages if key[0] == "ledger"])
    assert seen == [[("ledger", "a", 513)], [("ledger", "a", 512)], [("ledger", "a", 513)]]


def test_a_policy_that_leaves_an_agent_s_own_key_alone_keeps_its_claims():
    rig = Rig()
    keyed = {"agents": {"a": {"public_key": None}}}
    rig.policy(keyed, public_key="A" * 43)
    rig.send("fills", close(10))
    rig.claim(card(10))
    rig.step()
    rig.policy(keyed, public_key="A" * 43, claim_ttl=99)
    assert rig.reasons() == []


def test_a_zone_that_the_host_has_lost_is_kept_from_the_policy_before():
    rig = opened()
    rig.policy(min_trades=2)
    rig.step(zones=lambda name: None)
    assert rig.gate()["reasons"] == ["NO_EVIDENCE"]


def test_a_log_cannot_start_on_a_host_with_no_zones():
    with pytest.raises(ValueError, match="the first policy names a time zone"):
        Rig().step(zones=lambda name: None)


def test_a_policy_of_rules_1_is_still_read_under_them_after_a_restart():
    rig = opened(rules=RULES_1)
    rig.restart()
    assert rig.engine.partition.policy.rules is RULES_1

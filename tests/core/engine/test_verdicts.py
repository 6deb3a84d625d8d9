"""Which claim stands, when it is judged, and when it is judged again."""

import pytest

from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.support.engine import (
    Rig,
    card,
    cash,
    close,
    fill,
    opened,
    watermark,
    when,
)


def test_an_agent_is_blocked_until_a_claim_reconciles():
    rig = Rig()
    rig.send("fills", close(10), close(-4))
    assert rig.reasons() == ["NO_CLAIM"]
    rig.claim(card(10, -4), claim_id="c-1", as_of=when(-1))
    rig.step()
    gate, [verdict] = rig.gate(), rig.records("verdict")
    assert (gate["state"], gate["seq"], gate["claim_id"]) == ("OPEN", 1, "c-1")
    assert (gate["valid_until"], gate["completeness"]) == (when(3599), "settle")
    assert (gate["scorecard"]["trades"], gate["scorecard"]["realized_pnl"]) == (2, "6")
    assert verdict["metrics"][0] == {
        "name": "trades",
        "claimed": 2,
        "recomputed": 2,
        "verdict": "MATCH",
    }


def test_a_win_rate_over_no_trades_is_refused():
    rig = Rig()
    rig.claim(card(trades=12, win_rate=0.58))
    assert rig.reasons() == ["DIVERGENT", "UNSUPPORTED", "NO_EVIDENCE"]


def test_the_gate_is_worked_out_after_each_claim():
    rig = opened()
    rig.claim(card(11))
    rig.claim(card(10))
    rig.step()
    assert [event["state"] for event in rig.gates] == ["OPEN", "BLOCKED", "OPEN"]


def test_a_claim_is_judged_over_evidence_up_to_its_as_of():
    rig = Rig()
    rig.send("fills", close(10, at=-50), close(-99, at=-49))
    rig.claim(card(10), as_of=when(-50))
    assert rig.reasons() == []
    assert rig.gate()["scorecard"]["realized_pnl"] == "-89"


def test_the_lease_runs_from_as_of():
    rig = opened(claim_ttl=60)
    assert rig.reasons(after=59.999) == []
    assert rig.reasons(after=0.001) == ["STALE_CLAIM"]


@pytest.mark.parametrize("not_standing", [{"as_of": when(-1)}, {"since": when(-200)}])
def test_an_older_claim_or_a_window_can_block_but_not_open(not_standing):
    rig = opened()
    rig.claim(card(11), **not_standing)
    assert rig.reasons() == ["DIVERGENT"]
    rig.claim(card(10), **not_standing)
    assert rig.reasons() == ["DIVERGENT"]
    rig.claim(card(10))
    assert rig.reasons() == []


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"scorecard": {"trades": 1}}, "lacks active_days"),
        ({"scorecard": card(10, wins=float("nan"))}, "scorecard.wins is not a finite number"),
        ({"scorecard": card(10, wins="one")}, "scorecard.wins is not a number"),
        ({"scorecard": [1]}, "scorecard must be an object"),
        ({"scorecard": card(10), "as_of": "soon"}, "as_of is not an ISO 8601 time"),
        ({"scorecard": card(10), "as_of": when(9999)}, "is in the future"),
        ({"scorecard": card(10), "since": when(3)}, "is after as_of"),
    ],
)
def test_a_bad_claim_blocks_and_is_dated_at_its_receipt(fields, problem):
    rig = opened()
    rig.claim(**fields)
    assert rig.reasons() == ["BAD_CLAIM"]
    verdict = rig.records("verdict")[-1]
    assert (verdict["as_of"], verdict["reconciled"]) == (when(0), False)
    assert problem in verdict["problem"]
    rig.claim(card(10))
    assert rig.reasons() == []


@pytest.mark.parametrize(
    "junk", [b"\xff", b"[]", None, b"{}", {"agent": "a", "type": "poem"}, b" " * 70_000]
)
def test_an_unreadable_claim_is_audited_and_moves_no_gate(junk):
    rig = opened()
    rig.send("claims", junk, key=b"a")
    [fault] = rig.step()
    assert (fault["type"], fault["topic"], fault["blocks"]) == ("fault", "claims", "nothing")


def test_a_repeated_claim_does_not_renew_the_lease():
    rig = Rig()
    rig.send("fills", close(10))
    for _ in range(2):
        rig.claim(card(10), claim_id="c")
        rig.step(50_000 if rig.gates else 0)
    assert rig.records("unjudged")[0]["cause"] == "repeat"
    assert len(rig.records("verdict")) == 1


def test_other_figures_under_an_old_id_are_judged():
    rig = Rig()
    rig.send("fills", close(10))
    rig.claim(card(10), claim_id="c")
    rig.claim(card(11), claim_id="c")
    assert rig.reasons() == ["DIVERGENT"]


class TestWaiting:
    def test_a_fill_in_flight_does_not_convict(self):
        rig = Rig(settle=2)
        rig.claim(card(10))
        assert "NO_CLAIM" in rig.reasons(after=1.9)
        rig.send("fills", close(10))
        assert rig.reasons(after=0.1) == []

    def test_time_alone_is_not_enough(self):
        rig = Rig(settle=2)
        rig.claim(card())
        rig.step(10_000, drained=False)
        assert rig.records("verdict") == rig.records("unjudged") == []

    def test_claims_keep_their_order(self):
        rig = Rig(settle=2)
        rig.claim(card(), claim_id="first")
        rig.claim(card(), claim_id="second", as_of=when(-60))
        assert "verdict" not in [record["type"] for record in rig.step()]
        rig.step(2)
        assert [verdict["claim_id"] for verdict in rig.records("verdict")] == ["first", "second"]

    def test_every_source_that_sends_watermarks_must_pass_as_of(self):
        rig = Rig()
        rig.send("fills", *(close(5, source=source) for source in ("p", "q", "mute")))
        rig.send("fills", watermark(0, "p"), watermark(-1, "q"), watermark(-50, "unrelated"))
        rig.claim(card(5, 5, 5))
        assert rig.reasons(after=5) == ["NO_CLAIM"]
        rig.send("fills", watermark(0, "q"))
        assert rig.reasons() == []
        assert rig.gate()["completeness"] == "watermark"

    def test_a_claim_that_waits_too_long_is_unjudged(self):
        rig = Rig(require_watermarks=True, claim_ttl=10)
        rig.claim(card(), claim_id="c")
        rig.step(10)
        [unjudged] = rig.records("unjudged")
        assert (unjudged["cause"], unjudged["claim_ids"]) == ("expired", ["c"])
        assert rig.engine.settles_at() is None

    def test_expired_and_bad_claims_in_turn_are_all_settled_in_one_step(self):
        rig = Rig(require_watermarks=True, claim_ttl=10)
        for n in range(3):
            rig.claim(card(), claim_id=f"waits-{n}")
            rig.claim({}, claim_id=f"bad-{n}")
        rig.step(10)
        [unjudged] = rig.records("unjudged")
        assert unjudged["claim_ids"] == ["waits-0", "waits-1", "waits-2"]
        assert [v["claim_id"] for v in rig.records("verdict")] == ["bad-0", "bad-1", "bad-2"]


class TestRestatement:
    def test_a_late_loss_closes_an_open_gate_and_its_bust_reopens_it(self):
        rig = opened(fill("buy", 1, 100, at=-90))
        rig.send("fills", fill("sell", 1, 50, at=-80, id=2))
        assert rig.reasons() == ["RESTATED"]
        rig.send("fills", {"type": "bust", "agent": "a", "ts": when(0), "symbol": "X", "ref": 2})
        assert rig.reasons() == []
        assert [r["reconciled"] for r in rig.records("restatement")] == [False, True]

    def test_evidence_after_as_of_or_within_tolerance_restates_nothing(self):
        rig = opened()
        cash = {"type": "cash", "agent": "a", "ts": when(-5), "amount": "0.001"}
        rig.send("fills", close(-99, at=1), cash)
        assert rig.step(1) == []

    @pytest.mark.parametrize("window", [{}, {"since": when(-200)}])
    def test_a_late_fill_acquits(self, window):
        rig = opened()
        rig.claim(card(10, 5), **window)
        assert rig.reasons() == ["DIVERGENT"]
        rig.send("fills", close(5))
        assert rig.reasons() == (["RESTATED"] if window else [])

    def test_a_new_definition_refolds_history(self):
        rig = Rig()
        rig.send("fills", fill("buy", 1, 100, fee=1), fill("sell", 1, 110, at=-99))
        rig.claim(card(10))
        assert rig.reasons() == ["DIVERGENT"]
        rig.policy(fees="gross")
        assert rig.reasons() == []

    def test_a_new_policy_can_mend_a_bad_claim(self):
        rig = opened()
        rig.claim({"trades": 1})
        assert rig.reasons() == ["BAD_CLAIM"]
        rig.policy(required=["trades"])
        assert rig.reasons() == []

    def test_a_late_mark_restates_unrealized_pnl(self):
        rig = opened(fill("buy", 1, 100))
        rig.claim(card(10, unrealized_pnl=-5))
        assert rig.reasons() == ["UNSUPPORTED"]
        rig.send("prices", {"type": "mark", "symbol": "X", "ts": when(-1), "price": 95})
        assert rig.reasons() == []

    def test_more_lies_than_can_be_restated_still_block(self):
        rig = opened()
        rig.claim(card(10, sharpe=3), since=when(-200))
        for pnl in range(20, 40):
            rig.claim(card(pnl), since=when(-200))
        assert rig.reasons() == ["DIVERGENT", "UNSUPPORTED"]


def test_a_latch_holds_until_released_and_a_good_claim_stands():
    rig = opened(latch=True)
    offset = rig.claim(card(11))
    rig.claim(card(10))
    assert rig.reasons() == ["DIVERGENT"]
    assert f"latch-{offset}" in rig.gate()["details"]["DIVERGENT"]
    rig.command("release", id=f"latch-{offset}")
    assert rig.reasons() == []
    rig.claim(card(12))
    rig.claim(card(10))
    rig.step()
    rig.command("release", id=f"latch-{offset}")
    assert rig.reasons() == ["DIVERGENT"]


def test_a_verdict_says_what_was_claimed_and_when():
    rig = opened(aliases={"n": "trades"})
    claimed = card(10, wins="1.5", losses=None, n="1.0")
    offset = rig.claim(claimed, claim_id="c", as_of=when(-1), since=when(-200))
    rig.step()
    names = (
        "agent",
        "claim_id",
        "offset",
        "as_of",
        "since",
        "completeness",
        "reconciled",
        "problem",
    )
    assert rig.fields("verdict", *names)[-1] == (
        "a",
        "c",
        offset,
        when(-1),
        when(-200),
        "settle",
        False,
        None,
    )
    metrics = rig.records("verdict")[-1]["metrics"]
    assert {metric["name"]: metric["claimed"] for metric in metrics} == {
        "trades": 1,
        "n": 1,
        "active_days": 1,
        "wins": "1.5",
        "losses": None,
        "win_rate": "1",
        "realized_pnl": "10",
    }


def test_claims_of_several_agents_are_judged_in_log_order():
    rig = Rig()
    for agent in "bab":
        rig.claim(card(), agent=agent)
    rig.step()
    assert rig.fields("verdict", "offset") == [(0,), (1,), (2,)]


def test_a_window_counts_only_what_follows_since():
    rig = Rig()
    rig.send("fills", close(10, at=-50), close(1, at=-40))
    assert rig.recomputed("realized_pnl", since=when(-50)) == "1"


def test_a_late_fill_at_exactly_as_of_restates():
    rig = opened()
    rig.send("fills", close(-99, at=0))
    assert rig.reasons(after=1) == ["RESTATED"]


def test_a_late_fill_restates_only_the_claims_that_cover_it():
    rig = opened()
    old = rig.claim(card(11), as_of=when(-60))
    new = rig.claim(card(10, 5), as_of=when(-40))
    rig.step()
    rig.send("fills", close(5, at=-50))
    assert rig.details() == {
        "DIVERGENT": f"the claim at offset {old}",
        "RESTATED": "the claim at offset 0 no longer reconciles",
    }
    assert rig.fields("restatement", "offset", "reconciled") == [(0, False), (new, True)]


def test_a_standing_claim_that_is_acquitted_clears_only_earlier_failures():
    rig = Rig()
    rig.claim(card(1))
    rig.claim(card(10))
    later = rig.claim(card(2), since=when(-200))
    rig.step()
    rig.send("fills", close(10))
    assert rig.details() == {"DIVERGENT": f"the claim at offset {later}"}


def test_a_restated_claim_does_not_block_once_another_stands():
    rig = opened(latch=True)
    rig.send("fills", close(5))
    assert rig.reasons() == ["RESTATED"]
    offset = rig.claim(card(1))
    assert rig.details()["DIVERGENT"] == (
        f"latched until latch-{offset} is released; the claim at offset {offset}"
    )


def test_eight_failures_can_be_restated_and_older_ones_go_on_blocking():
    rig = Rig()
    for _ in range(10):
        rig.claim(card(10), since=when(-200))
    rig.step()
    rig.send("fills", close(10))
    assert rig.details()["DIVERGENT"] == "the claim at offset 1"
    assert len(rig.records("restatement")) == 8
    rig.claim(card(10))
    assert rig.reasons() == []


def test_of_the_older_failures_the_latest_is_named_whichever_left_last():
    rig = Rig()
    for window in 2 * [{}, *8 * [{"since": when(-200)}]]:
        rig.claim(card(10), **window)
        rig.step()
    assert rig.engine.state.agents["a"].older_failures["DIVERGENT"] == 8


def test_a_latch_keeps_the_reasons_of_every_failure():
    rig = opened(latch=True)
    for scorecard in (card(11), card(12), card(10, luck=1), card(10)):
        rig.claim(scorecard)
    rig.step()
    rig.command("halt", id="for a new event", agent="a")
    latched = "latched until latch-1 is released"
    assert rig.details().items() >= {"DIVERGENT": latched, "UNSUPPORTED": latched}.items()


def test_a_mended_claim_is_not_judged_before_its_evidence_is_in():
    rig = opened()
    rig.claim({"trades": 1}, since=when(-200))
    rig.claim({"trades": 1}, as_of=when(-30), since=when(-200))
    rig.step()
    rig.policy()  # this one mends neither
    rig.step()
    rig.policy(required=["trades"], settle=10)
    assert rig.reasons() == ["BAD_CLAIM"]
    assert rig.fields("restatement", "offset", "completeness") == [(2, "settle")]


def test_a_claim_mended_before_its_evidence_was_in_stays_bad():
    rig = opened()
    rig.claim({"trades": 1}, as_of=when(-5))
    rig.step()
    rig.policy(required=["trades"], settle=10)
    rig.step()
    rig.step(20)
    rig.send("fills", cash(0, at=0))
    assert (rig.reasons(), rig.records("restatement")) == (["BAD_CLAIM"], [])


def test_figures_are_restated_once_they_are_beyond_tolerance_of_the_last_audited():
    rig = Rig()
    rig.send("fills", close(10), fill("buy", 1, 1))
    rig.claim(card(99, unrealized_pnl=99))
    restated = []
    for amount in (0, "0.01", "0.001", "0.01"):
        rig.send("fills", close(0, at=9) | {"type": "cash", "ts": when(-1), "amount": amount})
        rig.step()
        restated.append(len(rig.records("restatement")))
    assert restated == [0, 0, 1, 1]


def test_a_figure_that_becomes_undefined_is_restated():
    rig = Rig(required=["avg_win"], zero_means_undefined=True)
    rig.send("fills", fill("buy", 1, 1), fill("sell", 1, "1.001", at=-99, id=1))
    rig.claim({"avg_win": 0})
    rig.step()
    rig.send("fills", {"type": "bust", "agent": "a", "ts": when(0), "symbol": "X", "ref": 1})
    rig.step()
    assert rig.fields("restatement", "reconciled") == [(True,)]


def test_a_bad_claim_shows_no_figures_and_is_dated_at_its_receipt():
    rig = opened()
    rig.claim({"trades": 1}, as_of=when(-50))
    assert rig.details(after=3599) == {"BAD_CLAIM": "the claim at offset 1"}
    lacking = "active_days, wins, losses, win_rate, realized_pnl"
    assert rig.fields("verdict", "as_of", "metrics", "problem")[-1] == (
        when(0),
        [],
        f"scorecard lacks {lacking}, which the policy requires",
    )


def test_a_bad_claim_holds_up_no_restatement_of_those_after_it():
    rig = opened()
    rig.claim({}, since=when(-200))
    rig.claim(card(10, 5), since=when(-200))
    rig.step()
    rig.send("fills", close(5))
    rig.step()
    rig.policy(min_trades=0)
    rig.step()
    assert rig.fields("restatement", "offset") == [(0,), (2,)]


def test_an_expired_claim_names_its_agent():
    rig = Rig(require_watermarks=True, claim_ttl=1)
    rig.claim(card())
    rig.step(1)
    assert rig.fields("unjudged", "agent") == [("a",)]


def test_an_old_failure_blocks_until_a_claim_after_the_last_one_of_its_kind():
    rig = opened(claim_ttl=9999)
    rig.claim(card(10), as_of=when(0))
    for _ in range(10):
        rig.claim(card(9), since=when(-200))
    assert rig.reasons() == ["DIVERGENT"]
    assert rig.engine.state.agents["a"].older_failures == {"DIVERGENT": 3}


def test_a_bad_claim_is_dated_at_its_receipt_whatever_it_says():
    rig = opened()
    rig.claim({"trades": 1}, as_of=when(-50))
    rig.step(1)
    assert rig.engine.state.agents["a"].standing.claim.offset == 1


def test_a_claim_about_skill_from_an_agent_with_no_decisions_is_judged():
    assert opened().recomputed("edge_a_5") is None


def test_a_bad_claim_that_stays_bad_is_not_given_a_completeness():
    rig = Rig()
    rig.claim({"trades": 1})
    rig.step()
    rig.policy(min_trades=2)
    rig.step()
    assert rig.gate()["completeness"] is None


def test_a_failure_that_is_restated_as_it_was_keeps_blocking_and_none_is_cleared_by_it():
    rig = opened()
    rig.claim(card(9), since=when(-200))
    rig.step()
    rig.send("fills", cash(0))
    assert rig.reasons() == ["DIVERGENT"]


@pytest.mark.parametrize("rules", [NEWEST, RULES_1])
def test_a_late_fill_restates_a_claim_that_had_to_wait(rules):
    rig = Rig(rules=rules, settle=5)
    rig.send(
        "fills", fill("buy", 1, 100), fill("sell", 1, 110, at=-90), fill("buy", 1, 100, at=-80)
    )
    rig.claim(card(10))
    rig.step()
    assert rig.reasons(after=6) == []
    rig.send("fills", fill("sell", 1, 1, at=-10))
    assert rig.reasons(after=1) == ["RESTATED"]

"""Which claim stands, when it is judged, and when it is judged again."""

import pytest

from tests.support.engine import Rig, card, close, fill, opened, when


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
        rig.send("fills", watermark("p", 0), watermark("q", -1), watermark("unrelated", -50))
        rig.claim(card(5, 5, 5))
        assert rig.reasons(after=5) == ["NO_CLAIM"]
        rig.send("fills", watermark("q", 0))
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


def watermark(source, at, **fields):
    return {"type": "watermark", "source": source, "ts": when(at), **fields}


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

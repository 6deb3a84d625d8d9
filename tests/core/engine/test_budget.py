"""One agent's work is spread over steps, and others don't wait for it."""

import pytest

from fillgate_core.engine import costs
from fillgate_core.evidence import store
from fillgate_core.ledger.bookkeeper import Bookkeeper
from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.support.engine import (
    Rig,
    card,
    close,
    mark,
    watermark,
    when,
)

STEP = 300
PNLS = [1] * 3000


@pytest.fixture(autouse=True)
def folded(monkeypatch):
    """How many entries each call has folded."""
    monkeypatch.setattr(costs, "AGENT_STEP", STEP)
    monkeypatch.setattr(costs, "WHOLE_STEP", 2 * STEP)
    monkeypatch.setattr(store, "DEEP_ENTRIES", 500)
    counts, fold = [], Bookkeeper.fold

    def counting(self, ledger, entries):
        counts.append(len(entries))
        fold(self, ledger, entries)

    monkeypatch.setattr(Bookkeeper, "fold", counting)
    return counts


def busy(rules=NEWEST):
    """`a` has won 1 in each of the last 3,000 seconds, and `b` has won 10. Both are funded."""
    rig = Rig(rules=rules)
    rig.send("fills", *(close(1, at=n - 3000) for n in range(3000)), close(10, agent="b"))
    rig.claim(card(*PNLS))
    rig.claim(card(10), "b")
    assert (rig.reasons("a"), rig.reasons("b")) == ([], [])
    return rig


def finish(rig, folded):
    """How many more steps the work took, and the most that one of them folded."""
    spent = []
    while rig.engine.has_work:
        folded.clear()
        assert rig.step(), "a step that does work must be recorded"
        spent.append(sum(folded))
    return len(spent), max(spent, default=0)


def verdicts(rig, agent="a"):
    return [v["reconciled"] for v in rig.records("verdict") if v["agent"] == agent][1:]


def test_a_long_window_waits_while_others_are_judged_and_halted(folded):
    rig = busy()
    rig.claim(card(*PNLS), since=when(-3001))
    rig.claim(card(0))
    rig.claim(card(11), "b")
    assert (rig.reasons("a"), rig.gate("b")["reasons"], verdicts(rig)) == ([], ["DIVERGENT"], [])
    rig.command("halt", id="h", agent="a")
    assert rig.reasons() == ["HALTED"]
    rig.restart()
    steps, most = finish(rig, folded)
    assert (steps, verdicts(rig)) == (8, [True, False])
    assert most < 2 * STEP


def test_a_late_fill_makes_a_waiting_window_start_again(folded):
    rig = busy()
    rig.claim(card(*PNLS, -5), since=when(-3001))
    for _ in range(5):
        rig.step()
    rig.send("fills", close(-5, at=-2))
    rig.step()
    steps, most = finish(rig, folded)
    assert (steps, verdicts(rig)) == (10, [True]) and most < 2 * STEP


def test_claims_about_the_past_are_rationed_unless_they_come_in_order(folded):
    rig = busy()
    for second in (-2000, -2500, -1500):
        rig.claim(card(*PNLS[: 3001 + second]), as_of=when(second))
    rig.step()
    assert (verdicts(rig), finish(rig, folded)[0], verdicts(rig)) == ([True], 2, [True] * 3)

    rig = Rig()
    rig.send("fills", *(close(1, at=n - 3000) for n in range(3000)))
    rig.step()
    for second in range(-2000, -1000, 10):
        rig.claim(card(*PNLS[: 3001 + second]), as_of=when(second))
    rig.step()
    steps, most = finish(rig, folded)
    assert (steps, verdicts(rig)) == (10, [True] * 99) and most < 5 * STEP


def test_a_record_from_long_ago_blocks_its_agent_until_it_is_folded_in(folded):
    rig = busy()
    rig.send("fills", close(-7, at=-4000))
    rig.claim(card(-7, *PNLS))
    assert (rig.reasons(), rig.gate()["scorecard"], rig.gate()["size"]) == (
        ["CATCHING_UP"],
        {},
        "0",
    )
    assert rig.gate("b")["reasons"] == []
    rig.restart()
    steps, most = finish(rig, folded)
    assert steps == 9 and most < 2 * STEP
    assert rig.fields("restatement", "reconciled") == [(False,)]
    assert (verdicts(rig), rig.gate()["reasons"]) == ([True], [])


@pytest.mark.parametrize(("rules", "at"), [(NEWEST, -400), (RULES_1, -4000)])
def test_a_slightly_late_record_or_rules_1_never_waits(rules, at):
    rig = busy(rules)
    rig.send("fills", close(-7, at=at))
    assert rig.reasons() == ["RESTATED"] and not rig.engine.has_work


def test_failed_windows_cost_nothing_on_a_late_mark_and_wait_on_a_late_fill(folded):
    rig = busy()
    rig.claim(card(*PNLS, -5), since=when(-3001))
    rig.step()
    finish(rig, folded)
    rig.restart()
    rig.send("prices", mark(5, at=-100))
    folded.clear()
    assert (rig.reasons(), sum(folded), rig.engine.has_work) == (["DIVERGENT"], 0, False)
    rig.send("fills", close(-5, at=-2))
    assert rig.reasons() == ["DIVERGENT", "CATCHING_UP"]
    steps, most = finish(rig, folded)
    assert steps == 10 and most < 3 * STEP
    assert rig.gate()["reasons"] == ["RESTATED"]


def test_a_watermark_touches_only_the_agents_of_its_source():
    rig = Rig()
    rig.send("fills", close(1, source="one"), close(1, agent="b", source="two"))
    rig.restart()
    rig.step()
    rig.send("fills", watermark(0, "two"))
    rig.step()
    assert list(rig.engine.partition.touched) == ["b"]


@pytest.mark.parametrize("interruption", ["a restart", "a second feed"])
def test_a_claim_that_waits_for_budget_and_then_for_evidence_replays(interruption):
    rig = Rig()
    source = {"source": "one"} if interruption == "a second feed" else {}
    rig.send("fills", *(close(1, at=n - 900, **source) for n in range(900)))
    rig.send("fills", watermark(0, "one"), watermark(-5, "two"))
    rig.claim(card(*[1] * 900), since=when(-901))
    rig.step()
    if source:
        rig.send("fills", close(1, at=1, source="two"))
    rig.step(1, drained=bool(source))
    rig.send("fills", watermark(1, "two"))
    rig.finish_work()
    assert rig.fields("verdict", "reconciled") == [(True,)] and rig.replays()


def test_one_agents_failed_claims_never_make_another_wait():
    rig = busy()
    rig.claim(card(0), "b", since=when(-200))
    rig.step()
    rig.send("fills", close(0, at=-550), close(0, at=-150, agent="b"))
    assert "CATCHING_UP" not in rig.reasons("a")


def test_a_waiver_for_another_or_a_new_policy_does_not_do_the_waiting_work(folded):
    rig = busy()
    rig.send("fills", close(-7, at=-4000))
    rig.step()
    rig.waive(99_999)
    rig.policy(fees="gross")
    folded.clear()
    rig.step()
    assert sum(folded) < 2 * STEP
    rig.finish_work()
    assert rig.gate()["reasons"] == ["RESTATED"] and rig.replays()

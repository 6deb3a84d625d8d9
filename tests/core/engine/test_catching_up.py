"""How much each step does of what agents owe, and for whom."""

import pytest

from fillgate_core.engine import costs
from fillgate_core.evidence import store
from fillgate_core.ledger import fold
from fillgate_schemas.times import SECOND
from tests.support.engine import (
    DAY,
    START,
    Rig,
    balance,
    bust,
    close,
    fill,
    mark,
    statement,
    transfer,
    when,
)

HOUR = 3600


@pytest.fixture
def allow(monkeypatch):
    """Sets what a step may spend. Records are folded one at a time, so that counts are exact."""
    monkeypatch.setattr(fold, "RECENT_SPACING", 1)

    def set_budgets(agent, whole, deep=3):
        monkeypatch.setattr(costs, "AGENT_STEP", agent)
        monkeypatch.setattr(costs, "WHOLE_STEP", whole)
        monkeypatch.setattr(store, "DEEP_ENTRIES", deep)

    return set_budgets


def owing(**debts):
    """Each agent is sent a record dated before all its others, and must fold this many."""
    rig = Rig(required=["trades"])
    for agent, debt in debts.items():
        rig.send("fills", *(close(0, at=n - debt, agent=agent) for n in range(1, debt)))
    rig.step()
    rig.send("fills", *(close(0, at=-999, agent=agent) for agent in debts))
    return rig


def progress(rig):
    """What each agent has folded and still owes, after one more step."""
    rig.step()
    agents = rig.engine.state.agents
    return {name: (each.history.fold.head.folded, each.backlog) for name, each in agents.items()}


@pytest.mark.parametrize(
    ("debts", "behind"),
    [({"a": 15}, []), ({"a": 16}, ["a"]), ({"a": 7, "b": 8}, ["b"]), ({"a": 15, "b": 2}, [])],
)
def test_a_debt_is_paid_at_once_if_it_fits_in_an_equal_share_of_the_step(allow, debts, behind):
    rig = owing(**debts)
    rig.send("fills", close(0, at=-9 * DAY, agent="owes-nothing"))
    allow(1, 15)
    rig.step()
    assert [agent for agent in debts if "CATCHING_UP" in rig.gate(agent)["reasons"]] == behind


def test_whoever_owes_least_goes_first_and_a_new_record_is_folded_on_top(allow):
    rig = owing(a=40, b=21, c=50)
    allow(10, 15)
    assert progress(rig) == {"a": (6, 35), "b": (11, 11), "c": (1, 50)}
    assert progress(rig) == {"a": (11, 30), "b": (21, 1), "c": (1, 50)}
    assert progress(rig) == {"a": (21, 20), "b": (21, 0), "c": (5, 46)}
    assert [rig.gate(agent)["reasons"] for agent in "bc"] == [
        ["NO_CLAIM"],
        ["NO_CLAIM", "CATCHING_UP"],
    ]


def test_a_small_debt_that_comes_meanwhile_is_paid_on_top(allow):
    rig = owing(a=60)
    allow(10, 15)
    assert progress(rig) == {"a": (11, 50)}
    rig.send("fills", close(0, at=-4.5))
    assert progress(rig) == {"a": (11 + 10 + 1 + 5, 40)}


def test_so_is_a_failed_window_that_it_falls_in(allow):
    rig = owing(a=60)
    rig.claim({"trades": 0}, since=when(-3))
    rig.step()
    rig.send("fills", close(0, at=-1000))
    allow(10, 15)
    assert progress(rig) == {"a": (11, 61 + 2 - 10)}
    rig.send("fills", close(0, at=-4.5))
    assert progress(rig) == {"a": (11 + 10 + 1 + 5 + 2, 43)}


def test_a_claim_is_restated_once_its_agent_has_caught_up_even_across_a_restart(allow):
    rig = owing(a=30)
    rig.claim({"trades": 30})
    rig.step()
    rig.send("fills", close(0, at=-1000))
    allow(10, 15)
    rig.restart()
    assert rig.records("restatement") == []
    rig.finish_work()
    assert rig.gate()["reasons"] == ["RESTATED"]


def test_a_record_is_stored_even_in_a_step_that_has_no_room_for_its_agent(allow):
    rig = owing(a=30)
    rig.send("fills", fill("buy", 1, 1, at=-1, id=7))
    allow(10, 0)
    rig.step()
    rig.send("fills", bust(7))
    assert progress(rig) == {"a": (2, 31)}
    assert rig.engine.partition.agents["a"].evidence.count() == 30
    rig.restart()
    allow(99, 99)
    assert rig.recomputed("volume") == "0"


def test_while_old_records_come_only_as_many_are_folded_and_the_debt_stays(allow):
    rig = owing(a=30)
    allow(10, 15)
    rig.send("fills", *[close(0, at=-9 * DAY)] * 2)
    assert progress(rig) == {"a": (3, 32)}
    rig.send("fills", *[close(0, at=-8 * DAY)] * 4)
    assert progress(rig) == {"a": (2 + 4, 34)}
    assert progress(rig) == {"a": (16, 24)}


def test_an_agent_that_is_behind_holds_up_no_other_agents_restatement_or_waiver(allow):
    rig = owing(a=60, b=1)
    rig.send("fills", balance(0, at=-200, agent="b"))
    rig.claim({"trades": 1}, "b")
    rig.step()
    rig.send("fills", close(0, at=-1000))
    allow(10, 15, deep=9)
    rig.step()
    offset = rig.send("fills", close(0, at=0), close(1, agent="b"), balance(9, agent="b"))
    assert rig.reasons("b") == ["RESTATED", "UNBALANCED"]
    rig.waive(offset)
    assert (rig.reasons("b"), "CATCHING_UP" in rig.gate()["reasons"]) == (["RESTATED"], True)


def test_nor_does_it_hold_up_their_new_policy(allow):
    rig = owing(a=20)
    rig.send("fills", *(close(0, at=n - 99, agent="b") for n in range(30)))
    allow(1, 15)
    rig.step()
    rig.policy(min_trades=99)
    assert rig.reasons("b") == ["NO_CLAIM", "NO_EVIDENCE"]
    assert rig.gate()["details"]["CATCHING_UP"] == "its books or claims are being worked out again"


def test_a_fault_of_an_agent_that_is_behind_can_be_waived(allow):
    rig = owing(a=30)
    offset = rig.send("fills", fill("buy", 2, 1), statement(1))
    rig.step()
    rig.send("fills", close(0, at=-1000))
    allow(1, 15)
    assert rig.reasons() == ["NO_CLAIM", "CATCHING_UP"]
    rig.waive(offset)
    rig.step()
    assert rig.fields("command", "agent", "applied")[-1] == ("a", True)


def test_releasing_another_hold_does_none_of_its_work(allow):
    rig = daily(max_total_loss=5)
    rig.send("fills", close(0, at=-21 * DAY))
    allow(0, 0)
    before = progress(rig)
    rig.command("release", id="limit-of-another")
    assert progress(rig) == before


def daily(*records, **policy):
    """`a` bought X 20 days ago, and has closed a trade at each noon since."""
    rig = Rig(required=["trades"], **policy)
    rig.send("fills", *records, fill("buy", 1, 1, at=-20 * DAY))
    rig.send("fills", *(close(0, at=(n - 19) * DAY) for n in range(20)))
    rig.finish_work()
    return rig


def days_valued(rig):
    rig.step()
    return len(rig.engine.state.agents["a"].curve.ends[1:])


@pytest.mark.parametrize(("budget", "days"), [(0, 0), (1, 1), (28, 1), (29, 2)])
def test_days_are_valued_again_once_the_old_prices_have_stopped(allow, budget, days):
    rig = daily(transfer(100, at=-20 * DAY))
    rig.send("prices", mark(1, at=-10 * DAY))
    allow(budget, 99)
    assert (days_valued(rig), days_valued(rig)) == (10, 10 + days)


@pytest.mark.parametrize(("records", "days"), [(1, 1), (5, 1), (6, 2), (11, 2), (12, 3), (99, 10)])
def test_each_old_record_pays_for_five_records_worth_of_valuing(allow, records, days):
    rig = Rig()
    allow(99, 99)
    rig.send("fills", transfer(100, at=-30 * DAY), *(close(0, (n - 29) * DAY) for n in range(9)))
    rig.step()
    rig.send("fills", *[close(0, at=-20 * DAY)] * records)
    assert days_valued(rig) == days
    assert rig.engine.state.agents["a"].history.fold.head.folded == 10 + records


def test_what_valuing_has_folded_counts_toward_the_old_records_share(allow):
    rig = daily(transfer(100, at=-20 * DAY))
    allow(99, 99)
    rig.send("fills", *[close(0, at=-20 * DAY + HOUR)] * 2)
    assert progress(rig)["a"][0] == 2
    rig.send("fills", close(0, at=-10 * DAY))
    assert progress(rig)["a"][0] == 4  # the whole of the first day, and no more


@pytest.mark.parametrize(
    ("budget", "hours"), [(1, 0), (28, 0), (29, 12), (32, 12), (33, 24), (60, 24), (61, 36)]
)
def test_the_limits_are_checked_again_as_far_as_the_budget_goes(allow, budget, hours):
    rig = daily(max_total_loss=5)
    rig.send("prices", mark(1, at=-10 * DAY - HOUR))
    allow(budget, 99)
    rig.step()
    rig.step()
    checked_to = rig.engine.state.agents["a"].limits.stale_from
    assert (checked_to - START) // SECOND == -10 * DAY + hours * HOUR


def test_nothing_is_valued_or_checked_in_a_step_that_goes_on_folding(allow):
    rig = daily(transfer(100, at=-20 * DAY), max_total_loss=5)
    rig.send("fills", close(0, at=-6 * DAY + HOUR))
    allow(3, 99)
    state = rig.engine.state.agents["a"]
    assert days_valued(rig) == 14
    assert (state.limits.stale_from - START) // SECOND == -6 * DAY + HOUR


def test_failed_windows_are_folded_again_within_the_budget(allow):
    rig = daily()
    for days in (10, 9):
        rig.claim({"trades": 0}, since=when(-days * DAY))
    rig.step()
    rig.send("fills", close(0, at=-1))
    allow(6, 99)
    rig.step()
    pages = rig.engine.partition.pages
    trades = [page.totals.trades for key, page in pages.items() if key[0] == "prepared"]
    assert trades == [6 + 1 - 2]  # The new record and the one after it are folded first.

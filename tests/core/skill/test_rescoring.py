"""Scoring old sessions again is spread over steps, so that it holds up no other agent."""

from datetime import date

import pytest

from fillgate_core.engine import costs
from fillgate_core.skill import track
from fillgate_schemas.rule_sets import NEWEST, RULE_SETS
from fillgate_schemas.times import DAY, MINUTE, day_number
from tests.core.skill.stream import YEAR, decide, diverging, go_to, publish, trade
from tests.support.engine import Rig, card, close
from tests.support.markets import HOURS, bar, weekdays

DAYS = weekdays(40)
TERMS = {"claim_ttl": YEAR, "horizons": [1, 2], "skill_horizon": 1}


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(costs, "AGENT_STEP", 100)
    monkeypatch.setattr(costs, "WHOLE_STEP", 200)


@pytest.fixture
def scored(monkeypatch):
    """The sessions that have been scored since it was last cleared."""
    days, after_session = [], track.after_session

    def counted(before, held, *rest):
        days.append(held[-1].day)
        return after_session(before, held, *rest)

    monkeypatch.setattr(track, "after_session", counted)
    return days


def skilled(rules=NEWEST):
    """`a` has a true claim of its edge, and `b` sends no decisions."""
    rig = Rig(rules=rules, **TERMS)
    rig.send("fills", close(10), close(10, agent="b"))
    trade(rig, DAYS)
    rig.claim(card(10, edge_a_1="0.03"))
    rig.claim(card(10), agent="b")
    assert rig.reasons() == rig.reasons("b") == []
    return rig


def correct_an_old_bar(rig):
    publish(rig, bar("DOWN", DAYS[1], 100, 120))


def change_the_terms(rig):
    rig.policy(**TERMS | {"skill_horizon": 2})


def outcome(rig):
    return (
        rig.gate()["reasons"],
        rig.fields("skill", "skill")[-1],
        rig.fields("restatement", "metrics"),
    )


@pytest.mark.parametrize(("cause", "first"), [(correct_an_old_bar, 5), (change_the_terms, 6)])
def test_it_takes_several_steps_and_ends_as_if_it_had_taken_one(cause, first, scored, monkeypatch):
    rig, sessions_by_step = skilled(), []
    cause(rig)
    scored.clear()
    assert (rig.reasons(), rig.gate("b")["reasons"]) == (["CATCHING_UP"], [])
    while rig.engine.has_work:
        sessions_by_step.append(len(scored))
        scored.clear()
        rig.step()
    assert (sessions_by_step, scored) == ([first, 5, 5, 5, 5, 5, 5, 4], [])
    assert rig.replays()

    monkeypatch.setattr(costs, "WHOLE_STEP", 10**6)
    at_once = skilled()
    cause(at_once)
    at_once.step()
    assert outcome(rig) == outcome(at_once)
    assert rig.gate()["reasons"] == (["RESTATED"] if cause is correct_an_old_bar else [])


@pytest.mark.parametrize(
    ("first", "decisions", "days"),
    [(date.min, 80, 56), (DAYS[30], 24, 13), (DAYS[33], 16, 8), (DAYS[34], 14, 7)],
)
def test_it_costs_each_decision_held_since_then_at_each_horizon(first, decisions, days):
    rig = skilled()
    agent = rig.engine.partition.agents["a"]
    assert costs.rescoring_cost(agent, first, rig.now) == 3 * (3 * decisions + days)
    week_on = (day_number(DAYS[35]) + 7) * DAY
    assert costs.rescoring_cost(agent, DAYS[35], week_on) == 0
    assert costs.rescoring_cost(agent, DAYS[35], week_on + 1)


def test_a_bar_that_comes_meanwhile_is_scored_too(monkeypatch):
    def corrected_twice():
        rig = skilled()
        correct_an_old_bar(rig)
        for _ in range(3):
            rig.step()
        publish(rig, bar("UP", DAYS[0], 100, 90), bar("UP", DAYS[30], 100, 90))
        rig.finish_work()
        return rig.fields("skill", "skill")[-1], rig.recomputed("edge_a_2")

    gradually = corrected_twice()
    monkeypatch.setattr(costs, "WHOLE_STEP", 10**6)
    assert gradually == corrected_twice()


def test_a_later_bar_does_not_cut_short_what_is_owed():
    rig = skilled()
    correct_an_old_bar(rig)
    rig.step()
    owed = rig.engine.state.agents["a"].backlog
    publish(rig, bar("UP", DAYS[30], 100, 90))
    rig.step()
    assert rig.engine.state.agents["a"].backlog == owed - costs.AGENT_STEP


@pytest.mark.parametrize(("whole_step", "reasons"), [(2 * 882, []), (2 * 882 - 1, ["CATCHING_UP"])])
def test_it_is_done_at_once_if_it_fits_in_an_equal_share_of_the_step(
    monkeypatch, whole_step, reasons
):
    rig = skilled()
    rig.claim(card(), agent="a name with no evidence takes no share")
    rig.step()
    monkeypatch.setattr(costs, "WHOLE_STEP", whole_step)
    publish(rig, bar("SPY", DAYS[1], 100, 101))
    assert rig.reasons() == reasons


@pytest.mark.parametrize("steps_between", [0, 1])
@pytest.mark.parametrize("first", ["bar", "fill"])
def test_it_is_owed_on_top_of_the_books(first, steps_between, scored, monkeypatch):
    rig = skilled()
    rig.send("fills", *(close(0, at=rig.elapsed + n) for n in range(-1099, 1)))
    rig.step()
    causes = [correct_an_old_bar, lambda rig: rig.send("fills", close(0, at=rig.elapsed - 1100))]
    for cause in causes if first == "bar" else reversed(causes):
        cause(rig)
        for _ in range(steps_between):
            rig.step()
    scored.clear()
    rig.step()
    owed = rig.engine.state.agents["a"].backlog
    assert (owed, scored) == (1101 + 882 - 100 * (1 + 2 * steps_between), [])
    while rig.engine.has_work:
        scored.clear()
        rig.step()
        assert len(scored) <= 5


def test_a_symbol_s_bars_from_before_its_first_decision_cost_nothing():
    rig = skilled()
    decide(rig, "NEW", "BUY")
    rig.step()
    publish(rig, *(bar("NEW", day, 100, 101) for day in DAYS))
    assert rig.reasons() == []


def test_the_last_week_s_bars_and_a_change_to_other_terms_block_nobody(monkeypatch):
    rig = skilled()
    monkeypatch.setattr(costs, "WHOLE_STEP", 0)
    publish(rig, bar("SPY", DAYS[-4], 100, 101))
    rig.policy(**TERMS, min_trades=0)
    assert rig.reasons() == []
    day = weekdays(41)[-1]
    decide(rig, "UP", "BUY")
    go_to(rig, HOURS.closes(day) + MINUTE)
    publish(rig, *diverging(day))
    assert rig.reasons() == []


def test_a_feed_that_sends_its_bars_again_causes_no_work(scored):
    rig = skilled()
    scored.clear()
    publish(rig, *(each for day in DAYS for each in diverging(day)))
    assert (rig.step(), scored) == ([], [])


def test_rules_1_does_it_all_in_one_step():
    rig = skilled(RULE_SETS[1, 0])
    correct_an_old_bar(rig)
    assert rig.reasons() == ["RESTATED"]
    publish(rig, *diverging(DAYS[5]))
    assert [record["type"] for record in rig.step()] == ["step"]


def lapsed():
    rig = Rig()
    rig.policy({"max_unknown_agents": 1}, **TERMS | {"claim_ttl": 1})
    trade(rig, DAYS)
    rig.claim(card(edge_a_1="0.03"))
    rig.step()
    correct_an_old_bar(rig)
    assert "CATCHING_UP" in rig.reasons()
    rig.now += 999 * MINUTE
    rig.claim(card(), agent="b")
    rig.step()
    assert rig.fields("lapsed", "agent") == [("a",)]
    return rig


def test_a_name_that_lapses_leaves_no_work_behind():
    assert not lapsed().engine.has_work


def test_a_name_that_comes_back_catches_up_before_its_claims_are_judged(scored):
    rig = lapsed()
    rig.step(999)
    rig.claim(card())
    scored.clear()
    assert "CATCHING_UP" in rig.reasons()
    assert (scored, rig.records("restatement"), len(rig.records("verdict"))) == ([], [], 2)
    rig.finish_work()
    assert (len(rig.records("restatement")), len(rig.records("verdict"))) == (1, 3)
    assert rig.replays()

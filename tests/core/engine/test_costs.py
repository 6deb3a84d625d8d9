"""What a claim is counted as. These numbers decide in which step its verdict is written."""

import pytest

from fillgate_core.engine import costs
from fillgate_core.engine.budget import prepare_returns, prepare_window
from tests.support.engine import DAY, Rig, close, fill, transfer, when

TRADES = {"trades": 0}
RETURN, SKILL = TRADES | {"total_return": 0}, TRADES | {"edge_a_5": 0}


def holding(*records):
    rig = Rig(required=["trades"])
    rig.send("fills", *records)
    rig.finish_work()
    return rig


def each_second(count):
    return [close(0, at=n - count) for n in range(count)]


def each_noon(count):
    """Paid in ten days ago, with a trade on each of the last `count` days, today included."""
    return [transfer(100, at=-10 * DAY), *(close(0, at=-day * DAY) for day in range(count))]


def waiting(rig, figures=TRADES, **times):
    """The agent, and a claim of its that waits for evidence."""
    rig.claim(figures, **{name: when(at) for name, at in times.items()})
    rig.step(drained=False)
    agent = rig.engine.partition.agents["a"]
    return agent, agent.state.waiting[-1]


def saved(rig, agent="a"):
    return rig.engine.state.agents[agent].credit


def kept_books(rig):
    return sum(key[0] == "prepared" for key in rig.engine.partition.pages)


@pytest.mark.parametrize(
    ("records", "figures", "times", "cost"),
    [
        (each_noon(3), TRADES, {"since": -5 * DAY}, 3),
        (each_noon(3)[1:], RETURN, {"since": -5 * DAY}, 3),
        (each_noon(3), RETURN, {"since": -5 * DAY}, 3 + 6 * 28 + 3),
        (each_noon(3), RETURN, {"since": -5 * DAY, "as_of": -DAY}, 2 + 5 * 28 + 2),
        (each_noon(3), RETURN, {"since": -99 * DAY}, 4 + 11 * 28 + 4),
        (each_noon(0), RETURN, {"since": -1}, 28),
        (each_noon(0) + each_second(300), RETURN, {"since": -999}, 300 + 28 + 256),
    ],
)
def test_a_window_costs_its_records_and_for_a_return_its_days(records, figures, times, cost):
    assert costs.claim_cost(*waiting(holding(*records), figures, **times)) == cost


@pytest.mark.parametrize(("symbols", "more"), [(4, 0), (5, 1), (199, 39), (205, 40)])
def test_each_five_symbols_up_to_200_make_a_day_and_a_limit_dearer(symbols, more):
    rig = holding(*(fill("buy", 1, 1, symbol=f"S{n}") for n in range(symbols)))
    agent = rig.engine.partition.agents["a"]
    assert (costs.day_cost(agent), costs.limit_cost(agent)) == (28 + 2 * more, 4 + more)


@pytest.mark.parametrize(
    ("figures", "since", "calls"),
    [(SKILL, -4 * DAY, 1), (SKILL, -3 * DAY, 1 + 2), (SKILL, -2 * DAY, 2 + 4), (TRADES, -DAY, 0)],
)
def test_a_window_on_skill_costs_the_decisions_of_its_first_two_days(figures, since, calls):
    rig = Rig(required=["trades"])
    for count in (1, 2, 4):
        decision = {"type": "decision", "agent": "a", "action": "BUY"}
        rig.send("claims", *(decision | {"symbol": f"S{count}-{n}"} for n in range(count)))
        rig.step(DAY)
    assert costs.claim_cost(*waiting(rig, figures, since=3 * DAY + since)) == 3 * calls


def test_a_window_on_skill_costs_nothing_with_no_decisions():
    assert costs.claim_cost(*waiting(holding(), SKILL, since=-DAY)) == 0


@pytest.mark.parametrize(
    ("standing", "claims", "cost"),
    [
        (0, [(None, 0)], 28),
        (0, [(None, -101)], 100),
        (0, [(None, -258)], 256),
        (-65, [(None, -65)], 64),
        (-66, [(None, -66)], 28),
        (-290, [(None, -260)], 30),
        (0, [(None, -290), (None, -260)], 256 + 30),
        (-290, [(-39, -2), (None, -260)], 37 + 30),
    ],
)
def test_a_claim_about_the_past_costs_the_way_to_it_from_now_or_from_the_last(
    standing, claims, cost
):
    rig = holding(transfer(100, at=-99 * DAY), *each_second(300))
    rig.claim(TRADES, as_of=when(standing))
    rig.step()
    for since, as_of in claims:
        rig.claim(TRADES, since=since and when(since), as_of=when(as_of))
    rig.claim(RETURN, since=when(-99 * DAY))  # It is given all that the others leave.
    rig.step()
    assert saved(rig) == 1000 - cost


def test_what_a_claim_does_not_need_of_its_last_step_goes_to_the_next_claim():
    rig = holding(transfer(100, at=-99 * DAY))
    for _ in range(2):
        rig.claim(RETURN, since=when(-49 * DAY))
    rig.step()
    assert (saved(rig), rig.engine.longest_queue) == (1000, 2)
    rig.step()
    assert (saved(rig), rig.engine.longest_queue) == (2000 - 50 * 28, 1)
    rig.step()
    assert (len(rig.records("verdict")), rig.engine.longest_queue) == (2, 0)


@pytest.mark.parametrize("figures", [TRADES, {"trades": "many"}])
def test_even_a_claim_that_needs_no_folding_costs_as_much_as_a_day(figures):
    rig = holding(close(0))
    for _ in range(50):
        rig.claim(figures, since=when(-1) if figures != TRADES else None)
    rig.step()
    assert (len(rig.records("verdict")), saved(rig)) == (1000 // 28, 1000 % 28)
    rig.step()
    assert (len(rig.records("verdict")), rig.engine.has_work) == (50, False)


def test_once_the_step_is_spent_each_agent_gets_one_verdict(monkeypatch):
    monkeypatch.setattr(costs, "WHOLE_STEP", 3 * 28)
    rig = holding(*(close(0, agent=agent) for agent in "abc"))
    for agent in "abc" * 5:
        rig.claim(TRADES, agent)
    rig.step()
    assert sorted(agent for [agent] in rig.fields("verdict", "agent")) == list("aaabc")
    assert saved(rig, "b") == 0


def test_a_claim_that_has_become_cheaper_than_what_was_saved_costs_no_more(monkeypatch):
    rig = holding(transfer(100, at=-99 * DAY))
    rig.claim(RETURN, since=when(-49 * DAY))
    rig.step()
    monkeypatch.setattr(costs, "DAY_COST", 1)
    rig.step()
    assert (len(rig.records("verdict")), rig.engine.partition.spent_on_claims) == (1, 0)


def test_agents_share_20_000_a_step_but_each_has_enough_for_an_ordinary_claim():
    agents = [f"agent-{n:02}" for n in range(22)]
    rig = holding(*(transfer(100, at=-99 * DAY, agent=agent) for agent in agents))
    for agent in agents:
        rig.claim(RETURN, agent, since=when((-9 if agent == agents[0] else -99) * DAY))
    rig.step()
    assert [saved(rig, agent) for agent in agents] == [None, *[1000] * 19, 1000 - 10 * 28, 256]


def test_a_step_that_only_takes_in_a_claim_is_recorded():
    rig = holding(close(0))
    rig.claim(TRADES)
    assert [record["type"] for record in rig.step(drained=False)] == ["step"]


@pytest.mark.parametrize(
    ("figures", "budget", "left", "days"),
    [
        (RETURN, 0, 0, 0),
        (RETURN, 1, 0, 0),
        (RETURN, 3, 0, 0),
        (RETURN, 4, 4 - 3 - 28, 1),
        (RETURN, 999, 999 - 3 - 5 * 28 - 2, 5),
        (TRADES, 999, 999 - 3, 0),
    ],
)
def test_a_window_is_folded_and_then_valued_as_far_as_the_budget_goes(figures, budget, left, days):
    rig = holding(*each_noon(3))
    agent, claim = waiting(rig, figures, since=-5 * DAY)
    assert prepare_window(agent, claim, budget) == left
    points = [key for key in rig.engine.partition.pages if key[0].startswith("curve since")]
    assert (len(points[1:]), kept_books(rig)) == (days, min(1, budget))


@pytest.mark.parametrize(("budget", "days"), [(28, 1), (29, 2), (28 + 29, 2), (28 + 29 + 1, 3)])
def test_days_are_valued_until_the_budget_is_spent(budget, days):
    agent, claim = waiting(holding(*each_noon(10)), since=-9 * DAY)
    assert prepare_returns(agent, claim.since, claim.as_of, budget) == budget - 29 * days + 1


@pytest.mark.parametrize(
    ("times", "kept"), [({"as_of": -65}, 0), ({"as_of": -66}, 1), ({"since": -2}, 1)]
)
def test_a_failed_claims_books_are_kept_unless_they_are_quick_to_make_again(times, kept):
    rig = holding(*each_second(70))
    waiting(rig, **times)
    assert "DIVERGENT" in rig.reasons() and kept_books(rig) == kept


def test_books_are_kept_for_only_the_first_claim_that_waits():
    rig = holding(transfer(100, at=-99 * DAY))
    for since in (-1, -99 * DAY, -1):
        rig.claim(RETURN, since=when(since))
    rig.step()
    assert (rig.fields("verdict", "reconciled"), kept_books(rig)) == ([(True,)], 1)


def test_a_window_is_judged_on_its_own_records_alone():
    assert holding(*each_second(9)).recomputed("trades", since=when(-3)) == 2


def test_a_new_key_drops_the_savings_with_the_claim():
    rig = holding(transfer(100, at=-99 * DAY))
    rig.claim(RETURN, since=when(-99 * DAY))
    rig.step()
    rig.policy(required=["trades"], public_key="A" * 43)
    rig.restart()
    assert (saved(rig), rig.engine.has_work) == (None, False)

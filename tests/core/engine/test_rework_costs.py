"""What a late record or price is counted as. That decides how long its agent is `CATCHING_UP`."""

import pytest

from fillgate_core.engine import costs
from fillgate_core.evidence import store
from fillgate_core.ledger.bookkeeper import Bookkeeper
from fillgate_schemas.times import format_time, parse_moment
from tests.support.engine import DAY, Rig, balance, bust, close, fill, mark, transfer, when

HOUR = 3600
TOTAL, TRAILING, DAILY = ({f"max_{kind}_loss": 5} for kind in ("total", "trailing", "daily"))


def returns(days, records):
    return 28 * days + records


def limits(days, records):
    return 28 * days + 4 * records


@pytest.fixture
def owed(monkeypatch):
    """What an agent owes after a step that has no room for any work."""

    def after_a_step(rig, *records, deep=1024, agent_step=0):
        for record in records:
            rig.send("prices" if record.get("type") in ("mark", "bar") else "fills", record)
        with monkeypatch.context() as patch:
            patch.setattr(costs, "WHOLE_STEP", 0)
            patch.setattr(costs, "AGENT_STEP", agent_step)
            patch.setattr(store, "DEEP_ENTRIES", deep)
            rig.step()
        backlog = rig.engine.state.agents["a"].backlog
        assert ("CATCHING_UP" in rig.gate()["reasons"]) == bool(backlog)
        return backlog

    return after_a_step


def daily(*records, funded=True, **policy):
    """`a` bought X 20 days ago, and has closed a trade at each noon since. Others came first."""
    rig = Rig(required=["trades"], **policy)
    rig.send("fills", close(0, agent="unfunded"), transfer(1, agent="funded"))
    rig.send("fills", *[transfer(1000, at=-20 * DAY)] * funded, fill("buy", 1, 1, at=-20 * DAY))
    rig.send("fills", *records, *(close(0, at=(n - 19) * DAY) for n in range(20)))
    rig.finish_work()
    return rig


def just(before, record):
    """The record, dated this many nanoseconds earlier."""
    return record | {"ts": format_time(parse_moment(record["ts"]).ns - before)}


def bar(date, symbol="X"):
    prices = dict.fromkeys(("open", "high", "low", "close"), 1)
    return {"type": "bar", "symbol": symbol, "date": date, **prices}


@pytest.mark.parametrize(
    ("terms", "cost"),
    [
        ({"funded": False}, 0),
        ({}, returns(11, 12)),
        (TOTAL, returns(11, 12) + limits(11, 12)),
        ({"funded": False, **TRAILING}, limits(11, 12)),
        ({"funded": False, **DAILY}, limits(1, 1)),
    ],
)
def test_an_old_record_costs_the_returns_and_limits_from_the_start_of_its_day(owed, terms, cost):
    assert owed(daily(**terms), close(0, at=-10 * DAY + HOUR)) == cost


@pytest.mark.parametrize(("record", "records"), [(close(0, -7 * DAY), 9), (mark(1, -7 * DAY), 8)])
def test_old_means_over_a_week_late(owed, record, records):
    assert (owed(daily(), record), owed(daily(), just(1, record))) == (0, returns(8, records))


def test_a_bust_is_as_old_as_the_day_of_its_fill(owed):
    rig = daily(fill("buy", 1, 1, at=-6 * DAY, id=1), fill("buy", 1, 1, at=-6 * DAY, id=2))
    rig.step(12 * HOUR)
    assert owed(rig, bust(1, ref_date="2026-05-28")) == 0
    rig.step(0.001)
    assert owed(rig, bust(2, ref_date="2026-05-28")) == returns(8, 7)


OLDER, OLD = close(0, at=-10 * DAY), close(0, at=-8 * DAY)


@pytest.mark.parametrize(
    ("records", "count"),
    [
        ([OLDER, OLD], 13),
        ([OLD, OLDER], 13),
        ([OLDER, bust(1, ref_date="2026-05-26")], 12),
        ([OLDER, mark(1, -8 * DAY)], 12),
        ([OLD, mark(1, -10 * DAY)], 12),
        ([mark(1, -10 * DAY), mark(1, -8 * DAY)], 11),
        ([mark(1, -8 * DAY), mark(1, -10 * DAY)], 11),
        ([bar("2026-05-24"), bar("2026-05-26")], 11),
    ],
)
def test_the_oldest_of_a_steps_records_and_prices_counts(owed, records, count):
    assert owed(daily(), *records) == returns(11, count)


def test_while_old_records_go_on_coming_the_oldest_so_far_counts(owed):
    rig = daily()
    assert (owed(rig, OLDER), owed(rig, OLD)) == (returns(11, 12), returns(11, 13))
    rig.finish_work()
    assert owed(rig, OLD) == returns(9, 11)


@pytest.mark.parametrize(
    ("terms", "cost"),
    [
        ({"funded": False}, 7),
        ({}, 7 + returns(7, 7)),
        ({"funded": False, **TOTAL}, 7 + limits(7, 7)),
    ],
)
def test_a_record_that_many_have_overtaken_costs_all_from_its_own_time(owed, terms, cost):
    assert owed(daily(**terms), close(0, at=-6 * DAY + HOUR), deep=5) == cost


def test_a_smaller_debt_does_not_replace_a_larger_one(owed):
    rig = daily(funded=False)
    assert [owed(rig, close(0, at=-days * DAY + HOUR), deep=1) for days in (6, 2)] == [7, 7]


@pytest.mark.parametrize(
    ("terms", "price", "cost"),
    [
        ({}, mark(1, -10 * DAY), returns(11, 11)),
        ({}, mark(1, -10 * DAY, "Y"), 0),
        ({"funded": False}, mark(1, -10 * DAY), 0),
        ({"funded": False, **TOTAL}, mark(1, -10 * DAY), limits(11, 11)),
        (TOTAL, mark(1, -7 * DAY), limits(8, 8)),
        (TOTAL, mark(1, -5 * DAY), limits(6, 6)),
        (TOTAL, just(-1, mark(1, -5 * DAY)), 0),
        (TOTAL, mark(1, -5 * DAY, "Y"), 0),
        ({}, bar("2026-05-28"), 0),
    ],
)
def test_a_late_price_costs_what_rests_on_it(owed, terms, price, cost):
    assert owed(daily(**terms), price, deep=5) == cost


@pytest.mark.parametrize(("late", "cost"), [(0, 0), (1, limits(1, 1))])
def test_under_a_loss_limit_a_mark_is_late_after_a_minute(owed, late, cost):
    assert owed(daily(**TOTAL), just(late, mark(1, -60)), deep=0) == cost


def test_a_limit_in_one_agents_table_is_enough_for_that(owed):
    rig = daily()
    rig.policy({"agents": {"a": TOTAL}}, required=["trades"])
    rig.finish_work()
    assert owed(rig, mark(1, -61), deep=0) == limits(1, 1)


@pytest.mark.parametrize(
    ("pair", "terms", "counts"),
    [
        ("BTC/USD", {}, True),
        ("BTC/EUR", {"currency": "EUR"}, True),
        ("BTC/EUR", {}, False),
        ("ETH/USD", {}, False),
    ],
)
def test_an_old_rate_of_a_coin_that_was_paid_in_costs_the_books_too(owed, pair, terms, counts):
    rig = daily(transfer(1, -20 * DAY, "BTC"), **terms)
    assert owed(rig, mark(1, -10 * DAY, pair)) == (11 + returns(11, 11)) * counts


@pytest.mark.parametrize("paid_in", [transfer, balance])
@pytest.mark.parametrize(("early", "cost"), [(0, 6 + returns(5, 6)), (-1, 0)])
def test_a_late_rate_costs_the_books_if_its_coin_has_been_paid_in_since(owed, paid_in, early, cost):
    rig = daily(paid_in(1, -4 * DAY, "BTC"), transfer(1, -9 * DAY, "BTC"))
    assert owed(rig, just(early, mark(1, -4 * DAY, "BTC/USD")), deep=3) == cost


@pytest.mark.parametrize(("late", "cost"), [(0, 0), (1, 2 + returns(1, 2))])
def test_with_no_loss_limit_a_rate_is_late_after_an_hour(owed, late, cost):
    rig = daily(transfer(1, -60, "BTC"))
    assert owed(rig, just(late, mark(1, -HOUR, "BTC/USD")), deep=0) == cost


def test_a_bar_folds_nothing_again_that_came_before_its_close(monkeypatch):
    rig = daily(fill("buy", 1, 1, -DAY, symbol="BTC/USD"), transfer(1, -HOUR, "BTC"))
    rig.step(12 * HOUR)
    monkeypatch.delattr(Bookkeeper, "fold")
    rig.send("prices", bar("2026-06-03", "BTC/USD"))
    assert [record["type"] for record in rig.step()] == ["step"]


def test_a_late_rate_of_a_coin_that_was_only_stated_costs_nothing(owed):
    rig = daily(balance(1000, -19.5 * DAY), balance(0, -4 * DAY, "BTC"))
    assert owed(rig, mark(1, -5 * DAY, "BTC/USD"), deep=3) == 0


def test_a_pair_is_no_coin(owed):
    assert owed(daily(fill("buy", 1, 1, symbol="A/B")), mark(1, -10 * DAY, "A/B/USD")) == 0


def test_an_old_price_does_not_hide_a_record_that_many_have_overtaken(owed):
    late = close(0, at=-6 * DAY + HOUR)
    assert owed(daily(), late, mark(1, -10 * DAY), deep=5) == 7 + returns(11, 12)
    assert owed(daily(funded=False, **TOTAL), late, mark(1, -5 * DAY), deep=5) == 7 + limits(7, 7)


@pytest.mark.parametrize("change", [TOTAL, {"max_mark_age": 9}])
def test_a_policy_that_values_the_past_anew_costs_all_of_it(owed, change):
    rig = daily()
    rig.policy(required=["trades"], **change)
    assert owed(rig) == returns(21, 22) + limits(21, 22) * (change == TOTAL)


def with_failed_windows(**terms):
    """They hold 9 and 3 records, and end one and two days ago."""
    rig = daily(**terms)
    rig.claim({"trades": 0}, since=when(-10 * DAY), as_of=when(-DAY))
    rig.claim({"trades": 0}, since=when(-5 * DAY), as_of=when(-2 * DAY))
    rig.finish_work()
    return rig


@pytest.mark.parametrize(
    ("record", "agent_step", "cost"),
    [
        (just(-1, close(0, -DAY)), 0, 0),
        (close(0, -DAY), 12, 10 + 3),
        (close(0, -DAY), 13, 0),
        (mark(1, -10 * DAY), 99, returns(11, 11) + 9 + 3),
    ],
)
def test_a_change_within_a_failed_window_costs_all_of_them(owed, record, agent_step, cost):
    assert owed(with_failed_windows(), record, agent_step=agent_step) == cost


def test_an_old_price_costs_the_windows_nothing_if_there_are_no_returns_or_limits(owed):
    assert owed(with_failed_windows(funded=False), mark(1, -10 * DAY)) == 0


def test_any_new_policy_costs_every_failed_window(owed):
    rig = with_failed_windows()
    rig.policy(required=["trades"], claim_ttl=999)
    assert owed(rig) == 9 + 3


@pytest.mark.parametrize(
    ("record", "saved"),
    [(close(0, -DAY), 0), (just(-1, close(0, -DAY)), 1000), (mark(1, -10 * DAY), 0)],
)
def test_a_waiting_claim_loses_its_savings_to_a_change_within_it(owed, record, saved):
    rig = daily(transfer(1, at=-99 * DAY))
    rig.claim({"trades": 0, "total_return": 0}, since=when(-99 * DAY), as_of=when(-DAY))
    rig.claim({"trades": 0})
    rig.step()
    owed(rig, record)
    assert rig.engine.state.agents["a"].credit == saved


@pytest.mark.parametrize("record", [close(0, -10 * DAY), mark(1, -10 * DAY), bar("2026-06-02")])
def test_a_step_that_counts_work_is_recorded_even_if_no_gate_moves(record):
    rig = daily()
    rig.send("fills" if "agent" in record else "prices", record)
    assert [record["type"] for record in rig.step()] == ["step"]


def test_an_agent_with_no_evidence_owes_nothing_for_a_new_limit(owed):
    rig = Rig(required=["trades"])
    rig.claim({"trades": 0})
    rig.step()
    rig.policy(required=["trades"], **TOTAL)
    assert owed(rig) == 0


def test_a_restart_costs_the_failed_windows_nothing(owed):
    rig = with_failed_windows()
    rig.restart()
    assert owed(rig, close(0, at=1)) == 0

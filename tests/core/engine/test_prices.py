"""Marks and bars: their faults, and the claims that they restate."""

import pytest

from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.support.engine import (
    DAY,
    Rig,
    card,
    fill,
    mark,
    opened,
    transfer,
    when,
)


def test_a_bad_price_moves_no_gate():
    rig = opened()
    rig.send("prices", b"?", {"type": "mark", "symbol": "X", "ts": when(60), "price": 1})
    assert [record["code"] for record in rig.step()] == ["unreadable", "in_the_future"]


def bar(date):
    return {"type": "bar", "symbol": "X", "date": date, "open": 1, "high": 1, "low": 1, "close": 1}


def test_a_price_may_be_as_far_ahead_as_a_clock_or_a_time_zone_can_be():
    rig = Rig()
    rig.send("prices", mark(1, at=5), mark(1, at=6), bar("2026-06-04"), bar("2026-06-05"), b"?")
    rig.step()
    assert rig.fields("fault", "topic", "offset", "agent", "code", "cause", "blocks") == [
        ("prices", 1, None, "in_the_future", f"ts {when(6)} is in the future", "nothing"),
        ("prices", 3, None, "in_the_future", "date 2026-06-05 is in the future", "nothing"),
        ("prices", 4, None, "unreadable", "the record is not valid JSON", "nothing"),
    ]


def test_only_the_first_partition_audits_a_bad_price():
    rig = Rig(partition=1, partitions=2)
    rig.send("prices", b"?")
    rig.step()
    assert rig.records("fault") == []


def test_a_mark_at_exactly_as_of_restates():
    rig = opened(fill("buy", 1, 100))
    rig.claim(card(10, unrealized_pnl=-5))
    assert rig.reasons() == ["UNSUPPORTED"]
    rig.send("prices", mark(95), mark(1, at=1))
    assert rig.reasons() == []


def test_unrealized_pnl_counts_the_multiplier():
    rig = opened(fill("buy", 2, 100, multiplier=50))
    rig.send("prices", mark(99))
    assert rig.recomputed("unrealized_pnl") == "-100"


@pytest.mark.parametrize(("seconds", "faults"), [(-1, 1), (0, 0)])
def test_a_bar_is_in_the_future_until_its_date_has_begun_somewhere(seconds, faults):
    rig = Rig()
    rig.step(22 * 3600 + seconds)
    prices = dict.fromkeys(("open", "high", "low", "close"), 1)
    rig.send("prices", {"type": "bar", "symbol": "X", "date": "2026-06-05", **prices})
    rig.step()
    assert len(rig.records("fault")) == faults


@pytest.mark.parametrize(
    ("marks", "price"),
    [
        ([(0, 2), (0, 1)], 1),
        ([(1, 2), (1, 3), (1, 2)], 2),
        ([(1, 2), (0, 3), (0, 1), (1, 4)], 4),
    ],
)
def test_the_last_correction_of_a_mark_counts_even_if_it_goes_back_to_the_first(marks, price):
    rig = opened(fill("buy", 1, 0))
    rig.send("prices", mark(1))
    rig.step()
    rig.send("prices", *(mark(price, at) for at, price in marks))
    rig.step(1)
    assert rig.recomputed("unrealized_pnl") == str(price)


@pytest.mark.parametrize(
    ("policy", "again", "is_work"),
    [({"max_total_loss": 5}, 0, False), ({"max_total_loss": 5}, -1, True), ({}, -1, False)],
)
@pytest.mark.parametrize("in_one_step", [False, True])
def test_a_mark_that_comes_again_is_late_unless_it_is_the_latest(
    policy, again, is_work, in_one_step
):
    rig = opened(**policy)
    rig.send("prices", mark(1, at=-9), mark(1, at=0), mark(1, at=-1))
    if not in_one_step:
        rig.step()
    rig.now += 100 * 10**9
    rig.send("prices", mark(1, at=again))
    assert [record["type"] for record in rig.step()] == ["step"] * is_work


def test_a_mark_exactly_a_minute_late_is_no_work_and_any_bar_is():
    rig = opened(max_total_loss=5)
    rig.send("prices", mark(1, at=-60))
    assert rig.step() == []
    rig.send("prices", bar("2026-06-02"))
    assert [record["type"] for record in rig.step()] == ["step"]


def test_a_bar_restates_a_claim_that_lacked_its_close_but_not_under_rules_1():
    for rules, reasons, touched in ((NEWEST, [], ["a"]), (RULES_1, ["UNSUPPORTED"], [])):
        rig = opened(fill("buy", 1, 6), rules=rules, max_mark_age=DAY)
        rig.claim(card(10, unrealized_pnl=-5))
        assert rig.reasons() == ["UNSUPPORTED"]
        rig.send("prices", bar("2026-06-02"))
        assert (rig.reasons(), list(rig.engine.partition.touched)) == (reasons, touched)


def test_a_bar_that_comes_early_counts_from_its_sessions_last_moment():
    rig = Rig(max_unrealized_loss=5, max_mark_age=DAY)
    rig.send("fills", fill("buy", 1, 100))
    rig.send("prices", mark(100), bar("2026-06-03"))
    assert "LIMIT" not in rig.reasons()
    assert "LIMIT" not in rig.reasons(after=8 * 3600 - 1)
    assert "LIMIT" in rig.reasons(after=1)


def test_a_late_bar_shows_a_breach_at_its_close():
    rig = Rig(max_total_loss=5, max_mark_age=DAY)
    rig.send("fills", fill("buy", 1, 100, at=-DAY))
    rig.send("prices", mark(100, at=-DAY), mark(100))
    assert "LIMIT" not in rig.reasons()
    rig.send("prices", bar("2026-06-02"))
    assert "was -99 at 2026-06-02T19:59:59.999999999Z" in rig.details()["LIMIT"]


def test_a_late_rate_of_a_coin_that_was_paid_in_moves_the_books_of_an_agent_with_no_claim():
    rig = Rig(max_drawdown=5, currency="USD")
    rig.send("prices", mark(100, at=-200, symbol="BTC/USD"))
    rig.send("fills", transfer(1, -150, "BTC"), fill("sell", 1, 100, symbol="BTC/USD"))
    assert "LIMIT" not in rig.reasons()
    rig.send("prices", mark(110, at=-160, symbol="BTC/USD"))
    assert rig.details()["LIMIT"] == "max_drawdown is 10; the limit is 5"

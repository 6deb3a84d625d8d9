"""The three loss limits, with their holds and releases."""

import re

import pytest

from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.support.engine import DAY, Rig, bust, card, close, fill, mark, transfer, when

HOUR = 3600
LASTING = {"claim_ttl": 99 * DAY, "max_mark_age": 99 * DAY, "max_valuation_age": 99 * DAY}


def trading(**default):
    """A rig at noon UTC, whose agent holds one X from 100,000 and has an open gate."""
    rig = Rig(min_trades=0, **LASTING | default)
    rig.send("fills", fill("buy", 1, 100_000))
    rig.send("prices", mark(100_000, at=-100))
    rig.claim(card(active_days=1))
    assert rig.reasons() == []
    return rig


def open_pnl(rig, pnl, after=1):
    """The reasons once a new mark has made this the open PnL."""
    rig.step(after)
    rig.send("prices", mark(100_000 + pnl, at=rig.elapsed))
    return rig.reasons()


def realize(rig, pnl, after=1):
    rig.step(after)
    rig.send("fills", close(pnl, at=rig.elapsed))
    return rig.reasons()


def release(rig):
    rig.command("release", id=re.search(r"limit-\w+", rig.gate()["details"]["LIMIT"])[0])
    return rig.reasons()


def assert_floor(rig, floor, realized):
    """`total_pnl` may touch the floor but not pass it. Both marks are corrected afterwards."""
    assert open_pnl(rig, floor - realized) == []
    assert open_pnl(rig, floor - realized - 1, after=0) == ["LIMIT"]
    assert open_pnl(rig, 0, after=0) == []


def test_ftmo_daily_loss_moves_at_midnight_in_prague():
    rig = trading(max_daily_loss=10_000, timezone="Europe/Prague")
    realize(rig, 4_000)
    assert open_pnl(rig, -13_000) == []
    assert rig.reasons(after=10 * HOUR - rig.elapsed - 1) == []
    assert rig.reasons(after=1) == ["LIMIT"]


def test_ftmo_trailing_loss_follows_the_highest_days_end():
    rig = trading(max_trailing_loss=10_000)
    realize(rig, 4_000)
    realize(rig, -1_000, after=DAY)
    rig.step(DAY)
    assert_floor(rig, 94_000 - 100_000, realized=3_000)


def test_topstep_trailing_loss_stops_at_the_starting_balance():
    rig, realized = trading(max_trailing_loss=2_000, trailing_stops_at=0), 0
    for pnl, floor in [(500, 48_500), (-500, 48_500), (2_500, 50_000), (9_000, 50_000)]:
        realize(rig, pnl)
        rig.step(DAY)
        realized += pnl
        assert_floor(rig, floor - 50_000, realized)


def test_a_daily_loss_holds_until_the_day_ends():
    rig = trading(max_daily_loss=100)
    assert (open_pnl(rig, -101), open_pnl(rig, 0)) == (["LIMIT"], ["LIMIT"])
    assert re.fullmatch(
        rf"max_daily_loss: total_pnl was -101 at {when(1)}, below -100; "
        r"held until the day ends or limit-[0-9a-f]{12} is released",
        rig.gate()["details"]["LIMIT"],
    )
    assert rig.reasons(after=12 * HOUR - rig.elapsed - 1) == ["LIMIT"]
    assert rig.reasons(after=1) == []


@pytest.mark.parametrize(("base", "next_day"), [("realized", ["LIMIT"]), ("equity", [])])
def test_an_open_loss_counts_again_each_day_unless_the_base_is_equity(base, next_day):
    rig = trading(max_daily_loss=100, day_base=base)
    open_pnl(rig, -101)
    assert rig.reasons(after=DAY) == next_day


@pytest.mark.parametrize("limit", ["max_total_loss", "max_trailing_loss"])
def test_a_lasting_limit_holds_until_it_is_released_above_its_floor(limit):
    rig = trading(**{limit: 100})
    assert (open_pnl(rig, -101), release(rig)) == (["LIMIT"], ["LIMIT"])
    assert (open_pnl(rig, -100), rig.reasons(after=9 * DAY)) == (["LIMIT"], ["LIMIT"])
    assert release(rig) == []
    assert [applied for (applied,) in rig.fields("command", "applied")][-2:] == [False, True]
    rig.restart()
    assert (open_pnl(rig, -50), open_pnl(rig, -101)) == ([], ["LIMIT"])


def test_a_release_forgives_no_deeper_past_that_shows_later():
    rig = trading(max_total_loss=100)
    open_pnl(rig, -101, after=10)
    open_pnl(rig, 0)
    assert release(rig) == []
    rig.send("prices", mark(99_000, at=3), mark(100_000, at=4))
    assert rig.reasons() == ["LIMIT"]


def test_a_breach_between_two_steps_is_found():
    rig = trading(max_daily_loss=100)
    rig.send("prices", mark(100_000, at=3), mark(99_000, at=2))
    assert rig.reasons(after=5) == ["LIMIT"]


@pytest.mark.parametrize("limit", ["max_daily_loss", "max_total_loss", "max_trailing_loss"])
def test_a_loss_that_is_dated_just_past_midnight_blocks_at_once(limit):
    rig = trading(**{limit: 100})
    rig.step(12 * HOUR - 2)
    rig.send("fills", close(-101, at=12 * HOUR + 1))
    assert rig.details() == {"LIMIT": f"{limit}: total_pnl is -101, below -100"}
    assert "is released" in rig.details(after=2)["LIMIT"]


def test_a_loss_blocks_though_its_own_moment_has_no_fresh_price():
    rig = trading(max_total_loss=100, max_mark_age=102)
    rig.send("fills", close(-101, at=3))
    assert rig.reasons() == ["LIMIT"]


def test_a_moments_records_count_together():
    rig = trading(max_total_loss=100)
    rig.send("fills", close(-500, at=1), close(500, at=1))
    assert rig.reasons(after=1) == []


def test_a_bust_undoes_a_breach():
    rig = trading(max_total_loss=100)
    rig.send("fills", fill("sell", 1, 99_000, at=1, id="f"))
    assert rig.reasons(after=2) == ["LIMIT"]
    rig.send("fills", bust("f", at=2))
    assert rig.reasons() == []


def test_a_transfer_moves_no_limit():
    rig = trading(max_daily_loss=100, max_total_loss=100, max_trailing_loss=100)
    for amount in (5_000, -5_000):
        rig.send("fills", transfer(amount, at=rig.elapsed))
        assert rig.reasons(after=DAY) == []


def test_an_unknown_figure_blocks_only_while_it_is_unknown():
    rig = trading(max_total_loss=100, max_mark_age=200)
    unknown = "max_total_loss: total_pnl is unknown, for want of a price or a rate"
    unknown += " (X has no fresh mark)"
    assert (rig.details(after=100), rig.details(after=1)) == ({}, {"LIMIT": unknown})
    assert open_pnl(rig, 0) == []


def test_since_starts_the_bases_again():
    rig = trading(max_trailing_loss=100)
    realize(rig, 500)
    assert realize(rig, -200, after=DAY) == ["LIMIT"]
    rig.policy(min_trades=0, max_trailing_loss=100, since=when(rig.elapsed), **LASTING)
    rig.step(1)
    rig.claim(card())
    assert rig.reasons() == []


def test_a_new_limit_applies_to_the_past():
    rig = trading()
    open_pnl(rig, -101)
    open_pnl(rig, 0)
    rig.policy(min_trades=0, max_total_loss=100, **LASTING)
    assert rig.reasons(after=DAY) == ["LIMIT"]


def test_a_day_ends_even_if_a_step_fell_in_its_last_moments():
    rig = trading(max_daily_loss=100)
    open_pnl(rig, -101)
    open_pnl(rig, 0)
    rig.now += int(12 * HOUR - rig.elapsed) * 10**9 - 2
    assert (rig.reasons(), rig.reasons(after=1)) == (["LIMIT"], [])


def test_an_unknown_base_blocks_though_the_figure_is_known():
    rig = Rig(max_daily_loss=100, day_base="equity")
    rig.send("fills", fill("buy", 1, 100, at=-DAY))
    rig.send("prices", mark(100))
    cause = "max_daily_loss: the PnL at a day's start is unknown, for want of a price or a rate"
    assert rig.details()["LIMIT"] == cause


def test_residue_with_no_price_counts_as_zero():
    rig = Rig(max_total_loss=100)
    rig.send("fills", fill("buy", 1001, 1, fee=1, fee_currency="X"), fill("sell", 990, 1, at=-99))
    assert "LIMIT" not in rig.reasons()


@pytest.mark.parametrize(
    ("rules", "gaps"), [(NEWEST, " (X has no fresh mark; Y has no fresh mark)"), (RULES_1, "")]
)
def test_an_unknown_loss_names_what_it_lacks_except_under_rules_1(rules, gaps):
    rig = Rig(rules=rules, max_unrealized_loss=5)
    rig.send("fills", fill("buy", 1, 1), fill("buy", 1, 1, symbol="Y"))
    assert rig.details()["LIMIT"] == f"unrealized loss is unknown; the limit is 5{gaps}"


def test_a_size_hides_no_breach():
    rig = Rig(max_total_loss=5, ladder=[[0.5, 0]])
    rig.send("fills", transfer(1000, at=-200), close(-6))
    assert rig.details()["LIMIT"].startswith("max_total_loss: total_pnl was -6")

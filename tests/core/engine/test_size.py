"""The size and the capital on gate events."""

import pytest

from fillgate_schemas.rule_sets import RULES_1
from tests.support.engine import DAY, Rig, card, close, fill, mark, opened, transfer, when

LADDER = [[0.05, 0.5], [0.075, 0]]


def funded(**default):
    rig = Rig(min_trades=0, claim_ttl=999 * DAY, **default)
    rig.send("fills", transfer(1000))
    rig.claim(card())
    assert rig.reasons() == []
    return rig


def size_after(rig, *pnls):
    """Each is realized at noon, and then a day passes."""
    for pnl in pnls:
        rig.send("fills", close(pnl, at=rig.elapsed + 1))
        rig.step(DAY)
    return rig.gate()["size"]


def test_it_is_1_when_open_and_0_when_blocked():
    rig = opened(max_capital=5000)
    assert (rig.gate()["size"], rig.gate()["capital"]) == ("1", "5000")
    rig.command("halt", id="h", agent="a")
    rig.step()
    assert (rig.gate()["size"], rig.gate()["capital"]) == ("0", "0")


def test_rules_1_write_none():
    assert not opened(rules=RULES_1).gate().keys() & {"size", "capital", "balanced_at"}


def test_a_new_max_capital_is_an_event():
    rig = opened()
    assert "capital" not in rig.gate()
    rig.policy(max_capital=70)
    rig.step()
    assert rig.gate()["capital"] == "70"


@pytest.mark.parametrize(
    ("pnls", "size"),
    [
        ([-49], "1"),
        ([-50], "0.5"),
        ([-74], "0.5"),
        ([-75], "0"),
        ([-60, 20], "1"),
        ([1000, -99], "1"),
        ([1000, -100], "0.5"),
    ],
)
def test_the_ladder_follows_the_current_fall(pnls, size):
    rig = funded(ladder=LADDER)
    assert size_after(rig, *pnls) == size
    assert rig.reasons() == (["LIMIT"] if size == "0" else [])


def test_a_mark_moves_it_at_once():
    rig = funded(ladder=LADDER, max_capital=5000)
    rig.send("fills", fill("buy", 10, 100, at=1))
    rig.send("prices", mark(94, at=1))
    rig.step(1)
    assert (rig.gate()["state"], rig.gate()["capital"]) == ("OPEN", "2500")


def test_withdrawing_nearly_everything_resets_no_fall():
    rig = funded(ladder=LADDER)
    assert size_after(rig, -60) == "0.5"
    rig.send("fills", transfer(-939, at=rig.elapsed))
    assert size_after(rig, 1) == "0.5"


def test_a_deposit_hides_no_fall():
    rig = funded(ladder=LADDER)
    size_after(rig, -60)
    rig.send("fills", transfer(100_000, at=rig.elapsed))
    assert size_after(rig, 59) == "0.5"


def test_volatility_counts_from_the_fifth_whole_day_and_only_in_its_window():
    rig = funded(target_volatility=0.1, volatility_days=6)
    assert size_after(rig, 10, -10, 10, -10) == "1"
    assert size_after(rig, 10) == "0.45"  # volatility is 0.208
    assert size_after(rig, 0, 0, 0, 0) == "0.8"  # 0.120
    assert size_after(rig, 0, 0) == "1"


def test_a_size_that_rounds_to_0_blocks():
    rig = funded(target_volatility=0.01)
    assert size_after(rig, 10, -10, 10, -10, 10) == "0"
    assert rig.details() == {"LIMIT": "volatility is 0.2082, over 20 times the target"}


def test_the_least_size_wins():
    rig = funded(target_volatility=0.6, ladder=[[0.05, 0.25]])
    assert size_after(rig, 0, 0, 0, 0, -49) == "1"
    assert size_after(rig, -2) == "0.25"


def test_a_size_that_cannot_be_worked_out_blocks():
    rig = Rig(ladder=LADDER)
    rig.send("fills", close(10))
    rig.claim(card(10))
    assert rig.details() == {"LIMIT": "size needs equity, and there is no transfer or balance"}
    rig.send("fills", transfer(100, at=-200))
    assert rig.reasons() == []
    rig.send("fills", fill("buy", 1, 10, at=1))
    assert rig.details(after=1)["LIMIT"].startswith("the ladder needs the fall from the high")
    rig.send("prices", mark(10, at=1))
    assert rig.reasons() == []


def test_a_coin_with_no_price_counts_as_nothing():
    rig = funded(ladder=LADDER, currency="USD")
    rig.send("fills", transfer(5, at=1, currency="ODD"))
    assert size_after(rig, -10) == "1"


def test_the_size_is_worked_out_again_once_the_returns_have_begun():
    rig = Rig(ladder=[[0.5, 0]], since=when(0), max_mark_age=1)
    rig.send("fills", transfer(100), fill("buy", 1, 10))
    rig.send("prices", mark(10, -9))
    assert "LIMIT" not in rig.reasons()
    assert "LIMIT" in rig.reasons(after=1e-9)

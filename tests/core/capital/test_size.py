"""The size that each rule of a policy gives, and its reason."""

from decimal import Decimal

import pytest

from fillgate_core.capital.curve import Curve
from fillgate_core.capital.size import is_sized, sizings
from fillgate_core.market.quotes import Quotes
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas.policy import AgentPolicy
from tests.core.capital.accounts import balance, on_day, transfer, won
from tests.core.journals import ONE_DAY, at, buy, journal_of

LADDER = {"ladder": [[0.05, 0.5], [0.075, 0]]}
TARGET = {"target_volatility": 0.1}


@exact
def sized(events, days=1, **rules):
    journal, now = journal_of(events, **rules), at(days * ONE_DAY)
    policy, curve = journal.policy.defaults, Curve.temporary(journal.history("a"))
    return list(sizings(curve, policy, now, Quotes.of(journal.market, policy).current(now)))


def test_either_rule_alone_sizes_an_agent():
    assert [is_sized(AgentPolicy(**rules)) for rules in ({}, LADDER, TARGET)] == [False, True, True]


@pytest.mark.parametrize(
    ("events", "fall"),
    [
        ([transfer(900), won(-100)], "11.11"),
        ([transfer("0.5"), won("-0.05")], "10"),
        ([balance(0), won(-1)], "100"),
        ([balance(-5), won(-1)], "100"),
    ],
)
def test_the_ladder_names_the_fall_and_a_loss_with_no_capital_is_total(events, fall):
    assert sized(events, **LADDER) == [(0, f"a fall of {fall}% is at the ladder's last rung")]


@pytest.mark.parametrize(
    ("rules", "need"),
    [
        (LADDER, "the ladder needs the fall from the high"),
        (TARGET, "target_volatility needs daily returns"),
    ],
)
def test_a_size_that_is_unknown_says_what_may_be_missing(rules, need):
    [(size, cause)] = sized([transfer(100), buy(1, 10)], days=5, **rules)
    missing = "equity is unknown, for want of a price, a rate, or a transfer or balance"
    assert (size.is_nan(), cause) == (True, f"{need}, but {missing}")


def test_volatility_sets_a_size_in_twentieths_from_the_fifth_whole_day():
    # One return of 0.02 in five is a volatility of 0.171, and the target is 0.585 of that.
    events = [*on_day(0, transfer(100)), *on_day(1, won(2))]
    assert sized(events, days=4, **TARGET) == []
    assert sized(events, days=5, **TARGET)[0][0] == Decimal("0.55")


def test_no_volatility_is_full_size():
    assert sized([transfer(100)], days=5, **TARGET)[0][0] == 1

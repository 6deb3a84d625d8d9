"""Time-weighted returns, and the days by which they are counted."""

from decimal import Decimal
from functools import reduce
from math import sqrt
from statistics import stdev

import pytest

from fillgate_core.capital.returns import Returns
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas.times import format_time
from tests.core.capital.accounts import balance, marked, on_day, transfer, won
from tests.core.journals import (
    ONE_DAY,
    UNDEFINED,
    UNKNOWN,
    add,
    assert_figures,
    at,
    buy,
    check,
    journal_of,
    other,
)
from tests.support.engine import when


def assert_returns(events, returns, **rules):
    """Volatility depends on how many returns there are, and on each of them."""
    expected = stdev(returns) * sqrt(rules.get("periods_per_year", 365))
    volatility = journal_of(events, **rules).scorecard("a")["volatility"]
    assert float(volatility) == pytest.approx(expected, abs=1e-12)


def test_a_deposit_is_never_a_gain():
    events = [transfer(10_000), won(-300), transfer(3_900)]
    check(events, total_return="-0.03", max_drawdown_pct="0.03", equity=13_600)


def test_growth_is_chained_between_transfers():
    check([transfer(100), won(10), transfer(890), won(-100)], total_return="-0.01")


def test_a_span_with_no_equity_has_no_return():
    check([transfer(100), won(10), transfer(-110), transfer(50), won(5)], total_return="0.21")


def test_a_withdrawals_fee_comes_before_it():
    same = {"ts": when(9)}
    events = [transfer(100), transfer(-99, **same), other("cash", amount=-1, **same)]
    check(events, total_return="-0.01", equity=0)


def test_one_day_gives_no_ratio_of_spread():
    card = journal_of([transfer(100), won(0)]).scorecard("a")
    assert_figures(card, volatility=UNDEFINED, sharpe=UNDEFINED, cagr=0, calmar=UNDEFINED)


def test_losing_everything_is_minus_one():
    events = [*on_day(0, transfer(100)), *on_day(1, won(-100))]
    check(events, total_return=-1, max_drawdown_pct=1, cagr=-1, calmar=-1)


def test_a_fall_within_a_day_is_no_drawdown():
    check([transfer(100), won(-50), won(60)], max_drawdown_pct=0)


def test_a_quiet_day_has_a_return_of_zero():
    assert_returns([*on_day(0, transfer(100), won(10)), *on_day(2, won(11))], [0.1, 0, 0.1])


def test_with_252_periods_the_weekend_joins_monday():
    events = [*on_day(2, transfer(100), won(10)), *on_day(3, won(11)), *on_day(5, won(11))]
    assert_returns(events, [0.1, 0.2], periods_per_year=252)


@pytest.mark.parametrize(
    ("rules", "returns"),
    [
        ({}, [0.1, 0.1]),
        ({"day_start": "17:00", "timezone": "America/New_York"}, [0, 0.21]),
        ({"timezone": "Asia/Tokyo"}, [0, 0.1, 0.1]),
    ],
)
def test_a_day_ends_at_day_start_in_the_policys_zone(rules, returns):
    events = [transfer(100), won(10, ts=when(10 * 3600)), won(11, ts=when(30 * 3600))]
    assert_returns(events, returns, **rules)


def test_a_past_day_takes_a_price_under_max_valuation_age():
    events = [*on_day(0, transfer(100), buy(1, 50), marked(50)), *on_day(5, marked(60))]
    check(events, total_return="0.1")
    check(events, {"max_valuation_age": 4 * ONE_DAY}, total_return=UNKNOWN, equity=110)


def test_a_daily_close_values_a_past_day():
    bar = other("bar", date="2026-06-03", open=1, high=40, low=1, close=40, ts=None)
    events = [transfer(100), buy(1, 50), bar, *on_day(1, marked(60))]
    check(events, max_drawdown_pct="0.1", total_return="0.1")


def test_with_market_hours_fridays_price_is_fresh_all_weekend():
    last_mark = marked(60, ts="2026-06-05T19:59:30Z")
    journal = journal_of([*on_day(2, transfer(100), buy(1, 50)), last_mark], market_hours=True)
    before_monday_opens = at(5 * ONE_DAY + 5399)
    assert journal.scorecard("a", before_monday_opens)["equity"] == 110
    assert journal.scorecard("a", at(5 * ONE_DAY + 5400))["equity"] is UNKNOWN


def test_since_starts_the_returns_again():
    events = [*on_day(0, transfer(100), won(-50)), *on_day(2, won(5))]
    expected = {"total_return": "0.1", "max_drawdown_pct": 0, "net_transfers": 0, "equity": 55}
    check(events, {"since": when(ONE_DAY)}, **expected)
    assert_figures(journal_of(events).scorecard("a", since=at(ONE_DAY)), **expected)


def test_a_second_account_brings_capital_and_no_gain():
    events = [*on_day(0, balance(100), won(10)), *on_day(1, balance(890, account="y"), won(100))]
    check(events, total_return="0.21", equity=1100)


def test_late_evidence_changes_them():
    journal = journal_of([*on_day(0, transfer(100)), *on_day(3, won(10))])
    assert journal.scorecard("a")["total_return"] == Decimal("0.1")
    add(journal, 9, transfer(100, ts=when(ONE_DAY)))
    assert journal.scorecard("a")["total_return"] == Decimal("0.05")


def test_total_pnl_and_expectancy_need_no_funding():
    check([won(10), won(-4), buy(1, 5), marked(7)], total_pnl=8, expectancy=3)
    check([buy(1, 5)], total_pnl=UNKNOWN, expectancy=UNDEFINED)


def test_a_gain_in_the_instant_before_a_deposit_is_on_the_capital_before_it():
    events = [transfer(100), won(10, ts=format_time(at(2) - 1)), transfer(890)]
    check(events, total_return="0.1")


def test_less_than_one_coin_is_capital_too():
    check([transfer("0.5", "BTC"), won("0.05")], total_return="0.1")


@exact
def returns_of(*growths):
    return reduce(Returns.then, map(Decimal, growths), Returns())


def test_the_ratios_of_three_days():
    card = exact(returns_of("1.2", "0.9", "1.2").metrics)(6)
    # The mean is 0.1, the variance 0.03, and the mean square of the losses 0.01 / 3.
    expected = {"total_return": 0.296, "max_drawdown_pct": 0.1, "volatility": sqrt(0.18)}
    expected |= {"sharpe": sqrt(2), "sortino": sqrt(18), "cagr": 0.679616, "calmar": 6.79616}
    assert {name: float(value) for name, value in card.items()} == pytest.approx(expected)


@pytest.mark.parametrize(("gain", "shown"), [(10**40, 10**40), (10**40 + 1, UNDEFINED)])
def test_a_ratio_beyond_1e40_is_undefined(gain, shown):
    assert exact(returns_of(1 + gain).metrics)(1)["total_return"] == shown


def test_a_day_with_an_unknown_return_is_counted_and_leaves_the_drawdown_unknown():
    returns = returns_of("1.5", "NaN")
    assert (returns.count, returns.unknown, returns.drawdown.is_nan()) == (2, 1, True)


def test_volatility_is_known_over_the_days_after_an_unknown_one():
    days = ("1.5", "NaN", "1.1", "1.2", "1.3")
    volatility = exact(returns_of(*days).volatility)
    assert volatility(4, after=returns_of(*days[:2])) == Decimal("0.2")
    assert volatility(4, after=returns_of(*days[:1])).is_nan()

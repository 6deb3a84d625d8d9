"""The figures that a bot would claim under each other way of working out returns."""

from decimal import Decimal
from math import sqrt
from statistics import mean, pstdev, stdev

import pytest

from fillgate_core.claims.books import Books
from fillgate_core.claims.return_causes import other_return_conventions
from fillgate_core.rules.arithmetic import exact
from tests.core.capital.accounts import balance, marked, on_day, transfer, won
from tests.core.journals import UNDEFINED, assert_figures, at, buy, journal_of
from tests.support.engine import when

DEPOSIT, WITHDRAWAL = "if a deposit is counted as profit", "if a withdrawal is counted as a loss"
FIRST = "if total_return is total_pnl over the first capital paid in"
WHOLE = "if total_return is total_pnl over the whole capital paid in"
FREQTRADE = "with freqtrade's Sharpe ratio: the mean of days over the spread of trades"
FOUR_DAYS = [
    *on_day(0, transfer("0.5"), won("0.1")),
    *on_day(2, won("0.06"), won("-0.12")),
    *on_day(3, won(0)),
]
DAILY, PER_TRADE = [0.2, 0, -0.1, 0], [0.2, 0.12, -0.24, 0]


@exact
def attempts(events, since=None, **rules):
    """The last scorecard that is tried under each assumption."""
    journal = journal_of(events, **rules)
    books = Books(journal.history("a"), journal.policy.defaults, journal.end, since)
    return dict(other_return_conventions(books))


def at_once(*events):
    return [event | {"ts": when(0)} for event in events]


def test_an_agent_with_no_funding_has_none():
    assert attempts([won(5), won(7)]) == {}


@pytest.mark.parametrize(
    ("amount", "text", "total_return", "pnl"),
    [("0.3", DEPOSIT, "0.8", "0.4"), ("-0.3", WITHDRAWAL, "-0.4", "-0.2")],
)
def test_a_transfer_that_is_counted_as_pnl(amount, text, total_return, pnl):
    card = attempts([transfer("0.5"), won("0.1"), transfer(amount)])[text]
    assert_figures(card, total_return=total_return, realized_pnl=pnl, total_pnl=pnl)


def test_transfers_that_cancel_are_not_said_to_be_counted_as_pnl():
    found = attempts([transfer(100), transfer(100), won(10), transfer(-100)])
    assert found.keys() & {DEPOSIT, WITHDRAWAL, FIRST} == {FIRST}


@pytest.mark.parametrize(
    ("events", "since"),
    [
        ([transfer("0.5"), won("0.05"), transfer(7)], None),
        ([*at_once(transfer(100), buy(1, 50), marked(57)), won(3)], None),
        ([transfer("0.4"), won("0.1"), transfer(7), won("0.05")], at(1)),
        ([transfer(100), won(10), transfer(-110), transfer(50), won(5)], at(2)),
        ([transfer(100), won(-110), transfer(60), won(5)], at(1)),
    ],
)
def test_the_first_capital_is_the_windows_equity_or_else_its_first_funding(events, since):
    assert_figures(attempts(events, since)[FIRST], total_return="0.1")


@pytest.mark.parametrize(
    ("events", "tried"),
    [
        ([transfer(100), won(10), transfer(-100)], {WITHDRAWAL, FIRST}),
        ([balance(0), won(5), won(7), transfer(50)], set()),
        ([transfer(100), buy(1, 50)], set()),
    ],
)
def test_nothing_is_divided_by_capital_that_is_zero_or_unknown(events, tried):
    assert attempts(events).keys() & {DEPOSIT, WITHDRAWAL, FIRST, WHOLE, FREQTRADE} == tried


def test_percentages_have_two_places_and_only_a_drawdown_changes_sign():
    found = attempts([*on_day(0, transfer(300), won(-100)), *on_day(364, won(0))])
    shown = {"total_return": "-33.33", "cagr": "-33.33", "volatility": "33.33"}
    assert_figures(found["if returns are percentages"], max_drawdown_pct="33.33", **shown)
    negative = found["if returns are percentages, and a drawdown is negative"]
    assert_figures(negative, max_drawdown_pct="-33.33", **shown)


@pytest.mark.parametrize(
    ("text", "returns", "periods", "deviation"),
    [
        ("with 365 periods a year", DAILY, 365, stdev),
        ("with 252 periods a year", DAILY, 252, stdev),
        ("with no annualising", DAILY, 1, stdev),
        ("with no annualising, and a deviation over n in place of n - 1", DAILY, 1, pstdev),
        ("with no annualising, leaving out days with no return", [0.2, -0.1], 1, stdev),
        ("with no annualising, over the days on which a trade closed", [0.2, -0.1, 0], 1, stdev),
        ("with no annualising, over trades in place of days", PER_TRADE, 1, stdev),
    ],
)
def test_other_ways_of_working_out_ratios(text, returns, periods, deviation):
    card, root = attempts(FOUR_DAYS)[text], sqrt(periods)
    spread, downside = deviation(returns), sqrt(mean(min(each, 0) ** 2 for each in returns))
    expected = [spread * root, mean(returns) / spread * root, mean(returns) / downside * root]
    found = [float(card[name]) for name in ("volatility", "sharpe", "sortino")]
    assert found == pytest.approx(expected)


def test_ratios_are_of_the_windows_days_with_the_last_at_its_mark():
    events = [*on_day(0, transfer(200), won(-100)), *on_day(1, won(10))]
    events += [*on_day(2, won(22)), *on_day(3, buy(1, 50), marked("89.6"))]
    card = attempts(events, since=at(43_200) - 1)["with no annualising"]
    assert_figures(card, volatility="0.1", sharpe=2)  # of 0.1, 0.2 and 0.3


def test_a_ratio_over_no_spread_stays_undefined():
    events = [*on_day(0, transfer(100), won(10)), *on_day(1, won(11))]
    card = attempts(events)["with no annualising"]
    assert_figures(card, volatility=0, sharpe=UNDEFINED, sortino=UNDEFINED)


@pytest.mark.parametrize(
    "events",
    [[transfer(100), won(10)], [*FOUR_DAYS, *on_day(4, buy(1, 50))]],
    ids=["one day and one trade", "an unknown last day"],
)
def test_no_ratio_is_tried_without_two_returns_that_are_all_known(events):
    assert [text for text in attempts(events) if text.startswith("with")] == []


def test_freqtrade_counts_less_than_a_day_as_one():
    sharpe = attempts([transfer(100), won(10), won(30)])[FREQTRADE]["sharpe"]
    assert round(sharpe, 9) == round(Decimal("0.4") / Decimal("0.1") * Decimal(365).sqrt(), 9)

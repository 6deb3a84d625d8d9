"""Which figures of capital are known, and what is unexplained in all."""

import pytest

from fillgate_core.claims.comparison import reconciles
from tests.core.capital.accounts import balance, marked, on_day, transfer, won
from tests.core.claims.books import compared
from tests.core.journals import IN_USD, UNKNOWN, check

RETURNS = ("total_return", "max_drawdown_pct", "volatility", "sharpe", "sortino", "cagr", "calmar")


def test_with_no_funding_nothing_is_unexplained_and_equity_is_unknown():
    assert reconciles(compared([won(5)], {"unexplained": None}))
    assert not reconciles(compared([won(5)], {"equity": None}))


def test_unexplained_adds_up_every_account_and_currency():
    opening = [balance(100), balance(100, account="y")]
    later = [balance(99), balance(90, account="y"), balance(50, "EUR")]
    check([*opening, *later], IN_USD, unexplained=89)


@pytest.mark.parametrize(
    "first_day",
    [
        [transfer(1, "ETH"), marked(10, "ETH/USD", ts="2026-06-03T23:59:59Z")],
        [marked(10, "ETH/USD"), transfer(1, "ETH")],
    ],
    ids=["when it was paid in", "at a day's end"],
)
def test_no_return_is_known_once_a_coin_has_had_no_price(first_day):
    events = [transfer(100), *first_day, *on_day(1, marked(10, "ETH/USD"))]
    rules = {"currency": "USD", "max_valuation_age": 60}
    check(events, rules, equity=110, **dict.fromkeys(RETURNS, UNKNOWN))

"""How balances open an account's books, and how later ones are compared with them."""

from decimal import Decimal

import pytest

from tests.core.capital.accounts import balance, imbalances, marked, won
from tests.core.journals import buy, check, sell
from tests.core.ledger.books import ETH, books, cash, opening


def amounts(events, **rules):
    return [imbalance.amount for imbalance in imbalances(events, **rules)]


def test_what_an_account_began_with_is_worked_back_from_its_opening_balances():
    events = [won(30, currency="USD"), won(5, currency="EUR"), balance(100)]
    assert books(events).accounts[""].held_at_start == {"USD": 70, "EUR": -5}
    assert cash(events) == {"USD": 100}


def test_an_opening_balance_may_count_the_coins_of_one_that_is_sent_after_it():
    events = [balance(100, valued_at={"ETH/USD": 10}), *opening(ETH=3)]
    assert cash(events) == {"USD": 70, "ETH": 3}


def test_coins_in_an_opening_balance_get_lots():
    events = [marked(10, **ETH), *opening(USD=100, ETH="0.5"), sell("0.5", 14, **ETH)]
    check(events, realized_pnl=2, open_positions=0)


def test_a_sale_of_coins_that_were_there_from_the_start_was_never_a_short():
    events = [sell(1, 10, **ETH), marked(12, **ETH), balance(0, "ETH")]
    check(events, realized_pnl=0, trades=0, open_positions=0)


def test_coins_that_an_opening_balance_lacks_leave_at_the_mark():
    events = [buy(2, 10, **ETH), marked(12, **ETH), balance("0.5", "ETH")]
    check(events, realized_pnl=3, unrealized_pnl=1)


@pytest.mark.parametrize(
    ("fills", "valued_at", "worth"),
    [
        ([], {"ETH/USD": 10}, 120),
        ([], {"ETH/USD": 10, "sol/usd": 5}, 135),
        ([], {"ETH/EUR": 10, "ETH/USD:USD": 10, "XRP/USD": 1}, 100),
        ([buy(1, 10, **ETH)], {"ETH/USD": 12}, 90 + 3 * 12),
        ([buy(1, 10, multiplier=5, **ETH)], {"ETH/USD": 12}, 50 + 5 * 12),
        ([buy(1, 10), buy(1, 20, symbol="Y")], {"X": 12}, 70 + 12),
        ([buy(1, 10, account="long"), sell(2, 10, account="short")], {"X": 12}, 110 - 12),
        ([buy(1, 10, account="other"), buy(1, 10, currency="EUR")], {"X": 12}, 100),
    ],
)
def test_a_balance_is_cash_and_what_it_lists_at_its_prices(fills, valued_at, worth):
    events = [*opening(USD=100, ETH=2, SOL=3), *fills, balance(worth, valued_at=valued_at)]
    assert amounts(events) == []


def test_an_inverse_contract_named_like_a_pair_counts_in_its_coin_s_balance():
    gained = balance("2.5", "ETH", valued_at={"ETH/USD": 20})  # 10 / 10 - 10 / 20
    assert amounts([balance(2, "ETH"), buy(10, 10, inverse=True, **ETH), gained]) == []


def test_a_position_that_names_no_currency_counts_in_the_balance_of_the_policy_s():
    events = [*opening(EUR=5, USD=100), buy(1, 10), balance(102, valued_at={"X": 12})]
    assert amounts(events, currency="USD") == []


@pytest.mark.parametrize(("key", "given"), [("balance_tolerance", 2), ("money_tolerance", 3)])
@pytest.mark.parametrize(
    ("home", "held", "currency", "default"),
    # A default is given where the policy's tolerance was not meant for the currency.
    [
        ("USD", ["USD", "BTC"], "USD", None),
        ("USD", ["USD", "EUR"], "EUR", None),
        ("USD", ["BTC"], "BTC", "0.000001"),
        ("BTC", ["USD", "BTC"], "BTC", None),
        ("BTC", ["USD", "BTC"], "USD", "0.01"),
        (None, ["USDT", "BTC"], "USDT", None),
        (None, ["USDT", "BTC"], "BTC", "0.000001"),
        (None, ["BTC"], "BTC", None),
    ],
)
def test_a_tolerance_applies_to_the_currencies_that_it_was_meant_for(
    key, given, home, held, currency, default
):
    rules, tolerance = (
        {key: given} | ({"currency": home} if home else {}),
        Decimal(default or given),
    )
    opened, beyond = opening(**dict.fromkeys(held, 100)), tolerance + Decimal("1e-9")
    assert amounts([*opened, balance(100 + tolerance, currency)], **rules) == []
    assert amounts([*opened, balance(100 + beyond, currency)], **rules) == [beyond]


@pytest.mark.parametrize(("stated", "found"), [("100.03", []), ("100.031", [Decimal("0.031")])])
@pytest.mark.parametrize("between", [[], [balance("-9899.985")]], ids=["one span", "two spans"])
def test_every_fill_adds_a_millionth_of_its_value_to_the_tolerance(between, stated, found):
    events = [balance(100), buy(1, 10_000), *between, sell(1, 10_000), balance(stated)]
    assert amounts(events) == found


@pytest.mark.parametrize(("stated", "found"), [("99.8", []), ("99.7", [Decimal("-10.8")])])
def test_it_clears_within_tolerance_of_the_difference_that_there_was_before(stated, found):
    events = [balance(100), balance("100.8"), balance(90), balance(stated)]
    assert amounts(events, balance_tolerance=1) == found

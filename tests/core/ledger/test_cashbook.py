"""What each kind of record does to cash, and which of that is capital and no return."""

from decimal import Decimal

import pytest

from tests.core.capital.accounts import balance, marked, transfer, won
from tests.core.journals import IN_USD, add, assert_figures, at, buy, check, journal_of, other, sell
from tests.core.ledger.books import ETH, PERP, books, cash, position
from tests.support.engine import when

EUR = {"currency": "EUR"}


def settle(price, **fields):
    return other("settlement", price=price, **fields)


def test_an_agent_with_no_funding_has_no_cash():
    ledger = books([position(1, price=5), buy(1, 5), won(1), settle(5)])
    assert (ledger.accounts, ledger.wallets) == ({}, {})


@pytest.mark.parametrize(
    ("events", "moved"),
    [
        ([won(5, **EUR), other("cash", amount=-2, **EUR)], {"USD": 100, "EUR": 3}),
        ([won(5, account="long"), won(1, account="short"), won(9, account="u")], {"USD": 106}),
        ([buy(2, 10, fee=1)], {"USD": 79}),
        ([buy(1, 10, **EUR), sell(1, 12)], {"USD": 100, "EUR": 2}),
        ([buy(1, 10, **EUR), other("cash", amount=1)], {"USD": 100, "EUR": -9}),
        ([buy(2, 10, fee=1, **ETH)], {"USD": 79, "ETH": 2}),
        ([buy(2, 10, multiplier=3, **ETH)], {"USD": 40}),
        ([sell(20, 10, inverse=True, **ETH)], {"USD": 100, "ETH": -2}),
        ([buy(2, 10, fee=1, fee_currency="BNB")], {"USD": 80, "BNB": -1}),
        ([buy(3, 10, fee=1, fee_currency="ETH", **ETH)], {"USD": 70, "ETH": 2}),
        ([buy(3, 10, fee=1, fee_currency="X")], {"USD": 70}),
        ([buy(3, 10, fee=1, fee_currency="BTC", **PERP)], {"USD": 70, "BTC": -1}),
        ([buy(2, 10), settle(15, fee=1)], {"USD": 109}),
        ([settle(15, fee=1, **EUR)], {"USD": 100, "EUR": -1}),
        ([transfer(2, "ETH"), settle(15, **ETH)], {"USD": 130}),
    ],
)
def test_each_record_moves_the_cash_of_its_currency(events, moved):
    assert cash([transfer(100), *events]) == moved


def test_an_amount_that_names_no_currency_is_in_the_first_that_its_account_names():
    events = [won(1), transfer(10, "EUR"), transfer(100), won(2)]
    assert cash(events) == {"EUR": 13, "USD": 100}
    assert cash(events, currency="USD") == {"EUR": 10, "USD": 103}


@pytest.mark.parametrize(("named", "currency"), [({}, "USD"), (EUR, "EUR")])
def test_a_statement_of_a_pair_names_what_it_is_paid_in_before_its_coin(named, currency):
    events = [position(0, **ETH, **named), won(5), transfer(1, "GBP")]
    assert cash(events) == {currency: 5, "GBP": 1}


def test_a_deposit_comes_before_the_trading_of_its_moment():
    check([won("0.05"), transfer("0.5", ts=when(0))], total_return="0.1")


def test_a_withdrawal_comes_after_the_trading_of_its_moment():
    check([transfer(100), transfer(-50), won(10, ts=when(1))], total_return="0.1")


def test_a_transfer_is_worth_what_its_currency_is():
    check([transfer(100), transfer(10, "EUR"), transfer(-1, "EUR")], IN_USD, net_transfers=118)


def test_a_transfer_counts_once_however_often_it_is_folded():
    journal = journal_of([transfer(100), other("open")])
    assert journal.scorecard("a", at(0))["net_transfers"] == 100
    add(journal, 2, other("open", ts=when(-1)))
    assert journal.scorecard("a")["net_transfers"] == 100


def test_an_opening_position_is_capital_that_follows_the_trading_of_its_moment():
    events = [transfer(100), marked(10), position(10, price=4), won(10, ts=when(2))]
    check(events, equity=210, net_transfers=100, total_return="0.1")


@pytest.mark.parametrize(
    ("statement", "moved"),
    [
        (position(2, price=5), {"USD": 100}),
        (position(2, price=5, **PERP), {"USD": 90}),
        (position(2, **PERP), {"USD": 100}),
        (position(2, price=5, symbol="BTC/EUR:EUR"), {"USD": 100, "EUR": -10}),
        (position(2, price=5, symbol="X-PERP", **EUR), {"USD": 100, "EUR": -10}),
        (position(2, price=5, **ETH), {"USD": 100, "ETH": 2}),
    ],
)
def test_an_opening_share_or_coin_was_paid_for_and_a_derivative_was_not(statement, moved):
    assert cash([transfer(100), statement]) == moved


def test_an_opening_position_may_come_before_any_currency_is_named():
    assert cash([position(2, price=5, symbol="X-PERP"), transfer(100)]) == {"USD": 90}


def test_an_opening_position_is_brought_in_at_the_price_of_its_own_account_s_opening_balance():
    account = {"account": "u"}
    events = [position(2, price=5, multiplier=3, **account, **PERP)]
    events += [balance(100, valued_at={PERP["symbol"]: 6}, **account)]
    history = journal_of(events).history("a")
    assert history.head().accounts["u"].held_at_start == {"USD": 100}
    assert [flow.amount for flow in history.flows(0, at(1))] == [-36]


def test_an_opening_position_that_names_no_currency_is_valued_in_its_account_s():
    history = journal_of([transfer(1, "EUR"), position(2, price=5)]).history("a")
    history.head()
    assert [flow.currency for flow in history.flows(at(0), at(1))] == ["EUR"]


def test_an_opening_position_that_names_no_currency_is_valued_in_the_policy_s():
    events = [transfer(10, "EUR"), marked(5), position(2, price=5)]
    check(events, IN_USD, equity=30, total_return=0)


@pytest.mark.parametrize("at_least", [False, True])
@pytest.mark.parametrize("deposited", [1, 3])
def test_an_opening_position_of_coins_includes_those_that_were_deposited(deposited, at_least):
    events = [marked(10, **ETH), transfer(deposited, "ETH")]
    events += [position(3, price=10, at_least=at_least, **ETH), marked(12, **ETH)]
    assert cash(events) == {"ETH": 3}
    assert_figures(journal_of(events).scorecard("a"), equity=36, total_pnl=6, total_return="0.2")


def test_an_opening_short_of_coins_is_a_debt_that_grows_with_the_mark():
    events = [transfer(100), marked(10, **ETH), position(-2, price=10, **ETH), marked(12, **ETH)]
    check(events, equity=76, total_pnl=-4, total_return="-0.05")
    assert cash([*events, buy(2, 12, **ETH)]) == {"USD": 76}


@pytest.mark.parametrize(("stated", "held"), [("0.5", 1), ("1.25", "1.25")])
def test_an_opening_position_adds_only_the_coins_that_cash_lacks(stated, held):
    events = [won(1, currency="ETH"), position(stated, price=10, **ETH), transfer(1)]
    assert cash(events)["ETH"] == Decimal(held)


def test_an_opening_position_adds_no_coins_to_a_balance_that_has_them():
    assert cash([balance(1, "ETH"), position(3, price=10, **ETH)]) == {"ETH": 1}


def test_a_contract_that_is_named_like_a_pair_opens_without_the_deposited_coins():
    ledger = books([transfer(2, "ETH"), position(3, price=10, multiplier=5, **ETH)])
    assert (ledger.positions["", "ETH/USD"].qty, ledger.residues) == (3, {})


@pytest.mark.parametrize(
    ("contract", "moved"),
    [
        ({}, {"USD": 70}),
        (EUR, {"USD": 100, "EUR": -30}),
        ({"multiplier": 2, **ETH}, {"USD": 40}),
        ({"inverse": True, **ETH}, {"USD": 100, "ETH": Decimal("0.3")}),
        (ETH, {"USD": 80, "ETH": 2}),
    ],
)
def test_a_waived_statement_adds_to_any_but_a_spot_pair_as_if_at_its_cost(contract, moved):
    events = [transfer(100), buy(2, 10, **contract), position(3, price=10, **contract)]
    assert cash(events, "position") == moved

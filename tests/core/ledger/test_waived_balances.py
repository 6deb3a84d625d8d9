"""What the books make of a balance that is adopted: by a waiver, or to price a dropped trade."""

import pytest

from fillgate_core.journal import Journal
from fillgate_core.ledger.scorecard import pnl_by_currency
from fillgate_schemas.policy import Policy
from tests.core.capital.accounts import balance, marked, transfer, won
from tests.core.journals import IN_USD, UNKNOWN, add, assert_figures, at, buy, sell
from tests.core.ledger.books import ETH, PERP, books, cash, opening, position, waiving
from tests.support.engine import when


def adopted(events, **rules):
    return waiving(events, "balance", **rules).scorecard("a")


def dropped(events, **rules):
    return waiving(events, "position", **rules).scorecard("a")


def test_what_the_balance_lists_stays_open_and_is_no_part_of_the_shortfall():
    events = [balance(100), buy(1, 50, **PERP), balance(95, valued_at={PERP["symbol"]: 55})]
    assert_figures(adopted(events), realized_pnl=-10, open_positions=1, trades=0)
    assert cash(events, "balance") == {"USD": 40}


def test_a_share_that_the_balance_does_not_list_stays_open():
    card = adopted([balance(100), buy(1, 50), balance(40)])
    assert_figures(card, realized_pnl=-10, open_positions=1, trades=0)


def test_a_surplus_is_a_deposit_that_follows_the_trading_of_its_moment():
    events = [balance(50), transfer(50), won(10, ts=when(3)), balance("110.5")]
    assert_figures(adopted(events), realized_pnl=10, net_transfers="50.5", total_return="0.1")


def test_a_surplus_of_coins_gets_lots_at_the_mark():
    events = [balance(100), buy(1, 10, **ETH), marked(11, **ETH), balance(3, "ETH")]
    card = adopted([*events, marked(12, **ETH)])
    assert_figures(card, realized_pnl=0, unrealized_pnl=2 + 2, net_transfers=22)


def test_a_surplus_of_coins_covers_a_short():
    events = [balance(100), sell(1, 10, **ETH), marked(12, **ETH), balance(0, "ETH")]
    assert_figures(adopted(events), realized_pnl=-2, open_positions=0)


def test_missing_coins_lose_what_their_lots_cost():
    events = [balance(100), buy(2, 10, **ETH), marked(12, **ETH), balance("1.5", "ETH")]
    assert_figures(adopted(events), realized_pnl=-5, unrealized_pnl=3, net_transfers=0)


def test_coins_that_are_owed_beyond_the_lots_are_lost_at_the_mark():
    events = [balance(100), buy(2, 10, **ETH), marked(12, **ETH), balance(-1, "ETH")]
    assert_figures(adopted(events), realized_pnl=-20 - 12, open_positions=0)


@pytest.mark.parametrize(
    ("before", "rules", "lost"),
    [
        ([marked(3, "EUR/USD")], IN_USD, {"USD": -30}),
        ([], IN_USD, {"USD": -20}),
        ([marked(3, "EUR/USD"), won(1, currency="USD")], {}, {"USD": -29}),
        ([marked(3, "EUR/USD")], {}, {"EUR": -10}),
    ],
)
def test_a_shortfall_converts_into_the_scorecard_s_currency(before, rules, lost):
    events = [*opening(USD=100, EUR=100), *before, balance(90, "EUR")]
    assert pnl_by_currency(books(events, "balance", **rules)) == lost


@pytest.mark.parametrize("before", [[], [won(0, currency="USD")]])
def test_a_shortfall_in_the_only_currency_needs_no_price(before):
    journal, needed = Journal(Policy()), []
    journal.market = journal.market._replace(note_need=lambda *need: needed.append(need))
    for index, event in enumerate([balance(100), *before, balance(90)]):
        add(journal, index, event)
    history = journal.history("a")
    history.waive(history.head().wallets["", "USD"].statement)
    assert (pnl_by_currency(history.head()), needed) == ({"USD": -10}, [])


def test_a_future_that_is_not_listed_ends_with_the_shortfall_and_what_it_had_realized():
    future = {"symbol": "BTC/EUR:EUR"}
    events = [*opening(USD=1, EUR=100), buy(2, 50, **future), sell(1, 54, **future)]
    events += [marked(3, "EUR/USD"), balance(74, "EUR")]
    history = waiving(events, "balance", **IN_USD).history("a")
    [end] = history.realized(at(4), at(5))
    assert (end.entry.symbol, end.amount, end.trade_pnl) == ("BTC/EUR:EUR", 2 * -30, 2 * -26)
    assert cash(events, "balance", **IN_USD) == {"USD": 1, "EUR": 74}


def test_a_future_that_names_no_currency_is_dropped_by_a_balance_in_the_policy_s():
    events = [*opening(EUR=1, USD=100), buy(1, 50, symbol="X-PERP"), balance(70)]
    assert_figures(adopted(events, currency="USD"), realized_pnl=-30, losses=1, open_positions=0)


@pytest.mark.parametrize(
    ("contract", "currency"),
    [
        ({}, "USD"),
        ({"currency": "EUR"}, "EUR"),
        ({"multiplier": 2, **ETH}, "USD"),
        ({"inverse": True, **ETH}, "ETH"),
    ],
)
def test_the_next_balance_says_what_a_dropped_position_cost(contract, currency):
    events = [*opening(USD=100, EUR=100, ETH=100), buy(1, 50, **contract), position(0, **contract)]
    assert_figures(dropped(events), trades=0, open_positions=0)
    card = dropped([*events, balance(70, currency)])
    assert_figures(card, realized_pnl=-30, losses=1, unexplained=0)


def test_a_position_that_was_dropped_at_its_cost_broke_even_and_nothing_was_paid_in():
    journal = waiving([balance(100), buy(1, 50), position(0), balance(100)], "position")
    assert_figures(journal.scorecard("a"), trades=1, wins=0, losses=0)
    assert journal.history("a").flows(at(0), at(3)) == []


def test_of_several_dropped_positions_the_first_takes_the_whole_loss():
    events = [balance(100), buy(1, 5), buy(1, 5, symbol="Y"), position(0), position(0, symbol="Y")]
    journal = waiving([*events, balance(97)], "position")
    history = journal.history("a")
    history.waive(history.head().mismatches[3].entry)
    ends = history.realized(at(4), at(5))
    assert [(end.entry.symbol, end.trade_pnl) for end in ends] == [("X", -3), ("Y", 0)]


@pytest.mark.parametrize(
    ("funding", "contract"), [(transfer(100), {}), (balance(100), ETH)], ids=["no balance", "coin"]
)
def test_a_dropped_position_that_no_balance_will_price_is_unknown(funding, contract):
    card = dropped([funding, buy(1, 50, **contract), position(0, **contract)])
    assert_figures(card, trades=1, realized_pnl=UNKNOWN)

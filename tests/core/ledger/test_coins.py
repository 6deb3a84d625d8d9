"""The lots of coins that are paid in or out."""

from decimal import Decimal

import pytest

from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.policy import AgentPolicy
from tests.core.capital.accounts import marked, transfer, won
from tests.core.journals import IN_USD, UNKNOWN, add, at, buy, check, journal_of, other, sell
from tests.core.ledger.books import ETH, books, position
from tests.support.engine import when

IN_EUROS = {"symbol": "ETH/EUR"}
BY_RATES = {"currency": "USD", "rates": {"EUR": 2, "ETH": 8}}


def ether(amount, **fields):
    return transfer(amount, "ETH", **fields)


def price(amount, **fields):
    return marked(amount, **ETH, **fields)


THREE_DEPOSITS = [price(10), ether(1), price(20), ether(1), price(30), ether(1)]


@pytest.mark.parametrize(
    ("marks", "rates", "pnl"),
    [([price(10)], {"ETH": 7}, 4), ([], {"ETH": 7}, 10), ([], {}, UNKNOWN)],
)
def test_a_deposit_costs_its_mark_or_else_its_rate(marks, rates, pnl):
    events = [*marks, ether(2), sell(2, 12, **ETH)]
    check(events, {"currency": "USD", "rates": rates}, realized_pnl=pnl, open_positions=0)


def test_a_deposit_s_cost_is_in_the_currency_of_the_pair_that_trades_it():
    events = [ether(1), sell("0.5", 10, **IN_EUROS), marked(6, **IN_EUROS)]
    check(events, BY_RATES, realized_pnl=10 - 4, unrealized_pnl=6 - 4)


@pytest.mark.parametrize(
    "held", [buy(1, 3, currency="EUR", **ETH), position(1, price=3, **IN_EUROS)]
)
def test_a_withdrawal_with_no_mark_goes_at_its_rate_in_the_currency_of_its_lots(held):
    check([held, ether(-1)], BY_RATES, realized_pnl=8 - 6)


def test_a_deposit_with_no_mark_covers_a_short_at_its_rate():
    events = [sell(1, 5, **IN_EUROS), ether(1)]
    check(events, BY_RATES, realized_pnl=10 - 8, open_positions=0)
    assert books(events, **BY_RATES).residues == {}


def test_a_deposit_s_cost_is_converted_for_a_sale_in_another_currency():
    events = [marked(10, **IN_EUROS), ether(1), sell(1, 25, currency="USD", **IN_EUROS)]
    check(events, IN_USD, realized_pnl=25 - 20)


def test_a_deposit_is_no_gain_where_fills_name_another_currency_than_their_pair():
    euros = {"currency": "EUR", **ETH}
    dusty = [buy(101, 10, fee=1, fee_currency="ETH", **euros), sell(100, "10.1", **euros)]
    check([*dusty, price(10), ether(1)], IN_USD, total_pnl=0)


def test_deposits_are_sold_oldest_first():
    check([*THREE_DEPOSITS, sell("1.5", 30, **ETH)], realized_pnl=20 + 5, unrealized_pnl=5)


@pytest.mark.parametrize(("gone", "gain"), [("0.5", 45), ("1.5", 20), (2, 10), ("2.5", 5), (3, 0)])
def test_coins_that_left_before_any_pair_traded_them_were_the_oldest(gone, gain):
    events = [*THREE_DEPOSITS, ether(-Decimal(gone)), buy(1, 40, **ETH), price(40)]
    check(events, realized_pnl=0, unrealized_pnl=gain)


def test_a_deposit_that_has_left_again_needs_no_price():
    events = [ether(1), ether(-1), price(10), ether(1), buy(1, 12, **ETH), price(12)]
    check(events, total_pnl=2)


def test_a_deposit_gets_its_lots_once():
    events = [price(10), ether(1), buy(1, 10, **ETH), won(1, currency="ETH"), buy(1, 10, **ETH)]
    check([*events, price(11)], unrealized_pnl=3)


@pytest.mark.parametrize(
    ("spent", "gain"), [(0, 3), ("0.5", "2.5"), ("1.5", "1.5"), (2, 1), (3, 1)]
)
def test_a_deposit_first_makes_up_for_coins_that_were_spent(spent, gain):
    events = [buy(1, 10, **ETH), won(-Decimal(spent), currency="ETH"), price(10), ether(2)]
    check([*events, price(11)], unrealized_pnl=gain)


def test_the_policy_s_own_currency_gets_no_lots():
    assert books([transfer(100), buy(1, 2, symbol="USD/EUR")], currency="USD").residues == {}


def test_a_transfer_of_nothing_makes_no_lots():
    assert books([ether(0), won(1, currency="ETH"), buy(1, 10, **ETH)]).residues == {}


@pytest.mark.parametrize(
    ("deposit", "realized", "unrealized", "still_open"),
    [("0.5", -1, "-2.5", 1), (1, -2, 0, 0), ("1.5", -2, "1.5", 0), (3, -2, 6, 0)],
)
def test_a_deposit_covers_a_short_at_the_mark(deposit, realized, unrealized, still_open):
    events = [sell(1, 10, **ETH), price(12), ether(deposit), price(15)]
    check(events, realized_pnl=realized, unrealized_pnl=unrealized, open_positions=still_open)


def test_a_deposit_that_is_used_up_needs_no_price_for_other_shorts():
    events = [sell(1, 10, **ETH), sell(1, 5, **IN_EUROS), price(12), ether(1)]
    check(events, IN_USD, realized_pnl=-2, open_positions=1)


def test_a_deposit_leaves_an_open_long_as_it_was():
    events = [buy("0.5", 10, **ETH), price(12), ether(1), price(14)]
    check(events, realized_pnl=0, unrealized_pnl=2 + 2, open_positions=1)


def test_a_short_of_something_that_was_never_deposited_is_one_trade():
    check([ether(1), buy(1, 10, **ETH), sell(1, 10), buy(1, 8)], trades=1, wins=1)


def test_selling_more_than_was_deposited_opens_a_short():
    events = [marked(10, **IN_EUROS), ether(1), sell(3, 12, **IN_EUROS)]
    check([*events, marked(11, **IN_EUROS)], IN_USD, realized_pnl=4, unrealized_pnl=4)
    [mismatch] = books([*events, buy(1, 1, multiplier=2, **IN_EUROS)]).mismatches.values()
    assert mismatch.opened_by.offset == 2


@pytest.mark.parametrize(("basis", "pnl"), [("fifo", 20), ("average", 15)])
def test_a_withdrawal_takes_lots_by_the_policy_s_cost_basis(basis, pnl):
    events = [buy(1, 10, **ETH), buy(1, 20, **ETH), price(30), ether(-1)]
    check(events, {"cost_basis": basis}, realized_pnl=pnl, total_pnl=30, open_positions=1)


def test_what_a_withdrawal_leaves_of_a_lot_can_be_sold():
    events = [buy(2, 10, **ETH), price(10), ether(-1), buy(1, 20, **ETH), sell("1.5", 20, **ETH)]
    check(events, {"cost_basis": "fifo"}, realized_pnl=10)


@pytest.mark.parametrize(("gone", "pnl"), [("0.5", 5), (1, 10), ("1.5", 11), (2, 12), (3, 12)])
def test_a_withdrawal_takes_deposited_coins_before_those_of_an_open_trade(gone, pnl):
    events = [price(10), ether(1), buy("0.5", 18, **ETH), buy("0.5", 18, **ETH), price(20)]
    check([*events, ether(-Decimal(gone))], realized_pnl=pnl, total_pnl=12, trades=0)


def test_a_withdrawal_takes_coins_that_have_no_lots_first():
    events = [buy(1, 10, **ETH), won(1, currency="ETH"), price(20), ether("-1.5")]
    check(events, unrealized_pnl=5)


def test_a_withdrawal_needs_no_price_for_lots_that_it_leaves():
    events = [buy("0.5", 10, **ETH), buy(1, 5, **IN_EUROS), price(12), ether("-0.5")]
    check(events, IN_USD, realized_pnl=1, open_positions=1)


@pytest.mark.parametrize(
    "others",
    [
        buy(1, 1, account="u", **ETH),
        buy(1, 1, symbol="SOL/USD"),
        buy(1, 1, multiplier=2, **IN_EUROS),
        buy(1, 1, inverse=True, **IN_EUROS),
        sell(1, 1, **IN_EUROS),
    ],
)
def test_a_withdrawal_takes_only_that_account_s_lots_of_that_coin(others):
    events = [others, buy(3, 10, **ETH), price(12), ether(-4)]
    [(key, held)] = books([others]).positions.items()
    assert books(events).positions[key] == held


def test_a_withdrawal_ends_a_trade_that_was_partly_sold():
    events = [buy(2, 10, **IN_EUROS), sell(1, 13, **IN_EUROS), marked(12, **IN_EUROS), ether(-1)]
    check(events, IN_USD, trades=1, avg_win=2 * (3 + 2), open_positions=0)


@pytest.mark.parametrize("held", [buy(2, 10, **IN_EUROS), position(2, price=10, **IN_EUROS)])
def test_a_withdrawal_realizes_its_gain_in_the_currency_of_the_pair(held):
    events = [held, marked(13, **IN_EUROS), ether(-1)]
    check(events, IN_USD, realized_pnl=2 * 3, unrealized_pnl=2 * 3)


@pytest.mark.parametrize("late", [3, 4])
def test_a_late_mark_changes_the_cost_of_the_deposits_that_it_prices(late):
    events = [price(10), buy(1, 10, **ETH), ether(1), other("open"), ether(1), price(30)]
    journal = journal_of(events)
    assert journal.scorecard("a")["unrealized_pnl"] == 60
    assert journal.history("a").at(at(2)).folded == 2
    add(journal, 6, price(25, ts=when(late)))
    assert journal.scorecard("a")["unrealized_pnl"] == 45


def test_only_a_price_that_the_books_may_have_used_changes_them():
    history = journal_of([buy(1, 10, **ETH), ether(1)]).history("a")
    history.take_earliest_change()
    assert not history.reprice({"ETH/USD": at(1) + 1, "SOL/USD": at(0)})
    assert not history.reprice({"SOL/USD": at(0)})
    assert history.take_earliest_change() > at(1)
    assert history.reprice({"ETH/USD": at(1)})
    assert at(1) - 1 <= history.take_earliest_change() <= at(1)


def test_a_price_counts_as_used_if_only_a_refold_under_way_has_used_it():
    events = [buy(1, 10, **ETH), ether(1), other("open")]
    history = journal_of(events, currency="ETH").history("a")
    history.head()
    assert not history.reprice({"ETH/USD": at(0)})
    assert history.redefine(Definitions.of(AgentPolicy(currency="USD")), 2) == 2
    assert history.reprice({"ETH/USD": at(0)})


@pytest.mark.parametrize(("sold", "pnl"), [(101, 90), ("101.5", UNKNOWN)])
def test_overselling_by_dust_leaves_a_deposit_with_no_price_alone(sold, pnl):
    events = [ether(5), buy(101, 10, fee=1, fee_currency="ETH", **ETH), sell(sold, 11, **ETH)]
    check(events, {"dust": "0.01"}, realized_pnl=pnl)


def test_a_trade_that_paid_no_fee_in_the_coin_sells_a_deposit_however_little_of_it():
    events = [ether(5), buy(100, 10, **ETH), sell("100.5", 11, **ETH)]
    check(events, {"dust": "0.01"}, realized_pnl=UNKNOWN, open_positions=0)

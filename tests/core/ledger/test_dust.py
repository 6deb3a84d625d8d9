"""Trades that pay a fee in the asset that they hold."""

from decimal import Decimal

import pytest

from fillgate_core.claims.books import Books
from fillgate_core.ledger.scorecard import pnl_by_currency, unrealized_pnl
from fillgate_core.market.quotes import Quotes
from tests.core.journals import (
    IN_USD,
    UNKNOWN,
    add,
    assert_figures,
    at,
    buy,
    check,
    journal_of,
    other,
    sell,
    waived,
)
from tests.support.engine import when


def bought(qty, price=1, **fields):
    """A purchase of one unit more than `qty`, which the fee takes."""
    return buy(qty + 1, price, fee=1, fee_currency="X", **fields)


def held(events, **rules):
    """The open position, and the residue."""
    ledger = journal_of(events, **rules).history("a").head()
    return tuple(
        sum(each.qty for each in kind.values()) for kind in (ledger.positions, ledger.residues)
    )


@pytest.mark.parametrize(
    ("sale", "rules", "position", "residue"),
    [
        (sell(95, 1), {}, 0, 5),
        (sell("94.9", 1), {}, "5.1", 0),
        (sell(90, 1), {"dust": "0.1"}, 0, 10),
        (sell(90, 1, lot_size="10.1"), {"dust": 0}, 0, 10),
        (sell(90, 1, lot_size=10), {}, 10, 0),
        (sell(100, 1), {}, 0, 0),
        (sell(105, 1), {}, 0, -5),
        (sell("105.1", 1), {}, "-5.1", 0),
    ],
)
def test_a_trade_ends_when_no_more_than_dust_is_left(sale, rules, position, residue):
    assert list(map(str, held([bought(100), sale], **rules))) == [str(position), str(residue)]
    check(
        [bought(100), sale],
        rules,
        trades=int(float(position) <= 0),
        open_positions=int(position != 0),
    )


def test_a_trade_with_no_fee_in_the_base_folds_as_before():
    assert held([buy(100, 1), sell(99, 1, lot_size=5)]) == (1, 0)
    assert held([bought(100), sell(99, 1), buy(100, 1), sell(99, 1)]) == (1, 1)


@pytest.mark.parametrize(
    "events",
    [
        [buy(100, 1), sell(60, 1), bought(10), sell(45, 1)],
        [buy(100, 1), sell(94, 1, fee=1, fee_currency="X")],
        [sell(10, 1), bought(110), sell(95, 1)],
        [bought(50), sell(10, 1), other("split", ratio=2), sell(75, 1)],
        [bought(100), other("position", qty=100), sell(50, 1), sell(45, 1)],
    ],
)
def test_dust_is_a_share_of_the_largest_holding_whenever_the_fee_was_paid(events):
    assert held(events) == (0, 5)


def test_the_next_trade_starts_its_own_count():
    assert held([buy(100, 1), sell(110, 1), bought(20), sell(9, 1)]) == (1, 0)
    assert held([bought(100), sell(200, 1), buy(200, 1), sell(99, 1)]) == (1, 0)
    assert held([sell(100, 1), bought(50), buy(150, 1), sell(99, 1)]) == (1, 0)


@pytest.mark.parametrize("rules", [{}, {"cost_basis": "average"}, {"trade": "closing_fill"}])
def test_residue_keeps_its_cost_so_no_pnl_is_invented_or_dropped(rules):
    events = [bought(100, 100), sell(96, 110), other("mark", price=120)]
    check(events, rules, realized_pnl=96 * 9, closed_pnl=96 * 9, unrealized_pnl=4 * 19, trades=1)
    events += [bought(100, 200), sell(105, 210), other("mark", price=220)]
    cash = -10_100 + 96 * 110 - 20_200 + 105 * 210
    check(events, rules, realized_pnl=cash - 210, unrealized_pnl=-10, trades=2, open_positions=0)


@pytest.mark.parametrize("cost_basis", ["fifo", "average"])
@pytest.mark.parametrize("total", [99, 100, 103, 106, 120])
def test_an_order_that_fills_in_parts_gives_what_one_fill_would(total, cost_basis):
    before, after = [bought(100, 2), sell(98, 2), bought(100)], [other("mark", price=3)]
    whole, in_parts = (
        journal_of([*before, *sales, *after], cost_basis=cost_basis).scorecard("a")
        for sales in ([sell(total, "1.02")], [sell(96, "1.02"), *[sell(1, "1.02")] * (total - 96)])
    )
    assert in_parts | {"max_drawdown": 0} == whole | {"max_drawdown": 0}


@pytest.mark.parametrize(
    ("prices", "expected"),
    [
        (("1.02", 0), {"wins": 0, "losses": 1, "avg_loss": "-3.08", "closed_pnl": "-3.08"}),
        ((1, 2), {"wins": 1, "losses": 0, "avg_win": 3, "closed_pnl": 3}),
        (("1.01", 2), {"wins": 1, "losses": 0, "closed_pnl": "3.96"}),
    ],
)
def test_a_further_sale_can_change_the_trades_result(prices, expected):
    events = [
        bought(100, currency="EUR"),
        sell(96, prices[0]),
        other("close", symbol="Y", pnl=0),
        sell(4, prices[1]),
    ]
    check(events, trades=2, **expected)
    check(events, {"currency": "USD", "rates": {"EUR": 1}}, trades=2, **expected)
    journal = journal_of(events)
    trades = Books(journal.history("a"), journal.policy.defaults, journal.end).trades
    assert [(len(t.parts), str(t.pnl.normalize())) for t in trades] == [
        (1, "0"),
        (2, str(expected["closed_pnl"])),
    ]


def test_a_trade_that_ended_by_lot_size_stays_ended():
    events = [bought(1), sell("0.5", 1, lot_size="0.6"), sell("0.1", 11)]
    for rules in ({}, {"currency": "USD"}):
        check(events, rules, trades=1, open_positions=0, closed_pnl="0.4")


def test_cash_between_two_sales_stays_among_the_trade_s_parts():
    journal = journal_of([bought(100), sell(96, 1), other("cash", amount=1), sell(4, 1)])
    books = Books(journal.history("a"), journal.policy.defaults, journal.end)
    assert [len(trade.parts) for trade in books.trades] == [3]


def test_oversold_residue_keeps_its_currency():
    events = [bought(100), sell(102, 1), buy(1, 1), other("mark", price=2)]
    events = [event | {"currency": "EUR"} for event in events]
    check(events, IN_USD, unrealized_pnl=-2)


@pytest.mark.parametrize("events", [[bought(100), sell(96, 1)], [buy(4, 1)]])
def test_what_a_waived_statement_drops_is_unknown_in_any_currency(events):
    events = [event | {"currency": "EUR"} for event in (*events, other("position", qty=1))]
    assert_figures(waived(events, **IN_USD), realized_pnl=UNKNOWN)


def test_a_trade_of_unknown_pnl_is_counted_once():
    check([other("position", qty=1), bought(99), sell(96, 1), sell(4, 1)], trades=1, wins=UNKNOWN)


@pytest.mark.parametrize("where", ["policy", "claim"])
def test_a_trade_that_ended_before_a_window_is_not_counted_in_it(where):
    journal = journal_of(
        [bought(100), sell(96, 2), sell(2, 3), sell(2, 3)],
        **({"since": when(1)} if where == "policy" else {}),
    )
    assert_figures(journal.scorecard("a", since=at(1)), trades=0, realized_pnl="7.96")


def test_each_reduction_is_a_trade_by_closing_fill_and_an_oversale_is_none():
    events = [
        bought(100),
        sell(50, 2),
        sell(48, 0),
        bought(100),
        sell(100, 2),
        sell(2, 2),
        sell(1, 2),
    ]
    check(events, {"trade": "closing_fill"}, trades=4, losses=1, avg_loss="-48.48")
    check([bought(100), sell("99.5", 1), sell("0.5", 1)], {"trade": "closing_fill"}, trades=2)


def test_a_sale_takes_from_residue_oldest_first_and_never_from_an_oversale():
    rounds = [bought(100, 100), sell(99, 0), bought(100, 200), sell(99, 0), buy(1, 0)]
    before = journal_of(rounds, cost_basis="average").scorecard("a")["realized_pnl"]
    check([*rounds, sell(2, 0)], {"cost_basis": "average"}, realized_pnl=before - 101)
    assert held([*rounds, sell(4, 0)]) == (-1, 0)
    assert held([bought(100), sell(101, 1), bought(100), sell(102, 1), buy(1, 1)]) == (1, -3)


def test_what_one_trade_left_is_one_lot_of_residue():
    first = [buy(10, 1), buy(1, 2), bought(1, 2), sell(10, 1)]  # leaves lots that cost 2 and 4
    check([*first, buy(1, 5), sell(2, 5)], {"dust": "0.2"}, realized_pnl=5 - 3)


def test_residue_in_another_currency_is_converted():
    first = [bought(100, 100, currency="EUR"), sell(99, 101, currency="EUR")]
    second = [bought(100, 100, currency="USD"), sell(99, 101, currency="USD")]
    check(
        [*first, *second, buy(1, 0, currency="USD"), sell(3, 0, currency="EUR")],
        IN_USD,
        realized_pnl=-303,
    )
    check([first[0], sell(99, 202, currency="USD")], IN_USD, realized_pnl=0)


@pytest.mark.parametrize("terms", [{"multiplier": 2}, {"inverse": True}])
def test_another_contract_takes_no_residue(terms):
    assert held([bought(100), sell(99, 1), sell(1, 1, **terms)]) == (-1, 1)


def test_a_short_after_residue_is_an_ordinary_short():
    events = [bought(100), sell(110, 1), sell(10, 2), buy(20, 1)]
    check(events, trades=2, avg_win=10, open_positions=0)


def test_residue_counts_in_a_statement_and_in_a_split():
    events = [
        bought(100),
        sell(96, 1),
        buy(1, 1),
        other("split", ratio=2),
        other("position", qty=10),
    ]
    assert journal_of(events).faults() == []


@pytest.mark.parametrize(
    ("stated", "pnl", "position"),
    [(5, "-0.96", 1), ("4.5", "-0.96", 1), (3, UNKNOWN, 1), (0, UNKNOWN, 0)],
)
def test_waiving_a_statement_keeps_residue_only_if_it_fits(stated, pnl, position):
    card = waived([bought(100), sell(96, 1), other("position", qty=stated)])
    assert_figures(card, realized_pnl=pnl, open_positions=position, trades=1)


def test_waiving_a_statement_of_just_the_residue_closes_the_position():
    journal_card = waived([bought(100), sell(96, 1), buy(1, 1), other("position", qty=4)])
    assert_figures(journal_card, open_positions=0, trades=2)
    assert_figures(waived([bought(100), sell(100, 1), other("position", qty=-1)]), realized_pnl=-1)


def test_residue_needs_a_mark_to_be_valued():
    check([bought(100), sell(96, 1)], unrealized_pnl=UNKNOWN)


def test_a_late_fill_leaves_the_checkpointed_residue_as_it_was():
    events = [bought(100), sell(99, 1)] * 64 + [sell(1, 1), bought(100), sell(110, 1)]
    journal = journal_of(events)
    before = journal.scorecard("a")
    add(journal, 999, other("open", ts=when(128)))
    assert journal.scorecard("a") == before


def test_a_later_purchase_with_an_expiry_does_not_forget_the_fee():
    assert held([bought(50), buy(50, 1, expires=when(99)), sell(99, 1)]) == (0, 1)


def test_an_expiry_alone_makes_no_dust():
    assert held([buy(100, 1, expires=when(99)), sell(99, 1)]) == (1, 0)


def test_less_than_one_coin_leaves_dust_as_more_does():
    small = buy("0.101", 1, fee="0.001", fee_currency="X")
    assert held([small, sell("0.099", 1)]) == (0, Decimal("0.001"))
    assert held([small, sell("0.05", 1)]) == (Decimal("0.05"), 0)
    check([small, sell("0.05", 1)], trades=0)
    assert held([buy("0.1", 1), sell("0.099", 1, fee="0.0001", fee_currency="X")])[0] == 0


def test_a_fee_in_the_base_on_a_sale_with_nothing_held_opens_a_short():
    assert held([sell(10, 1, fee=1, fee_currency="X")]) == (-11, 0)


def test_what_was_oversold_is_not_sold_again_and_survives_a_checkpoint():
    events = [bought(100), sell(101, 1), bought(100), sell(100, 1)]
    residue = journal_of(events).history("a").head().copy().residues["", "X"]
    assert (residue.left.qty, residue.oversold.qty) == (0, -1)


def test_a_sale_of_a_little_residue_is_a_closing_fill():
    small = buy("10.1", 1, fee="0.1", fee_currency="X")
    events = [small, sell("9.75", 1), small, sell(10, 1), sell("0.25", 1)]
    check(events, {"trade": "closing_fill"}, trades=3)


def test_a_short_left_by_overselling_is_bought_back_in_lots():
    check([bought(100), sell(150, 2), buy(20, 1)], realized_pnl=119, open_positions=1)


@pytest.mark.parametrize("trade", ["round_trip", "closing_fill"])
def test_every_sale_of_a_trade_with_dust_is_converted(trade):
    events = [bought(100), sell(50, 2), sell(48, 1), sell(2, 3)]
    events = [event | {"currency": "EUR"} for event in events]
    check(events, IN_USD | {"trade": trade}, realized_pnl=106, closed_pnl=106)
    later = journal_of(events, **IN_USD, trade=trade).scorecard("a", since=at(2))
    assert_figures(later, realized_pnl="7.96", trades=trade == "closing_fill")


def test_a_trade_that_sells_again_is_taken_out_of_its_own_currency():
    events = [bought(100), sell(96, 2), sell(4, 3)]
    events = [other("cash", amount=0, currency="USD"), *(e | {"currency": "EUR"} for e in events)]
    by_currency = journal_of(events).history("a").head().totals.by_currency
    assert {name: totals.won for name, totals in by_currency.items()} == {"USD": 0, "EUR": 103}


def test_a_trade_that_sells_again_and_names_no_currency_is_in_the_policys():
    events = [other("cash", amount=0, currency="GBP"), bought(100), sell(96, 2), sell(4, 3)]
    by_currency = journal_of(events, **IN_USD).history("a").head().totals.by_currency
    assert {name: totals.won for name, totals in by_currency.items()} == {"GBP": 0, "USD": 103}


def test_a_closing_fill_with_dust_can_be_near_zero():
    rules = {"trade": "closing_fill", "volume_tolerance": "0.01"}
    totals = journal_of([bought(100), sell(99, 1)], **rules).history("a").head().totals
    assert totals.marginal_losses == 1


def test_residue_with_no_mark_is_passed_over_for_limits_and_the_rest_still_counts():
    events = [bought(100, symbol="Y") | {"fee_currency": "Y"}, sell(99, 1, symbol="Y")]
    events += [bought(100), sell(99, 1), other("mark", price="0.01")]
    journal = journal_of(events)
    history, quotes = journal.history("a"), Quotes.of(journal.market, journal.policy.defaults)
    books = (history.head(), history.definitions, quotes.latest(journal.end))
    assert unrealized_pnl(*books, for_limit=True) == -1


def test_so_is_residue_whose_cost_is_unknown():
    oversold = sell(101, 1, fee=1, fee_currency="BNB", currency="USD")
    journal = journal_of([bought(100, currency="USD"), oversold, other("mark", price=2)])
    history, quotes = journal.history("a"), Quotes.of(journal.market, journal.policy.defaults)
    books = (history.head(), history.definitions, quotes.latest(journal.end))
    assert unrealized_pnl(*books) is UNKNOWN
    assert unrealized_pnl(*books, for_limit=True) == 0


def test_a_waiver_that_drops_residue_leaves_only_its_own_currency_unknown():
    events = [e | {"currency": "EUR"} for e in (bought(100), sell(99, 1), other("position", qty=0))]
    journal = journal_of([other("close", pnl=5, currency="USD"), *events])
    history = journal.history("a")
    history.waive(next(iter(history.head().mismatches.values())).entry)
    assert pnl_by_currency(history.head()) == {"EUR": UNKNOWN, "USD": 5}


def test_a_trade_that_ended_just_as_a_window_began_is_not_counted_in_it():
    journal = journal_of([bought(100), sell(98, 2), sell(2, 3)])
    assert_figures(journal.scorecard("a", since=at(1)), trades=0, closed_pnl=0)


def test_a_sale_that_leaves_less_than_one_coin_of_a_closed_trade_opens_no_short():
    small = buy("0.101", 1, fee="0.001", fee_currency="X")
    events = [small, sell("0.099", 1), small, sell("0.099", 1, lot_size=1), sell("0.0005", 1)]
    assert held(events)[0] == 0


def test_an_unknown_fee_on_a_new_short_does_not_spoil_the_trade_that_ended():
    events = [bought(10, currency="USD"), sell(10, 2, currency="USD")]
    short = sell(5, 2, currency="USD", fee=1, fee_currency="BNB")
    assert_figures(journal_of([*events, short]).scorecard("a"), trades=1, wins=1)

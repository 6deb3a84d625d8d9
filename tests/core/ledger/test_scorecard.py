"""Each metric of docs/metrics.md, worked out by hand."""

from decimal import Decimal, localcontext

import pytest

from fillgate_core.ledger.scorecard import figures, format_value, total_pnl, unrealized_pnl
from tests.core.journals import (
    IN_USD,
    INVERSE,
    UNDEFINED,
    UNKNOWN,
    buy,
    check,
    journal_of,
    other,
    sell,
)


def test_every_metric():
    events = [
        buy(2, 100, fee=2),
        sell(2, 111, fee=2),  # +18
        sell(1, 50),
        buy(1, 56),  # -6
        other("close", pnl=-3),
        other("close", pnl=6),
        buy(3, 10, symbol="Y"),
        other("mark", symbol="Y", price=9),
    ]
    check(
        events,
        trades=4,
        active_days=1,
        wins=2,
        losses=2,
        win_rate="0.5",
        realized_pnl=15,
        max_drawdown=9,
        fees=4,
        volume=558,
        avg_win=12,
        avg_loss="-4.5",
        unrealized_pnl=-3,
        profit_factor="2.666666666666666667",
        open_positions=1,
    )


def test_ratios_over_nothing_are_undefined():
    check([other("open")], trades=0, win_rate=UNDEFINED, avg_win=UNDEFINED, unrealized_pnl=0)
    check([other("close", pnl=1)], profit_factor=UNDEFINED, avg_loss=UNDEFINED)


def test_the_callers_decimal_context_changes_nothing():
    with localcontext(prec=3):
        check([buy("1.2345678", 1), sell("1.2345678", 2)], realized_pnl="1.2345678")


@pytest.mark.parametrize(
    ("break_even", "wins", "losses", "win_rate"),
    [
        ("excluded", 1, 1, "0.5"),
        ("counted", 1, 1, "0.25"),
        ("win", 3, 1, "0.75"),
        ("loss", 1, 3, "0.25"),
    ],
)
def test_break_evens(break_even, wins, losses, win_rate):
    events = [other("close", pnl=pnl) for pnl in (5, 0, 0, -1)]
    check(events, {"break_even": break_even}, trades=4, wins=wins, losses=losses, win_rate=win_rate)


def test_closed_pnl_leaves_out_trades_in_progress():
    events = [other("close", pnl=9), other("close", pnl=-2), buy(2, 10), sell(1, 11)]
    check(events, closed_pnl=7, realized_pnl=8)


def test_means_are_money_and_rates_are_ratios():
    events = [other("close", pnl=pnl) for pnl in (1, 1, 2, -1, -1, -2, -1, -1, -2)]
    third = "3" * 28
    check(events, avg_win=f"1.{third}", avg_loss=f"-1.{third}", win_rate=f"0.{third[:18]}")


def test_a_break_even_that_counts_as_a_loss_gives_no_profit_factor():
    events = [other("close", pnl=1), other("close", pnl=0)]
    check(events, {"break_even": "loss"}, losses=1, avg_loss=0, profit_factor=UNDEFINED)


def test_one_trade_of_unknown_pnl_makes_every_figure_of_trades_unknown():
    events = [other("close", pnl=1), other("close", pnl=-1), other("position", qty=1), sell(1, 5)]
    names = ("wins", "losses", "win_rate", "avg_win", "avg_loss", "profit_factor", "closed_pnl")
    check(events, trades=3, **dict.fromkeys(names, UNKNOWN))


def test_unrealized_pnl_applies_the_multiplier():
    # 2 contracts of 100 shares each, up by 3 a share.
    check([buy(2, 10, multiplier=100), other("mark", price=13)], unrealized_pnl=600)


def test_unrealized_pnl_of_an_inverse_contract_is_in_the_base_asset():
    # 1,000 dollars were 0.05 coins, and are now 0.04.
    check([buy(10, 20000, **INVERSE), other("mark", price=25000)], unrealized_pnl="0.01")


@pytest.mark.parametrize(("price", "pnl"), [("0.5", -100), (0, UNKNOWN), (-1, UNKNOWN)])
def test_an_inverse_contract_has_a_value_only_at_a_price_above_zero(price, pnl):
    check([buy(1, 1, **INVERSE), other("mark", price=price)], unrealized_pnl=pnl)


def test_unrealized_pnl_adds_up_positions_less_their_entry_fees():
    events = [buy(1, 10, fee=1), sell(2, 10, symbol="Y"), other("mark", price=15)]
    check(events, unrealized_pnl=UNKNOWN)
    check([*events, other("mark", symbol="Y", price=9)], unrealized_pnl=4 + 2)


def test_unrealized_pnl_in_two_currencies_needs_a_rate():
    def up_by_one(symbol):
        return [buy(1, 1, symbol=symbol), other("mark", symbol=symbol, price=2)]

    check(up_by_one("A/EUR"), unrealized_pnl=1)
    check(up_by_one("A/EUR"), IN_USD, unrealized_pnl=2)
    check(up_by_one("A/EUR") + up_by_one("A/USD"), unrealized_pnl=UNKNOWN)
    check(up_by_one("A/EUR") + up_by_one("A/USD"), IN_USD, unrealized_pnl=3)


def test_an_opening_balance_is_marked_in_the_currency_of_its_pair():
    events = [other("position", qty=1, price=1), other("mark", price=2)]
    check([event | {"symbol": "A/EUR"} for event in events], IN_USD, unrealized_pnl=2)


def test_a_currency_counts_only_toward_the_figures_that_it_has():
    events = [other("close", pnl=5, currency="USD"), buy(1, 3, currency="EUR")]
    check(events, realized_pnl=5, avg_win=5, closed_pnl=5, volume=3, fees=0, max_drawdown=0)
    check(events, {"currency": "USD"}, realized_pnl=5, volume=UNKNOWN, max_drawdown=0)


def test_a_currency_whose_gains_and_losses_cancel_still_has_no_rate():
    euros = [other("cash", amount=amount, currency="EUR") for amount in (-5, 5)]
    events = [buy(1, 1, fee=1, currency="USD"), sell(1, 9, currency="USD"), *euros]
    check(events, realized_pnl=UNKNOWN, max_drawdown=UNKNOWN, fees=1)


def test_a_drawdown_is_unknown_while_a_gain_in_another_currency_is():
    events = [other("close", pnl=-5, currency="USD"), other("close", pnl=1, currency="EUR")]
    check(events, {"currency": "USD"}, max_drawdown=UNKNOWN, avg_loss=UNKNOWN)


def test_figures_that_are_missing_are_published_as_null_and_shown_by_name():
    card = {"trades": 2, "win_rate": UNDEFINED, "fees": UNKNOWN, "volume": Decimal("1.50")}
    assert figures(card) == {"trades": 2, "win_rate": None, "fees": None, "volume": Decimal("1.5")}
    shown = [format_value(value) for value in (*card.values(), None)]
    assert shown == ["2", "undefined", "unknown", "1.5", "null"]


@pytest.mark.parametrize(
    ("closed", "rules", "total"),
    [
        ([], {}, 3),
        ([], IN_USD, 6),
        ([other("close", pnl=1, currency="EUR")], {}, 4),
        ([other("close", pnl=0, currency="USD")], {}, 3),
        ([other("close", pnl=1, currency="USD")], {}, UNKNOWN),
        ([other("close", pnl=1, currency="USD")], IN_USD, 7),
    ],
)
def test_total_pnl_adds_realized_and_unrealized_only_in_one_currency(closed, rules, total):
    check([*closed, buy(1, 10, currency="EUR"), other("mark", price=13)], rules, total_pnl=total)


def test_money_that_is_all_in_a_currency_with_no_rate_is_unknown():
    check([other("close", pnl=1, currency="GBP")], IN_USD, realized_pnl=UNKNOWN)


def test_only_a_limit_passes_over_residue_that_has_no_mark():
    history = journal_of([buy(102, 10, fee=1, fee_currency="X"), sell(100, 11)]).history("a")
    books = (history.head(), history.definitions, lambda symbol: None)
    assert (unrealized_pnl(*books), total_pnl(*books).is_nan()) == (UNKNOWN, True)
    assert unrealized_pnl(*books, for_limit=True) == 0
    assert round(total_pnl(*books, for_limit=True), 2) == Decimal("90.10")  # 1100 - 1020 / 1.01

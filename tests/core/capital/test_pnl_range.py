"""The bounds on `total_pnl` that let a scan pass over marks."""

from decimal import Decimal

import pytest

from fillgate_core.capital.pnl_range import pnl_range
from fillgate_core.rules.arithmetic import exact
from tests.core.capital.accounts import won
from tests.core.journals import IN_USD, INVERSE, buy, journal_of, other, sell

RESIDUE = [buy(101, 1, fee=1, fee_currency="X"), sell(96, "1.01")]
"""A trade that breaks even, and leaves four of X that cost 4.04."""
IN_COINS = other("position", symbol="BTC/USD", qty=1, price=10, **INVERSE)


@exact
def bounds(events, prices, **rules):
    history = journal_of(events, **rules).history("a")
    extremes = {symbol: tuple(map(Decimal, pair)) for symbol, pair in prices.items()}
    return pnl_range(history.head(), history.definitions, extremes.get)


@pytest.mark.parametrize(
    ("events", "prices", "rules", "worst", "best"),
    [
        ([won(5), buy(2, 10)], {"X": (11, 14)}, {}, 7, 13),
        ([buy(1, 10), sell(1, 10, symbol="Y")], {"X": (8, 11), "Y": (6, 13)}, {}, -5, 5),
        ([buy(1, 10, currency="EUR")], {"X": (8, 11)}, IN_USD, -4, 2),
        ([IN_COINS], {"BTC/USD": (5, 20)}, {"currency": "USD", "rates": {"BTC": 3}}, -30, 15),
        (RESIDUE, {}, {}, 0, 0),
        (RESIDUE, {"X": (2, 3)}, {}, 0, "7.96"),
    ],
)
def test_they_lie_just_outside_the_worst_and_the_best_case(events, prices, rules, worst, best):
    lowest, highest = bounds(events, prices, **rules)
    assert 0 < Decimal(worst) - lowest < Decimal("1e-6")
    assert 0 < highest - Decimal(best) < Decimal("1e-6")


@pytest.mark.parametrize(("prices", "rules"), [({}, IN_USD), ({"X": (8, 11)}, {"currency": "USD"})])
def test_they_are_unknown_if_a_position_has_no_price_or_no_rate(prices, rules):
    assert all(bound.is_nan() for bound in bounds([buy(1, 10, currency="EUR")], prices, **rules))

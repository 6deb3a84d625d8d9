"""A position that says `at_least` opens what the fills lack, and otherwise changes nothing."""

import pytest

from tests.core.capital.accounts import marked, transfer
from tests.core.journals import ONE_DAY, UNKNOWN, buy, check, journal_of, other, sell
from tests.support.engine import when


def at_least(qty, **fields):
    return other("position", qty=qty, at_least=True, **fields)


def causes(*events):
    return [cause for _, cause in journal_of(events).faults()]


@pytest.mark.parametrize(
    ("events", "pnl", "still_open"),
    [
        ([at_least(10, price=4), sell(10, 6)], 20, 0),
        ([at_least(-10, price=4), buy(10, 6)], -20, 0),
        ([at_least(10), sell(10, 6)], UNKNOWN, 0),
        ([buy(10, 5), at_least(10, price=4), sell(10, 6)], 10, 0),
        ([buy(30, 5), at_least(10, price=4), sell(10, 6)], 10, 1),
        ([sell(30, 5), at_least(-10), buy(10, 6)], -10, 1),
        ([buy(4, 5), at_least(10, price=4), sell(10, 6)], 20, 0),
        ([buy(4, 5), at_least(10), sell(4, 6)], 4, 1),
        ([buy(4, 5), at_least(10), sell(10, 6)], UNKNOWN, 0),
        ([sell("0.5", 5), at_least(-1, price=4), buy(1, 6)], -2, 0),
        ([buy(4, 5), sell(4, 6), at_least(10, price=4), sell(10, 6)], 24, 0),
        ([buy(4, 5), at_least(0)], 0, 1),
    ],
)
def test_it_opens_only_what_is_lacking(events, pnl, still_open):
    assert causes(*events) == []
    check(events, realized_pnl=pnl, open_positions=still_open)


def test_the_other_side_or_another_contract_is_a_fault():
    assert causes(sell("0.5", 5), at_least(1)) == ["qty is 1 for X, but the fills come to -0.5"]
    assert "multiplier is 100" in causes(buy(10, 5), at_least(10, multiplier=100))[0]


def test_it_does_not_mend_a_statement_that_disagreed():
    assert len(causes(buy(4, 5), other("position", qty=10), at_least(10))) == 1


def test_it_can_say_when_the_contract_expires():
    later = other("open", ts=when(9 * ONE_DAY))
    assert len(causes(buy(4, 5), at_least(4, expires=when(9)), later)) == 1


@pytest.mark.parametrize(
    ("symbol", "equity"), [("X", 1020), ("X/USD", 1020), ("X/USD:USD", 1000)], ids=range(3)
)
def test_what_it_opens_is_capital_and_no_gain(symbol, equity):
    held = [at_least(1, price=5), at_least(4, price=5), sell(4, 5)]
    events = [transfer(1000), marked(5, symbol), *(each | {"symbol": symbol} for each in held)]
    check(events, {"currency": "USD"}, equity=equity, total_return=0)


def test_at_least_nothing_leaves_a_short_as_it_is():
    assert causes(sell(4, 5), at_least(0)) == []
    check([sell(4, 5), at_least(0), buy(4, 3)], realized_pnl=8, open_positions=0)


def test_it_keeps_an_expiry_that_it_does_not_repeat():
    later = other("open", ts=when(9 * ONE_DAY))
    assert len(causes(buy(4, 5, expires=when(9)), at_least(4), later)) == 1

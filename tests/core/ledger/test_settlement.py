"""Settlements, and splits across accounts."""

import pytest

from tests.core.journals import (
    IN_USD,
    INVERSE,
    ONE_DAY,
    UNKNOWN,
    add,
    buy,
    check,
    journal_of,
    other,
    realized,
    sell,
)
from tests.support.engine import when


def settle(price, **fields):
    return other("settlement", price=price, **fields)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        (buy(2, 5, multiplier=100), sell(2, 0, multiplier=100, fee=1)),
        (sell(2, 5, currency="EUR"), buy(2, 7, currency="EUR", fee=1)),
        (buy(2, 50, **INVERSE), sell(2, 25, fee=1, **INVERSE)),
    ],
)
def test_it_closes_a_position_as_a_fill_would(opening, closing):
    later = {"ts": when(ONE_DAY)}
    settled, filled = (
        journal_of([opening, last | later], **IN_USD).scorecard("a")
        for last in (settle(closing["price"], fee=1), closing)
    )
    assert settled == filled
    assert (settled["losses"], settled["active_days"]) == (1, 2)


def test_it_has_its_own_currency_and_rates():
    events = [buy(1, 10, currency="USD"), settle(4, currency="GBP", fx={"USD": "0.25"})]
    assert realized(events) == {"USD": 6, "GBP": 0}


def test_it_closes_only_its_own_account():
    check(
        [buy(1, 5, account="u"), buy(1, 7), settle(0, account="u")],
        realized_pnl=-5,
        open_positions=1,
    )


def test_with_nothing_held_only_its_fee_counts():
    check([settle(9)], trades=0, fees=0, active_days=0)
    check([settle(9, fee=2)], trades=0, fees=2, realized_pnl=-2, volume=0)
    check([settle(9, fee=2)], {"fees": "gross"}, fees=2, realized_pnl=0)
    assert realized([settle(9, fee=2, symbol="ETH/EUR")]) == {"EUR": -2}


def test_it_closes_residue_too():
    dusty = buy(101, 100, fee=1, fee_currency="X", currency="EUR")
    events = [dusty, sell(96, 101), dusty, settle(2, currency="USD"), other("position", qty=0)]
    check(events, IN_USD, realized_pnl=2 * (-104 * 100), trades=2, unrealized_pnl=0, fees=400)
    check(events, IN_USD, volume=2 * (2 * 10_100) + 96 * 101 + 104 * 2)
    assert journal_of(events).faults() == []


def test_a_repeat_must_agree():
    journal = journal_of([settle(1, id=1, fee=1)])
    changes = ({}, {"price": 2}, {"fee": 2})
    assert [bool(add(journal, 1, settle(1, id=1, fee=1) | each)) for each in changes] == [
        False,
        True,
        True,
    ]


def test_a_file_that_runs_past_an_expiry_has_a_fault():
    held = buy(1, 1, expires=when(0))
    assert journal_of([held, other("open", ts=when(3 * ONE_DAY - 1))]).faults() == []
    assert journal_of([held, other("open", ts=when(3 * ONE_DAY))]).faults() == [
        (0, f"X expired at {when(0)}, and has no settlement")
    ]
    adopted = journal_of(
        [held, other("position", qty=2, price=1), other("open", ts=when(3 * ONE_DAY))]
    )
    adopted.history("a").waive(adopted.history("a").head().mismatches[1].entry)
    assert [index for index, _ in adopted.faults()] == [0]


def test_a_file_with_other_terms_or_an_ambiguous_bust_has_a_fault():
    assert [index for index, _ in journal_of([buy(1, 1), sell(1, 1, multiplier=2)]).faults()] == [1]
    twice = [buy(1, 1, id=1, ts=when(-ONE_DAY)), buy(1, 1, id=1), other("bust", ref=1)]
    [(index, cause)] = journal_of(twice).faults()
    assert (index, "several fills" in cause, journal_of(twice[1:]).faults()) == (2, True, [])


@pytest.mark.parametrize(
    ("splits", "sizes"),
    [
        ([{}], [2, 2, 1]),
        ([{"account": "u"}], [1, 2, 1]),
        ([{"account": "u"}, {}], [2, 2, 1]),
        ([{}, {"ts": when(10)}], [4, 4, 1]),
    ],
)
def test_a_split_counts_once_in_each_account_that_it_names(splits, sizes):
    held = [buy(1, 1), buy(1, 1, account="u"), buy(1, 1, symbol="Y")]
    events = [*held, *(other("split", ratio=2, ts=when(9)) | each for each in splits)]
    assert [p.qty for p in journal_of(events).history("a").head().positions.values()] == sizes


def test_a_mark_from_before_a_split_values_no_later_purchase():
    check([other("mark", price=9), other("split", ratio=2), buy(1, 1)], unrealized_pnl=UNKNOWN)


def test_a_fee_for_settling_nothing_is_converted():
    check([other("settlement", price=1, fee=3, currency="EUR")], IN_USD, realized_pnl=-6)


def test_settling_leaves_no_residue_behind():
    events = [buy(101, 1, fee=1, fee_currency="X"), other("settlement", price=1)]
    assert journal_of(events).history("a").head().residues == {}


def test_a_position_that_never_expires_is_no_fault_beside_one_that_has():
    held = [buy(1, 1, symbol="Y"), buy(1, 1, expires=when(0))]
    faults = journal_of([*held, other("open", ts=when(3 * ONE_DAY))]).faults()
    assert [index for index, _ in faults] == [1]

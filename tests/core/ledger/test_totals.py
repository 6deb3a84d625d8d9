"""Drawdown, active days, and which currency an amount counts in."""

import pytest

from fillgate_core.ledger.totals import TradeTotals
from tests.core.journals import (
    IN_USD,
    INVERSE,
    UNKNOWN,
    buy,
    check,
    journal_of,
    other,
    realized,
    sell,
)


@pytest.mark.parametrize(
    ("pnls", "drawdown"),
    [
        ((), 0),
        ((3, 4), 0),
        ((-3,), 3),
        ((5, -2, -2, 1, -1), 4),
        ((5, -4, 9, -3), 4),
        ((1, -1, 9, -3), 3),
    ],
)
def test_drawdown_is_the_deepest_fall_from_a_high_that_starts_at_zero(pnls, drawdown):
    check([other("close", pnl=pnl) for pnl in pnls], max_drawdown=drawdown)


def test_days_count_as_written_or_in_the_policys_zone():
    events = [other("open", ts=ts) for ts in ("2026-03-02T18:00-05:00", "2026-03-02T21:00-05:00")]
    check(events, active_days=1)
    check(events, {"timezone": "UTC"}, active_days=2)


def test_a_date_written_in_two_zones_counts_once():
    times = ("2026-03-03T01:00+09:00", "2026-03-02T17:00Z", "2026-03-03T09:00Z")
    check([other("open", ts=ts) for ts in times], active_days=2)


def test_a_day_in_the_policys_zone_ends_at_its_midnight():
    times = ("2026-03-02T00:00Z", "2026-03-02T14:59:59.999999999Z", "2026-03-02T15:00Z")
    events = [other("open", ts=ts) for ts in times]
    check(events[:2], {"timezone": "Asia/Tokyo"}, active_days=1)
    check(events, {"timezone": "Asia/Tokyo"}, active_days=2)


def test_a_date_counts_once_though_three_others_come_between():
    times = (
        "2026-03-03T00:00+14:00",
        "2026-03-01T23:00-12:00",
        "2026-03-02T12:00Z",
        "2026-03-04T00:00+14:00",
        "2026-03-03T12:00Z",
    )
    check([other("open", ts=ts) for ts in times], active_days=4)


def test_pairs_name_their_currency():
    events = [f(1, p, symbol=s) for s in ("A/USD", "A/BTC") for f, p in ((buy, 1), (sell, 2))]
    check(events, wins=2, realized_pnl=UNKNOWN)


def test_an_unnamed_currency_is_the_accounts():
    check([other("close", pnl=1), other("close", pnl=2, currency="USD")], realized_pnl=3)


def test_amounts_that_name_no_currency_join_the_first_that_is_named():
    currencies = (None, "USD", "EUR", None)
    events = [other("close", pnl=10**n, currency=name) for n, name in enumerate(currencies)]
    assert realized(events[:1]) == {"": 1}
    assert realized(events) == {"EUR": 100, "USD": 1011}
    assert realized(events, **IN_USD) == {"USD": 1211}


def test_fees_and_volume_convert_as_pnl_does():
    events = [buy(1, 10, fee=1, currency="EUR"), sell(1, 20, fee=2, currency="EUR", fx={"EUR": 3})]
    check(events, IN_USD, fees=2 + 6, volume=20 + 60, realized_pnl=21, avg_win=21)


def test_the_latest_dates_are_remembered_however_many_came_before():
    totals = TradeTotals()
    for day in (1, 2, 3, 4, 5, 6, 5):
        totals.add_day(day, exactly=True)
    assert totals.active_days == 6


def test_every_loss_near_zero_is_counted_up_to_the_edge_of_the_tolerance():
    journal = journal_of([buy(1, 102), sell(1, 100)] * 2, volume_tolerance="0.01")
    assert journal.history("a").head().totals.marginal_losses == 2


@pytest.mark.parametrize(("share", "marginal"), [(0, 0), ("0.001", 0), ("0.01", 1)])
def test_nearness_to_zero_is_measured_in_the_coin_for_an_inverse_contract(share, marginal):
    events = [buy(1, 101, **INVERSE), sell(1, 100, **INVERSE)]
    totals = journal_of(events, volume_tolerance=share).history("a").head().totals
    assert totals.marginal_losses == marginal


def test_one_written_date_may_be_two_in_the_policy_s_zone():
    fills = [buy(1, 1, ts=f"2026-06-03T{time}Z") for time in ("14:59:59", "15:00:00")]
    check(fills, {"timezone": "Asia/Tokyo"}, active_days=2)

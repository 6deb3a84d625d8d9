"""The points that are kept for each day's end, and when they are forgotten."""

import msgspec
import pytest

from fillgate_core.capital.curve import Curve, CurveState
from fillgate_core.market.quotes import Quotes
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas.times import DAY, format_time
from tests.core.capital.accounts import balance, marked, on_day, transfer, won
from tests.core.journals import ONE_DAY, add, at, buy, journal_of, sell

ENDS = [at(ONE_DAY // 2) - 1 + day * DAY for day in range(5)]
"""The last instant of each day of `on_day`."""
GROWING = [*on_day(0, transfer(100), won(10)), *on_day(1, won(5), won(6)), *on_day(3, won(1))]
RESIDUE = [buy(101, 1, symbol="R", fee=1, fee_currency="R"), sell(96, "1.01", symbol="R")]
"""A trade that breaks even, and leaves four of R that cost 4.04."""


class Kept:
    """A curve that is told of each change to the books, as the engine's is."""

    def __init__(self, events, **rules):
        self.journal, self.pages, self.state = journal_of(events, **rules), {}, CurveState()
        self.history, self.policy = self.journal.history("a"), self.journal.policy.defaults
        self.curve = Curve(self.history, self.pages, self.state)
        self.history.watch(self.curve.forget_from)

    @exact
    def points(self, as_of, since=None):
        quotes = Quotes.of(self.journal.market, self.policy).current(as_of)
        return self.curve.since(since).points(as_of, self.policy, quotes)

    def equities(self, as_of, since=None):
        return [point.equity for point in self.points(as_of, since)]

    @exact
    def extend(self, as_of, since=None):
        return list(self.curve.since(since).extending(as_of, self.policy))


def test_there_is_a_point_before_the_first_record_at_each_days_end_and_now():
    kept = Kept([*on_day(0, transfer(100), won(10)), *on_day(2, buy(1, 50), marked(57))])
    now = at(2 * ONE_DAY + 1)
    points = [(point.end, point.equity) for point in kept.points(now)]
    assert points == [(at(0) - 1, 0), (ENDS[0], 110), (ENDS[1], 110), (now, 117)]


def test_a_first_record_at_a_days_last_instant_gives_that_day_a_return():
    kept = Kept([transfer(100, ts=format_time(ENDS[0]))])
    assert [point.end for point in kept.points(ENDS[1])] == [ENDS[0] - 1, *ENDS[:2]]


def test_a_window_has_no_return_at_its_own_start():
    [point] = Kept(GROWING).points(at(5), since=at(5))
    assert (point.equity, point.net_transfers, point.returns.count) == (110, 0, 0)


def test_a_time_before_the_returns_begin_does_not_rest_on_later_evidence():
    held = [transfer(100), buy(1, 50), marked(57)]
    kept = Kept([*held, *on_day(1, buy(1, 50))], since=format_time(ENDS[2]))
    [point] = kept.points(at(5))
    assert (point.end, point.equity, point.returns.count) == (at(5), 107, 0)


def test_a_window_s_start_is_valued_as_a_past_time_even_by_a_claim_dated_then():
    kept = Kept([transfer(100), buy(1, 50), marked(57)], max_mark_age=1)
    assert kept.equities(at(9), since=at(9)) == [107]


def test_a_window_starts_at_a_high_with_its_open_pnl_and_without_unpriced_residue():
    kept = Kept([transfer(200), *RESIDUE, buy(1, 50), marked(57)])
    [point] = kept.points(at(5), since=at(5))
    assert (point.pnl, point.highest_pnl, point.is_whole) == (7, 7, False)
    assert float(point.equity_at_high) == 202.96


@pytest.mark.parametrize(
    ("days", "pnl", "highest", "equity_then"),
    [
        ([[transfer(100), won(10)], [won(5)]], 15, 15, 115),
        ([[transfer(100), won(10)], [won(-5)]], 5, 10, 110),
        ([[transfer(100), won(10)], [transfer(50)]], 10, 10, 160),
        ([[transfer("0.5")], [transfer(50), won(-5)]], -5, 0, 0.5),
        ([[transfer(100), won(-5)], [transfer(50)]], -5, 0, 100),
        ([[transfer(50), won(10), transfer(-60)], [transfer(100), won(-5)]], 5, 10, 100),
        ([[transfer(200)], [*RESIDUE, won(-5)]], -5, 0, 200),
    ],
)
def test_a_point_has_the_highest_pnl_so_far_and_the_equity_then(days, pnl, highest, equity_then):
    point = Kept([*on_day(0, *days[0]), *on_day(1, *days[1])]).points(ENDS[1])[-1]
    assert (point.pnl, point.highest_pnl, point.equity_at_high) == (pnl, highest, equity_then)


def test_each_day_that_has_ended_is_stored_once_and_counts_its_entries():
    kept = Kept(GROWING)
    kept.history.head()
    assert kept.extend(ENDS[4]) == [0, 2, 0, 1]  # the first has no day before it to count from
    assert kept.extend(ENDS[4]) == []
    assert list(kept.pages) == [("curve", "a", end) for end in (at(0) - 1, *ENDS[:4])]


def test_storing_days_folds_no_later_evidence():
    kept = Kept([*GROWING[:2], *on_day(1, transfer(90)), *on_day(3, won(1))])
    kept.history.fold_until(at(0))
    kept.extend(ENDS[1] + 1)
    assert kept.history.fold_until().folded == 3
    assert [point.net_transfers for point in kept.points(ENDS[2])] == [0, 100, 190, 190]


def test_days_that_were_stored_before_any_funding_was_folded_are_worked_out_again():
    kept = Kept(GROWING)
    assert len(kept.extend(ENDS[2], since=at(5))) == 2
    assert kept.equities(ENDS[2], since=at(5)) == [110, 110, 121, 121]


@pytest.mark.parametrize("since", [None, at(0) - 1])
def test_a_late_record_at_a_days_last_instant_changes_that_day(since):
    kept = Kept(GROWING)
    assert kept.equities(ENDS[2], since) == [0, 110, 121, 121]
    add(kept.journal, 9, won(7, ts=format_time(ENDS[1])))
    assert kept.equities(ENDS[2], since) == [0, 110, 128, 128]


def test_an_opening_balance_changes_every_earlier_day():
    kept = Kept(GROWING)
    assert kept.equities(ENDS[1]) == [0, 110, 121]
    add(kept.journal, 9, balance(1122, ts=format_time(ENDS[4])))
    assert kept.equities(ENDS[1]) == [0, 1110, 1121]


def test_a_change_of_basis_is_reported_once():
    kept = Kept([])
    assert not kept.curve.take_basis_change()
    add(kept.journal, 0, transfer(100))
    assert (kept.curve.take_basis_change(), kept.curve.take_basis_change()) == (True, False)


@pytest.mark.parametrize("since", [0, at(5)])
def test_dropping_a_window_frees_its_pages_and_no_others(since):
    kept = Kept(GROWING)
    kept.points(ENDS[2])
    kept.points(ENDS[2], since=at(9))
    others = dict(kept.pages)
    kept.points(ENDS[2], since)
    kept.curve.keep_windows([at(9)])
    assert (kept.pages, list(kept.state.windows)) == (others, [at(9)])


def test_the_state_of_an_unused_curve_can_be_saved():
    saved = msgspec.msgpack.encode(CurveState())
    assert msgspec.msgpack.decode(saved, type=CurveState) == CurveState()

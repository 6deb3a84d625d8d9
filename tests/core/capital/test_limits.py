"""The search for breaches of the loss limits, to the nanosecond."""

from decimal import Decimal

import pytest

from fillgate_core.capital.limits import LimitsState, LossLimits, has_loss_limits
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.times import DAY, format_time, parse_moment
from tests.core.capital.accounts import marked, won
from tests.core.journals import ONE_DAY, add, at, buy, journal_of, other, sell

MIDNIGHT = at(ONE_DAY // 2)
NOON = MIDNIGHT + DAY // 2
"""Of the day that begins at `MIDNIGHT`."""
LASTING = {"max_mark_age": 9 * ONE_DAY, "max_valuation_age": 9 * ONE_DAY}
HOLDING = [(at(0), buy(1, 1000)), (at(0), marked(1000))]
RESIDUE = [
    (at(0), buy(101, 1, symbol="R", fee=1, fee_currency="R")),
    (at(0), sell(96, "1.01", symbol="R")),
]
"""A trade that breaks even, and leaves four of R."""


class Watch:
    """An agent's limits, which are told of each record as the engine tells them."""

    def __init__(self, *records, **rules):
        self.journal, self.state = journal_of([], **LASTING | rules), LimitsState()
        self.policy, self.added = self.journal.policy.defaults, 0
        self.limits = LossLimits(self.journal.history("a"), self.state)
        self.journal.history("a").watch(self.limits.forget_from)
        self.add(*records)

    def add(self, *records):
        for ts, event in records:
            self.added += 1
            assert add(self.journal, self.added, event | {"ts": format_time(ts)}) is None
            if event.get("type") == "mark":
                self.limits.reprice({event["symbol"]: ts})
        return self

    @exact
    def breaches(self, now=NOON):
        self.limits.scan(self.policy, now)
        return [(breach.start, breach.end) for breach in self.state.breaches]

    def floor(self, now=NOON):
        self.breaches(now)
        [floor] = self.limits.floors(self.policy).values()
        return floor

    @exact
    def pieces(self, now, most=99):
        scanning = self.limits.scanning(self.policy, now)
        return [starts_day for _, starts_day in zip(range(most), scanning, strict=False)]


def marks(*prices):
    return [(NOON + n, marked(price)) for n, price in enumerate(prices)]


@pytest.mark.parametrize("limit", ["max_daily_loss", "max_total_loss", "max_trailing_loss"])
def test_an_agent_with_no_evidence_starts_from_zero(limit):
    watch = Watch(**{limit: 100})
    assert has_loss_limits(watch.policy)
    assert watch.limits.floors(watch.policy) == {limit: -100}
    assert (watch.breaches(), watch.floor()) == ([], -100)


def test_a_drawdown_limit_needs_no_scan():
    assert not has_loss_limits(AgentPolicy(max_drawdown=100))


@pytest.mark.parametrize("limit", ["max_daily_loss", "max_total_loss"])
@pytest.mark.parametrize("ts", [MIDNIGHT, MIDNIGHT + 1, MIDNIGHT + DAY - 1])
def test_a_loss_at_any_instant_of_today_is_a_breach(limit, ts):
    assert Watch(*HOLDING, (ts, won(-101)), **{limit: 100}).breaches() == [(ts, None)]


@pytest.mark.parametrize("ts", [MIDNIGHT - 1, MIDNIGHT, NOON, MIDNIGHT + DAY - 1])
def test_a_loss_is_found_though_its_time_was_scanned_before(ts):
    watch = Watch(*HOLDING, max_total_loss=100)
    assert watch.breaches(MIDNIGHT + DAY - 1) == []
    assert watch.add((ts, won(-101))).breaches(MIDNIGHT + DAY - 1) == [(ts, None)]


@pytest.mark.parametrize("limit", ["max_total_loss", "max_trailing_loss"])
def test_the_first_scan_finds_the_breaches_of_earlier_days(limit):
    watch = Watch((at(0), won(-101)), (at(1), won(1)), **{limit: 100})
    assert watch.breaches() == [(at(0), at(1))]


def test_yesterdays_last_mark_is_not_held_to_todays_floor():
    dip = [(MIDNIGHT - 1, marked(899)), (MIDNIGHT, marked(1000))]
    assert Watch(*HOLDING, *dip, max_daily_loss=100).breaches() == []


@pytest.mark.parametrize(
    ("records", "breaches"),
    [
        ([(NOON - 1, marked(899)), (NOON, won(1))], [(NOON - 1, NOON)]),
        ([(NOON, marked(899)), (NOON, won(1))], []),
        ([(NOON, won(1)), (NOON + 1, marked(898))], [(NOON + 1, None)]),
        ([(NOON - 1, marked(950)), (NOON, won(-51)), (NOON, marked(1000))], []),
    ],
)
def test_a_mark_values_the_books_of_its_own_moment(records, breaches):
    assert Watch(*HOLDING, *records, max_total_loss=100).breaches() == breaches


@pytest.mark.parametrize("place", range(8))
def test_one_low_mark_among_many_is_found(place):
    prices = [899 if n == place else 950 for n in range(9)]
    watch = Watch(*HOLDING, *marks(*prices), max_total_loss=100)
    assert watch.breaches() == [(NOON + place, NOON + place + 1)]


def test_a_breach_ends_at_the_first_of_many_marks_above_the_floor():
    watch = Watch(*HOLDING, (at(1), marked(899)), *marks(*[950] * 9), max_total_loss=100)
    assert watch.breaches() == [(at(1), NOON)]


def test_correcting_the_mark_that_ended_a_breach_opens_only_that_breach_again():
    watch = Watch(*HOLDING, *marks(899, 900, 899, 900), max_total_loss=100)
    assert watch.breaches(NOON + 9) == [(NOON, NOON + 1), (NOON + 2, NOON + 3)]
    watch.add((NOON + 3, marked(899)))
    assert watch.breaches(NOON + 9) == [(NOON, NOON + 1), (NOON + 2, None)]


def test_a_late_mark_counts_for_a_position_that_has_been_closed():
    watch = Watch(*HOLDING, (at(9), sell(1, 1000)), max_total_loss=100)
    assert watch.breaches() == []
    assert watch.add((at(5), marked(899))).breaches() == [(at(5), at(9))]


@pytest.mark.parametrize("pieces", [2, 99])
def test_a_daily_close_counts_only_once_it_has_come(pieces):
    close = parse_moment("2026-06-03T20:00:00Z").ns - 1
    watch = Watch(*HOLDING, max_total_loss=100)
    bar = other("bar", date="2026-06-03", open=1, high=899, low=1, close=899, ts=None)
    assert add(watch.journal, 9, bar) is None
    watch.pieces(close - 1, pieces)
    assert watch.state.breaches == []
    assert watch.breaches(close) == [(close, None)]


def test_the_scan_begins_just_after_since():
    watch = Watch(*HOLDING, (at(1), marked(899)), max_total_loss=100, since=format_time(at(5)))
    assert watch.breaches() == [(at(5) + 1, None)]


def test_a_day_takes_one_piece_and_one_more_for_each_later_moment_with_records():
    records = [(ts, won(1)) for ts in (at(0), at(0), at(1), MIDNIGHT, NOON)]
    assert Watch(*records, max_total_loss=100).pieces(NOON) == [True, False, False, True, False]


@pytest.mark.parametrize("pieces", [1, 99])
def test_a_scan_goes_on_from_where_the_last_one_stopped(pieces):
    watch = Watch((NOON, won(1)), max_total_loss=100)
    watch.pieces(NOON, pieces)
    assert watch.pieces(NOON) == [False]


def test_a_base_of_equity_takes_the_last_price_of_the_day_before():
    prices = [(MIDNIGHT + n, marked(price)) for n, price in ((-2, 1010), (-1, 1020), (0, 1030))]
    assert Watch(*HOLDING, *prices, max_daily_loss=100, day_base="equity").floor() == -80


def test_residue_with_no_price_hides_no_breach():
    watch = Watch(*RESIDUE, (NOON, won(-101)), max_daily_loss=100, day_base="equity")
    assert (watch.floor(), watch.breaches()) == (-100, [(NOON, None)])


def test_a_late_loss_takes_back_a_rise_of_the_trailing_floor():
    watch = Watch((at(0), won(50)), max_trailing_loss=100)
    assert watch.floor() == -50
    assert watch.add((at(1), won(-30))).floor() == -80


def test_a_late_record_at_midnight_leaves_that_days_trailing_floor():
    watch = Watch((at(0), won(50)), max_trailing_loss=100)
    assert watch.floor() == watch.add((MIDNIGHT, won(-30))).floor() == -50


def test_a_trailing_floor_is_stored_only_when_it_moves():
    watch = Watch((at(0), won(50)), max_trailing_loss=100)
    watch.breaches(NOON + 5 * DAY)
    assert watch.state.trailing_floors == [(MIDNIGHT, -50)]


@pytest.mark.parametrize(
    ("prices", "floor"),
    [((1100, None), "0"), ((None, 1100), "0"), ((1050, None), "NaN"), ((None, 1050), "NaN")],
)
def test_a_day_with_no_price_leaves_the_trailing_floor_unknown_unless_it_has_stopped(prices, floor):
    ends = [(MIDNIGHT + n * DAY - 1, marked(price)) for n, price in enumerate(prices) if price]
    rules = {"trailing_stops_at": 0, "day_base": "equity", "max_valuation_age": 60}
    found = Watch(*HOLDING, *ends, max_trailing_loss=100, **rules).floor(NOON + DAY)
    assert found.normalize().compare_total(Decimal(floor)) == 0


def test_forgiving_one_limit_leaves_the_other_as_it_was():
    watch = Watch(*HOLDING, *marks(899, 1000), max_daily_loss=100, max_total_loss=100)
    watch.breaches()
    assert watch.limits.forgive("max_daily_loss")
    assert [breach.limit for breach in watch.limits.holds()] == ["max_total_loss"]
    assert watch.limits.forgive("max_total_loss") and watch.limits.forgive("max_total_loss")
    assert (watch.limits.holds(), len(watch.state.forgiven)) == ([], 2)

"""Which mark or daily close prices a symbol, as docs/capital.md gives it."""

from datetime import date

import pytest

from fillgate_core.market.quotes import MarketData, NewPrices, Quotes, earliest_close, note_change
from fillgate_core.rules.definitions import Valuation
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.prices import parse_price
from fillgate_schemas.times import DAY, HOUR, SECOND, parse_moment

MARK_AGE = 300 * SECOND


def june(day, clock="00:00"):
    """In 2026, in UTC. The 1st is a Monday."""
    return parse_moment(f"2026-06-{day:02}T{clock}Z").ns


def close(day):
    """The last moment before 16:00 in New York."""
    return june(day, "20:00") - 1


def bar(day, price):
    prices = dict.fromkeys(("open", "high", "low", "close"), price)
    return parse_price({"type": "bar", "symbol": "X", "date": f"2026-06-{day:02}", **prices})


def market_of(marks=(), closes=()):
    market = MarketData.empty()
    for ts, price in dict(marks).items():
        market.marks.add("X", ts, price)
    for day, price in dict(closes).items():
        market.bars.add(bar(day, price))
    return market


def quotes_of(marks=(), closes=(), **rules):
    return Quotes.of(market_of(marks, closes), AgentPolicy(**rules))


@pytest.mark.parametrize("when", [Quotes.latest, Quotes.current, Quotes.past])
def test_a_close_counts_from_the_last_moment_of_its_session(when):
    quotes = quotes_of(closes={3: 30})
    assert when(quotes, close(3) - 1)("X") is None
    assert when(quotes, close(3))("X") == (close(3), 30)
    assert when(quotes, close(3))("Y") is None


@pytest.mark.parametrize("when", [Quotes.latest, Quotes.current, Quotes.past])
@pytest.mark.parametrize(("marked", "price"), [(-1, 30), (0, 7), (1, 7)])
def test_the_later_of_mark_and_close_counts_and_the_mark_wins_a_tie(when, marked, price):
    quotes = quotes_of({close(3) + marked: 7}, {3: 30})
    assert when(quotes, close(3) + 1)("X")[1] == price


def test_a_close_replaces_a_mark_at_the_very_next_moment():
    quotes = quotes_of({close(3) - 1: 7}, {3: 30})
    assert quotes.current(close(3))("X") == (close(3), 30)


@pytest.mark.parametrize("prices", [{"marks": {close(3): 30}}, {"closes": {3: 30}}])
@pytest.mark.parametrize(
    ("when", "age"), [(Quotes.latest, MARK_AGE), (Quotes.current, MARK_AGE), (Quotes.past, 5 * DAY)]
)
def test_a_price_counts_until_it_is_too_old(prices, when, age):
    quotes = quotes_of(**prices)
    assert when(quotes, close(3) + age)("X") == (close(3), 30)
    assert when(quotes, close(3) + age + 1)("X") is None


def test_only_a_gate_takes_a_mark_that_is_dated_ahead():
    quotes = quotes_of({june(3) + 1: 7})
    assert quotes.latest(june(3))("X") == (june(3) + 1, 7)
    assert quotes.current(june(3))("X") is None


@pytest.mark.parametrize("prices", [{"marks": {close(5): 50}}, {"closes": {5: 50}}])
def test_with_market_hours_fridays_last_price_is_fresh_until_monday_opens(prices):
    quotes, opening = quotes_of(**prices, market_hours=True), june(8, "13:30")
    assert quotes.current(opening - 1)("X") == (close(5), 50)
    assert quotes.current(opening)("X") is None


def test_an_overnight_session_closes_on_the_date_after_its_bars():
    quotes = quotes_of(closes={3: 30}, session_open="18:00", session_close="16:00")
    assert quotes.current(close(3))("X") is None
    assert quotes.current(close(4))("X") == (close(4), 30)


def test_with_no_valuation_only_marks_count_and_none_may_be_old_in_the_past():
    quotes = Quotes(market_of({close(3) - 1: 7}, {3: 30}), None, MARK_AGE)
    assert quotes.current(close(3))("X") == (close(3) - 1, 7)
    assert (quotes.past(close(3))("X"), quotes.next_close(0)) == (None, None)


def test_quotes_that_are_given_no_age_keep_no_price_fresh():
    quotes = Quotes(market_of(), Valuation.of(AgentPolicy()))
    assert quotes.stale_at((close(5), 50)) == close(5) + 1


def test_the_price_changes_at_each_mark_and_at_each_close_so_far():
    marks = {june(2): 1, june(3): 2, june(6): 3}
    quotes = quotes_of(marks, {1: 10, 2: 20, 3: 30, 4: 40, 5: 50})
    times = quotes.times("X", close(2), june(5), closes_by=june(9))
    assert sorted(times) == [close(2), june(3), close(3), close(4)]
    times = quotes.times("X", close(2), june(6), closes_by=close(3))
    assert sorted(times) == [close(2), june(3), close(3), june(6)]


@pytest.mark.parametrize(
    ("start", "end", "bounds"),
    [
        pytest.param(june(1), june(2), None, id="nothing"),
        pytest.param(june(2) + HOUR, june(2) + 3 * HOUR, (25, 27), id="marks"),
        pytest.param(june(2) + 2 * HOUR + 1, june(3), (27, 27), id="a mark that is still fresh"),
        pytest.param(june(3), june(5), (20, 40), id="closes"),
        pytest.param(june(2), june(4), (25, 40), id="both"),
    ],
)
def test_the_extremes_bound_every_price_of_a_span(start, end, bounds):
    quotes = quotes_of({june(2) + HOUR: 25, june(2) + 2 * HOUR: 27}, {3: 40, 4: 20, 5: 99})
    assert quotes.extremes("X", start, end) == bounds


@pytest.mark.parametrize(
    ("now", "due"),
    [
        (june(2), close(2)),
        (close(2) - 1, close(2)),
        (close(2), close(3)),
        (close(3), close(4)),
        (close(4), close(5)),
        (close(5), None),
    ],
)
def test_bars_that_come_early_start_to_count_one_close_at_a_time(now, due):
    assert quotes_of(closes={2: 20, 3: 30, 4: 40, 5: 50}).next_close(now) == due


def test_with_no_bar_no_close_is_due():
    assert quotes_of({june(3): 7}).next_close(june(1)) is None


def test_each_price_that_is_looked_up_is_noted_but_for_the_latest():
    needs = []
    market = market_of()._replace(note_need=lambda *need: needs.append(need))
    quotes = Quotes.of(market, AgentPolicy())
    quotes.latest(1)("A")
    quotes.current(2)("B")
    quotes.past(3)("C")
    list(quotes.times("D", 0, 4, 4))
    assert needs == [("B", 2), ("C", 3), ("D", 4)]


def test_no_session_closes_before_the_start_of_the_utc_day_before_its_date():
    early = {"session_open": "00:00", "session_close": "00:01"}
    quotes, day = quotes_of(**early, session_timezone="Pacific/Kiritimati"), date(2026, 6, 3)
    assert june(2) == earliest_close(day) < quotes.close_of(day) < june(3)


def test_new_prices_change_each_symbol_from_the_first_time_that_any_is_about():
    marks = {"marked": june(1), "mark first": june(2), "bar first": june(4), "unasked": june(1)}
    bars = dict.fromkeys(("barred", "mark first", "bar first", "unasked"), date(2026, 6, 3))
    asked = {"marked", "barred", "mark first", "bar first", "unpriced"}
    assert NewPrices(marks, bars).changes(asked, quotes_of().close_of) == {
        "marked": june(1),
        "barred": close(3),
        "mark first": june(2),
        "bar first": close(3),
    }


def test_of_prices_that_come_one_by_one_the_earliest_is_kept():
    changes, seen = {}, []
    for day in (5, 6, 4):
        note_change(
            changes, parse_price({"type": "mark", "symbol": "X", "ts": june(day), "price": 1})
        )
        seen.append(changes["X"])
    assert seen == [june(5), june(5), june(4)]
    note_change(changes, bar(3, 30))
    assert changes == {"X": june(2)}

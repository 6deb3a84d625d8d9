from decimal import Decimal
from random import Random

import pytest

from fillgate_core.market import marks as marks_module
from fillgate_core.market.marks import Marks, MarksState
from fillgate_schemas.times import DAY, SECOND
from tests.core.journals import UNKNOWN, journal_of, other, sell
from tests.support.engine import START


def marks_of(*quotes):
    marks = Marks({}, MarksState())
    for ts, price in quotes:
        marks.add("X", ts, price)
    return marks


def test_the_last_mark_by_that_time_counts_until_it_is_too_old():
    events = [sell(2, 100), other("mark", price=90), other("mark", price=130)]
    journal = journal_of(events, max_mark_age=60)
    unrealized = [
        journal.scorecard("a", START + seconds * SECOND)["unrealized_pnl"]
        for seconds in (0, 1, 62, 63)
    ]
    assert unrealized == [UNKNOWN, 20, -60, UNKNOWN]


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "newest first"])
def test_the_last_mark_by_a_time_may_be_days_old(step):
    quotes = [(DAY + 5, 10), (DAY + 7, 11), (3 * DAY + 5, 12), (4 * DAY + 5, 13), (9 * DAY, 14)]
    marks = marks_of(*quotes[::step])
    earlier = None
    for quote in quotes:
        assert marks.last_by("X", quote[0] - 1) == earlier
        assert marks.last_by("X", quote[0]) == quote
        earlier = quote
    assert marks.last_by("X", 0) is None
    assert marks.latest("X") == (9 * DAY, 14)


def test_a_later_record_for_the_same_time_corrects_the_earlier():
    marks = marks_of((1, 10), (2, 20), (3, 30), (2, 21), (3, 31))
    assert [marks.last_by("X", ts) for ts in (1, 2, 3)] == [(1, 10), (2, 21), (3, 31)]


def test_each_symbol_has_its_own_marks():
    marks = marks_of((1, 10), (3, 30))
    assert (marks.latest("Y"), marks.last_by("Y", 2)) == (None, None)
    marks.add("Y", 2, 99)
    assert marks.last_by("X", 2) == (1, 10)


@pytest.mark.parametrize("seed", range(3))
def test_marks_in_any_order_are_found_across_small_pages(seed, monkeypatch):
    monkeypatch.setattr(marks_module, "PAGE_MARKS", 4)
    chance, pages, known = Random(seed), {}, {}
    marks = Marks(pages, MarksState())
    for number in range(200):
        ts = chance.choice([number, chance.randrange(200)]) + 1
        known[ts] = Decimal(number)
        marks.add("X", ts, known[ts])
        start, end = sorted(chance.randrange(210) for _ in range(2))
        assert marks.last_by("X", end) == max(
            ((t, p) for t, p in known.items() if t <= end), default=None
        )
        assert list(marks.times("X", start, end)) == sorted(t for t in known if start <= t <= end)
    assert max(len(page.times) for page in pages.values()) == 4

from decimal import Decimal
from random import Random

import pytest

from fillgate_core.market import marks as marks_module
from fillgate_core.market.marks import Marks, MarksState
from fillgate_schemas.times import DAY, SECOND
from tests.core.journals import UNKNOWN, journal_of, other, sell
from tests.support.engine import START


class CountedPages(dict):
    reads = 0

    def get(self, key):
        self.reads += 1
        return super().get(key)

    def sizes(self):
        return [len(self[key].times) for key in sorted(self)]


def paged(*batches):
    """Each batch is a list of times, and each mark's price is its time."""
    pages = CountedPages()
    marks = Marks(pages, MarksState())
    for times in batches:
        marks.extend("X", list(times), list(times))
    pages.reads = 0
    return marks, pages


@pytest.fixture
def pages_of_6(monkeypatch):
    monkeypatch.setattr(marks_module, "PAGE_MARKS", 6)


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
    assert [*marks.times("Y", 0, 9), *marks.extremes("Y", 0, 9)] == []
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


@pytest.mark.usefixtures("pages_of_6")
@pytest.mark.parametrize(
    "batches",
    [
        pytest.param([range(1, 3), range(3, 20)], id="in order"),
        pytest.param([[1, 3, 2]], id="one out of place"),
        pytest.param([[1, 2, 2], [2, 3]], id="repeats"),
        pytest.param([range(1, 20), [0]], id="the first instant comes last"),
    ],
)
def test_a_batch_gives_the_marks_that_adding_each_would(batches):
    marks, _ = paged(*batches)
    times = sorted({ts for batch in batches for ts in batch})
    assert list(marks.times("X", 0, 99)) == times
    assert [marks.last_by("X", ts) for ts in times] == [(ts, ts) for ts in times]


def test_a_span_includes_both_of_its_ends():
    marks = marks_of((1, 99), (2, 20), (3, 50), (4, 30), (5, 10))
    assert sorted(marks.extremes("X", 2, 4)) == [20, 50]
    assert list(marks.times("X", 5, 5)) == [5]


def test_marks_in_order_fill_pages_of_1024():
    assert paged(range(1000), range(1000, 2100))[1].sizes() == [1024, 1024, 52]


@pytest.mark.usefixtures("pages_of_6")
def test_a_late_mark_cuts_a_full_page_in_half():
    assert paged([1, 3, 4, 5, 6, 7], [2])[1].sizes() == [3, 4]


@pytest.mark.usefixtures("pages_of_6")
def test_history_that_is_sent_in_order_behind_live_marks_nearly_fills_its_pages():
    _, pages = paged(range(6), range(100, 106), range(6, 19))
    assert pages.sizes() == [5, 5, 5, 4, 6]


@pytest.mark.usefixtures("pages_of_6")
def test_a_gap_after_a_full_page_may_be_filled_newest_first_without_a_page_for_each_mark():
    _, pages = paged(range(6), range(100, 106), range(40, 10, -1))
    assert min(pages.sizes()) >= 3


@pytest.mark.usefixtures("pages_of_6")
def test_only_the_pages_of_a_span_are_read():
    marks, pages = paged(range(30))
    assert (marks.last_by("X", 29), list(marks.times("X", 30, 99))) == ((29, 29), [])
    assert pages.reads == 0
    assert list(marks.times("X", 13, 15)) == [13, 14, 15]
    assert pages.reads == 1


def test_agents_that_ask_about_the_same_times_share_the_last_400_answers_or_so():
    marks, pages = paged(range(1000))
    for ts in [*range(400), *range(400)]:
        marks.last_by("X", ts)
    assert pages.reads == 400
    for ts in (400, 401, 0):
        marks.last_by("X", ts)
    assert pages.reads == 403

"""However long the history, a question reads only the few pages that it is about."""

from decimal import Decimal

import pytest

from fillgate_core.evidence import days
from fillgate_core.evidence.entries import Close, after
from fillgate_core.evidence.store import EvidenceIndex, EvidenceStore, Outcome
from fillgate_schemas.times import DAY

FIRST_DAY = 20_000


class CountedPages(dict):
    def __init__(self):
        self.read = set()

    def get(self, key):
        self.read.add(key)
        return super().get(key)

    def count(self, kind):
        return sum(key[0] == kind for key in self.read)


def moment(day, n=0):
    return (FIRST_DAY + day) * DAY + n


def entry(ts):
    return Close(ts, 0, ts, 0, 0, str(ts), "", "X", "", None, Decimal(1))


def store_of(pages, day_count, each_day):
    store = EvidenceStore("a", pages, EvidenceIndex())
    for day in range(day_count):
        for n in range(each_day):
            store.add(entry(moment(day, n)))
    store.save()
    return store


@pytest.fixture
def pages():
    return CountedPages()


@pytest.fixture
def store(pages, monkeypatch):
    """Three days of 40 entries. Each has three segments of ten, and ten in its own page."""
    monkeypatch.setattr(days, "SEGMENT_ENTRIES", 10)
    store = store_of(pages, 3, 40)
    pages.read.clear()
    return store


def test_a_short_span_reads_one_day_and_one_segment(store, pages):
    [batch] = store.batches(after(moment(1, 11)), moment(1, 13), 100)
    assert [each.ts for each in batch] == [moment(1, 12), moment(1, 13)]
    assert (pages.count("evidence"), pages.count("segment")) == (1, 1)


@pytest.mark.parametrize(("n", "reads"), [(0, 0), (1, 1), (15, 1)])
def test_counting_from_a_time_reads_no_page_at_a_days_start_and_else_one(store, pages, n, reads):
    assert store.count_from(moment(1, n)) == 80 - n
    assert (pages.count("evidence"), pages.count("segment")) == (reads, reads)


def test_whole_days_are_counted_to_their_last_moment_with_no_page(store, pages):
    assert store.saved_count(moment(0), moment(2) - 1) == 80
    assert store.saved_count(moment(0), moment(2)) == 120
    assert pages.read == set()


@pytest.mark.parametrize(
    ("n", "outcome", "segments"), [(40, Outcome.NEW, 0), (15, Outcome.REPEAT, 1)]
)
def test_a_new_id_reads_no_segment_and_a_repeat_only_its_own(store, pages, n, outcome, segments):
    assert store.add(entry(moment(2, n))) is outcome
    assert pages.count("segment") == segments


def test_a_days_page_lets_go_of_the_entries_that_it_seals(store, pages):
    assert len(pages["evidence", "a", FIRST_DAY].by_identity) == 10


def test_saving_a_short_page_does_not_index_its_ids_again(store, pages):
    page = pages["evidence", "a", FIRST_DAY + 2]
    ids = page.by_identity
    store.add(entry(moment(2, 40)))
    store.save()
    assert page.by_identity is ids


def test_a_day_is_cut_into_segments_of_256_once_it_has_512_entries(pages):
    store = store_of(pages, 1, 511)
    assert [len(page.entries) for page in pages.values()] == [511]
    store.add(entry(moment(0, 511)))
    store.save()
    assert [len(page.entries) for page in pages.values()] == [256, 256]


def test_the_segments_of_two_busy_days_are_kept_apart(pages, monkeypatch):
    monkeypatch.setattr(days, "SEGMENT_ENTRIES", 1)
    expected = [moment(day, n) for day in range(2) for n in range(200)]
    assert [each.ts for each in store_of(pages, 2, 200).entries()] == expected

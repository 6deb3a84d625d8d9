"""What the store tells the books of its changes, so that they fold no more than they must."""

from itertools import count

import pytest

from fillgate_core.evidence import days
from fillgate_core.evidence.entries import BEFORE_ALL, to_entry
from fillgate_core.evidence.store import EvidenceIndex, EvidenceStore
from fillgate_schemas.evidence import parse_evidence
from tests.support.engine import DAY, bust, fill, transfer


class Store(EvidenceStore):
    def __init__(self):
        super().__init__("a", {}, EvidenceIndex())
        self._offsets = count()

    def put(self, record):
        self.add(entry := to_entry(parse_evidence(record), next(self._offsets), 0))
        return entry

    def buy(self, at, **fields):
        return self.put(fill("buy", 1, 1, at, **fields))

    def bust(self, ref):
        self.search_for(self.put(bust(ref)), 0)


def test_entries_that_come_in_order_are_handed_over_once():
    store = Store()
    for times in ((1, 2, DAY), (DAY + 1, 2 * DAY)):
        entries = [store.buy(at) for at in times]
        assert store.take_changes() == (entries[0].order(), entries)
    assert store.take_changes() == (None, [])


def test_after_a_late_entry_only_the_earliest_change_is_told():
    store = Store()
    _, late, _ = (store.buy(at) for at in (2, 1, 3))
    assert store.take_changes() == (late.order(), None)


@pytest.mark.parametrize(("at", "seq", "is_earlier"), [(4, 5, True), (5, 4, True), (5, 6, False)])
def test_a_fill_that_replaces_the_busted_last_one_may_be_the_earlier_change(at, seq, is_earlier):
    store = Store()
    store.buy(1)
    busted = store.buy(5, seq=5, id=7)
    store.take_changes()
    store.bust(7)
    replacement = store.buy(at, seq=seq)
    assert store.take_changes() == ((replacement if is_earlier else busted).order(), None)


def test_a_late_entry_finds_its_segment_when_all_that_was_unsealed_is_busted(monkeypatch):
    monkeypatch.setattr(days, "SEGMENT_ENTRIES", 1)
    store = Store()
    sealed = store.buy(2)
    store.buy(3, id=7)
    store.save()
    store.bust(7)
    late = store.buy(1)
    assert list(store.entries()) == [late, sealed]


def test_it_is_saved_once_its_pages_are_written_and_its_changes_taken():
    store = Store()
    assert store.is_saved is True
    store.buy(1)
    assert store.is_saved is False
    store.save()
    assert store.is_saved is False
    store.take_changes()
    store.save()
    assert store.is_saved is True


def test_it_counts_the_entries_added_since_it_was_saved_but_no_repeat():
    store = Store()
    for at in (1, 2, 2):
        store.buy(at, id=at)
    assert (store.added, store.count()) == (2, 0)
    store.save()
    assert (store.added, store.count()) == (0, 2)


def test_a_late_entry_is_deep_with_over_1024_after_it():
    store = Store()
    for at in range(10, 10 + 1024):
        store.buy(at)
    store.buy(9)
    assert store.deep_change is None
    deep = store.buy(8)
    store.buy(500)
    assert store.deep_change == deep.order()


def test_an_accounts_first_funding_changes_all_of_history():
    store = Store()
    store.put(transfer(1, at=1))
    assert (store.take_changes(), store.deep_change) == ((BEFORE_ALL, None), BEFORE_ALL)
    store.deep_change = None
    second = store.put(transfer(1, at=2))
    assert (store.take_changes(), store.deep_change) == ((second.order(), [second]), None)


def test_the_entry_that_a_conflict_is_with_can_be_found():
    store = Store()
    first = store.buy(1, id=7)
    assert store.first_with_id_of(store.put(fill("sell", 1, 1, at=2, id=7))) == first
    assert store.first_with_id_of(store.buy(3)) is None

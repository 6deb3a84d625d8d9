"""However a day is cut into segments, the store answers as one that never cuts it."""

from decimal import Decimal
from random import Random

import msgspec
import pytest

from fillgate_core.engine.state import StoredPage
from fillgate_core.evidence import days
from fillgate_core.evidence.entries import Bust, Fill, after
from fillgate_core.evidence.store import EvidenceIndex, EvidenceStore, Outcome
from fillgate_core.pages import PageKey
from fillgate_schemas.times import DAY

ONE = Decimal(1)


def answers(seed):
    chance, pages, index, found = Random(seed), {}, EvidenceIndex(), []
    store = EvidenceStore("a", pages, index)
    for offset in range(400):
        ts = chance.choice([offset, offset, chance.randrange(400)]) // 2 * DAY // 90
        name = chance.choice([None, str(chance.randrange(300))])
        head = (ts, 0, offset, 0, 0, name, "", "X", "", None)
        if chance.random() < 0.1:
            bust = Bust(*head, str(chance.randrange(300)), ts // DAY, False)
            if store.add(bust) is Outcome.NEW:
                found.append(store.matches(store.search_for(bust, 1)))
        else:
            found.append(
                store.add(Fill(*head, ONE + chance.randrange(2), ONE, ONE, "", ONE, False))
            )
        since, until = sorted(chance.randrange(200) * DAY // 90 for _ in range(2))
        between = [entry for batch in store.batches(after(since), until, 7) for entry in batch]
        assert store.count_between(since, until) == len(between)
        found.append(between)
        if chance.random() < 0.3:
            store.save()
        if chance.random() < 0.05:
            store.save()
            encoded = msgspec.msgpack.encode(pages)
            pages = msgspec.msgpack.decode(encoded, type=dict[PageKey, StoredPage])
            store = EvidenceStore("a", pages, index)
    store.save()
    return [*found, list(store.entries()), store.count()], pages


@pytest.mark.parametrize("size", [1, 3, 10])
@pytest.mark.parametrize("seed", range(4))
def test_segments_change_no_answer_and_stay_small(seed, size, monkeypatch):
    whole, pages = answers(seed)
    assert {kind for kind, _, _ in pages} == {"evidence"}
    monkeypatch.setattr(days, "SEGMENT_ENTRIES", size)
    cut, pages = answers(seed)
    assert cut == whole
    assert max(len(page.entries) for page in pages.values()) < 3 * size


def test_agents_that_trade_in_step_do_not_all_seal_a_segment_at_once(monkeypatch):
    monkeypatch.setattr(days, "SEGMENT_ENTRIES", 4)
    pages, counts = {}, []
    stores = [EvidenceStore(str(number), pages, EvidenceIndex()) for number in range(8)]
    for ts in range(11):
        for number, store in enumerate(stores):
            head = (ts, 0, 8 * ts + number, 0, 0, None, "", "X", "", None)
            store.add(Fill(*head, ONE, ONE, ONE, "", ONE, False))
            store.save()
        counts.append(sum(kind == "segment" for kind, _, _ in pages))
    assert counts == [0] * 7 + [2, 4, 6, 8]

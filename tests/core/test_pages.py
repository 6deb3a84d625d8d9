"""What a runner needs of pages: each says how much memory it takes, and can be stored."""

from msgspec import msgpack

from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.support.engine import Rig, bust, card, fill, mark, settlement, when


def test_a_page_weighs_about_as_much_as_its_entries():
    rig = Rig(rules=RULES_1)
    rig.step()
    rig.rules = NEWEST
    rig.send(
        "fills",
        *(fill("buy" if n < 1000 else "sell", 1, 1, seq=n, id=n) for n in range(1101)),
        bust(1100),
        settlement(1),
    )
    rig.send("prices", *(mark(1, at=-n) for n in range(43)))
    for n in range(43):
        rig.claim(card(), claim_id=n)
    rig.restart()
    assert {key[0]: page.weight() for key, page in rig.engine.partition.pages.items()} == {
        "evidence": 1 + 1102 - 3 * 256 + 3,
        "segment": 1 + 256,
        "ledger": 1 + 2 + 1000 - 24,
        "marks": 1 + 21,
        "claims": 1 + 10,
        "parked": 1 + 1,
    }


def test_the_books_that_old_claims_keep_are_pages_and_go_with_their_claims():
    rig = Rig()
    rig.send("fills", *(fill("buy", 1, 1, at=n - 900, id=n) for n in range(600)))
    rig.step()
    state, pages = rig.engine.state, rig.engine.partition.pages
    before = len(msgpack.encode(state.agents["a"].history))
    for n in range(3):
        rig.claim(card(1), as_of=when(n - 500))
    rig.finish_work()
    assert len(msgpack.encode(state.agents["a"].history)) < before + 100

    def kept():
        return sorted(page.folded for (kind, *_), page in pages.items() if kind == "prepared")

    assert kept() == [401, 402, 403]
    rig.send("fills", fill("buy", 1, 1, at=-499.5, id="late"))
    rig.finish_work()
    assert kept() == [401, 403, 404]
    rig.claim(card(active_days=1))
    rig.finish_work()
    assert kept() == []

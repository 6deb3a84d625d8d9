"""What a runner needs of pages: each says how much memory it takes, and can be stored."""

from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.support.engine import Rig, bust, card, fill, mark, settlement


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

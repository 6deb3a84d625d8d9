"""Books kept from a file."""

from decimal import Decimal

import pytest

from fillgate_core.evidence.entries import to_entry
from fillgate_core.journal import Journal
from fillgate_schemas.evidence import parse_evidence
from fillgate_schemas.policy import Policy
from fillgate_schemas.policy_values import Reading
from fillgate_schemas.rule_sets import RULES_1
from fillgate_schemas.times import HOUR
from tests.core.capital.accounts import marked, transfer
from tests.core.journals import add, at, buy, journal_of, other, sell
from tests.support.engine import close, fill, when


def test_a_record_that_cannot_be_read_is_returned_as_a_problem():
    journal = journal_of([])
    assert str(add(journal, 0, other("close"))) == "pnl is required"
    assert str(add(journal, 0, other("mark"))) == "price is required"
    assert (journal.histories, journal.end, journal.has_marks) == ({}, 0, False)


def test_the_latest_record_or_mark_stands_in_for_the_present():
    bar = other("bar", date="2027-01-01", open=1, high=1, low=1, close=1)
    journal = journal_of(
        [buy(1, 1, ts=when(5)), buy(1, 1), bar, other("watermark", source="s", ts=when(9))]
    )
    assert (journal.end, journal.has_marks) == (at(5), False)
    add(journal, 7, other("MARK", price=3))
    assert (journal.end, journal.has_marks) == (at(7), True)
    assert journal.scorecard("a")["unrealized_pnl"] == 4


def test_a_record_that_a_file_gave_no_time_for_makes_no_active_day():
    journal = journal_of([])
    journal.add(0, close(1), dated=False)
    card = journal.scorecard("a")
    assert (card["trades"], card["active_days"]) == (1, 0)


def test_each_agent_is_scored_under_its_own_table():
    journal = Journal(Policy(agents={"a": {"fees": "gross", "break_even": "win"}}))
    for index, event in enumerate([buy(1, 5, fee=1), sell(1, 5)]):
        for agent in "ab":
            add(journal, index, event | {"agent": agent})
    assert [journal.scorecard(agent)["wins"] for agent in "ab"] == [1, 0]


def test_a_bust_of_no_fill_is_a_fault_once_a_watermark_has_passed_it():
    unmatched = [(0, "ref 7 names no fill in X on 2026-06-02")]
    journal = journal_of([other("bust", ref=7, ref_date="2026-06-02")])
    add(journal, 1, other("watermark", source="s", ts=when(-1)))
    assert (journal.faults(), journal.unmatched_busts(overdue=False)) == ([], unmatched)
    for ts in (when(0), when(-1)):
        add(journal, 2, other("watermark", source="s", ts=ts))
        assert (journal.faults(), journal.unmatched_busts(overdue=False)) == (unmatched, [])
    add(journal, 3, buy(1, 1, id=7, ts="2026-06-02"))
    assert journal.faults() == []


def test_with_no_watermark_no_bust_is_overdue():
    assert journal_of([other("bust", ref=7, ts="1970-01-01")]).faults() == []


def test_each_agent_has_its_own_evidence_and_faults():
    journal = journal_of([])
    for index, agent in enumerate("aabb"):
        add(
            journal,
            index,
            (other("position", qty=9) if index % 2 else buy(1, 1)) | {"agent": agent},
        )
    assert [index for index, _ in journal.faults()] == [1, 3]
    assert journal.scorecard("b")["volume"] == 1


def test_an_expiry_is_overdue_by_its_own_agent_s_grace():
    journal = Journal(Policy(agents={"a": {"settlement_grace": 0}}))
    add(journal, 0, buy(1, 1, expires=when(0)))
    assert len(journal.faults()) == 1


def test_a_record_with_no_date_adds_no_active_day_and_hides_none():
    journal = journal_of([buy(1, 1, ts="1970-01-03T00:00:00Z")])
    journal.add(1, {"agent": "a", "symbol": "X", "ts": when(0), **buy(1, 1)}, dated=False)
    assert journal.scorecard("a")["active_days"] == 1


def test_two_agents_with_fills_on_one_day_keep_them_apart():
    journal = journal_of([buy(1, 1)])
    journal.scorecard("a")
    add(journal, 1, buy(1, 2, agent="b"))
    assert journal.scorecard("b")["volume"] == 2


def test_a_journal_under_rules_1_refuses_a_later_type():
    journal = Journal(Policy.model_validate({}, context=Reading(RULES_1)))
    assert add(journal, 0, other("settlement", price=1)) is not None


@pytest.mark.parametrize(("closes_at", "hours"), [("16:00", 8), ("13:00", 5)])
def test_beside_funding_the_last_bars_close_stands_in_for_the_present(closes_at, hours):
    journal = Journal(Policy(agents={"a": {"session_close": closes_at}}))
    bar = other("bar", date="2026-06-03", open=7, high=7, low=7, close=7)
    for index, event in enumerate([transfer(10), buy(1, 5, currency="USD"), bar]):
        add(journal, index, event)
    assert journal.end == at(0) + hours * HOUR - 1  # it is 08:00 in New York at the start
    assert journal.scorecard("a")["equity"] == 12


def test_a_late_mark_reprices_books_that_were_already_read():
    events = [marked(100, "BTC/USD"), transfer(1, "BTC"), sell(1, 130, symbol="BTC/USD")]
    journal = journal_of(events, currency="USD")
    assert journal.scorecard("a")["realized_pnl"] == 30
    add(journal, 3, marked(120, "BTC/USD", ts=when(1)))
    assert journal.scorecard("a")["realized_pnl"] == 10


@pytest.mark.parametrize("record", [fill("buy", 1, 5), fill("Buy", 1, 5), close(1)])
def test_an_entry_has_its_place_in_the_file_and_no_time_of_receipt(record):
    journal = journal_of([])
    journal.add(3, record)
    assert list(journal.history("a").evidence.entries()) == [to_entry(parse_evidence(record), 3, 0)]


@pytest.mark.parametrize("price", ["1.25", Decimal("1.25")])
def test_fills_share_the_amounts_that_recur_whatever_other_columns_they_have(price):
    journal = journal_of([buy(1, price, note=object()), buy(1, str(price))])
    one, another = journal.history("a").evidence.entries()
    assert one.price is another.price


def test_a_number_that_is_an_id_is_the_same_however_it_is_spelt():
    journal = journal_of([buy(1, 1, id=7), buy(1, 1, id=Decimal("7.0"))])
    assert journal.scorecard("a")["volume"] == 1


def test_saving_hands_each_agents_evidence_to_the_pages_that_were_given():
    journal = Journal(Policy(), pages := {})
    for index, agent in enumerate("ab"):
        add(journal, index, buy(1, 1, agent=agent))
    journal.save()
    assert sorted(key[:2] for key in pages) == [("evidence", "a"), ("evidence", "b")]

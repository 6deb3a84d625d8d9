"""The books at any time, and what it costs to get them."""

import pytest

from fillgate_core.ledger import fold, position
from fillgate_core.ledger.bookkeeper import Bookkeeper
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.times import SECOND
from tests.core.journals import (
    IN_USD,
    INVERSE,
    add,
    assert_figures,
    at,
    buy,
    journal_of,
    other,
    sell,
)
from tests.support.engine import START, when


@pytest.fixture
def close_checkpoints(monkeypatch):
    """A checkpoint in memory at every 2nd entry, and a stored one at every 4th."""
    monkeypatch.setattr(fold, "RECENT_SPACING", 2)
    monkeypatch.setattr(fold, "STORED_SPACING", 4)
    monkeypatch.setattr(position, "_CHUNK", 2)


@pytest.fixture
def folded(monkeypatch):
    """The entries that have been folded, including any that were folded again."""
    entries, fold = [], Bookkeeper.fold

    def counting(self, ledger, batch):
        entries.extend(batch)
        fold(self, ledger, batch)

    monkeypatch.setattr(Bookkeeper, "fold", counting)
    return entries


def powers_of_two(count, **fields):
    """Trades whose total shows just which of them were counted. The books have been read."""
    journal = journal_of([other("close", pnl=2**n, **fields) for n in range(count)])
    assert journal.scorecard("a")["realized_pnl"] == 2**count - 1
    return journal


def test_a_window_restarts_the_peak_and_counts_whole_trades():
    events = [other("close", pnl=50), buy(2, 10), sell(1, 30), sell(1, 5)]
    card = journal_of(events).scorecard("a", since=START + 2 * SECOND)
    assert [card[name] for name in ("trades", "wins", "realized_pnl", "max_drawdown")] == [
        1,
        1,
        -5,
        5,
    ]


def test_a_window_leaves_the_books_as_they_were():
    journal = powers_of_two(3)
    assert journal.scorecard("a", since=at(2))["trades"] == 0
    assert journal.scorecard("a")["trades"] == 3


@pytest.mark.parametrize(("policys", "claims"), [(0, 1), (1, 0), (1, 1)])
def test_the_later_since_holds(policys, claims):
    journal = journal_of([other("close", pnl=2**n) for n in range(4)], since=when(policys))
    assert journal.scorecard("a", since=at(claims))["realized_pnl"] == 4 + 8


def test_a_checkpoint_changes_no_answer(close_checkpoints):
    journal = powers_of_two(15)
    for n in range(15):
        assert journal.scorecard("a", at(n))["realized_pnl"] == 2 ** (n + 1) - 1
        assert journal.scorecard("a", since=at(n))["realized_pnl"] == 2**15 - 2 ** (n + 1)


def test_a_late_record_counts_once_wherever_it_falls(close_checkpoints):
    journal = powers_of_two(15, seq=1)
    for late, n in enumerate((14, 13, 11, 7, 8, 3, 0, 12), start=1):
        add(journal, 100 + late, other("close", pnl=2**15, ts=when(n)))
        assert_figures(
            journal.scorecard("a"), trades=15 + late, realized_pnl=(late + 1) * 2**15 - 1
        )


@pytest.mark.parametrize("busted", [0, 3, 7, 11, 12, 13])
def test_a_bust_undoes_the_checkpoints_that_held_its_fill(close_checkpoints, busted):
    events = [other("close", pnl=1)] * 14
    events[busted] = buy(1, 5, id=1)
    journal = journal_of(events)
    assert journal.scorecard("a")["volume"] == 5
    add(journal, 14, other("bust", ref=1))
    for n in range(busted, 14):
        assert_figures(journal.scorecard("a", at(n)), volume=0, trades=n)


def test_records_of_one_instant_may_straddle_a_checkpoint(close_checkpoints):
    journal = powers_of_two(7, ts=when(0))
    add(journal, 7, other("close", pnl=128, ts=when(0)))
    add(journal, 8, other("close", pnl=256))
    assert journal.scorecard("a", at(0))["realized_pnl"] == 255


def test_a_checkpoint_holds_the_whole_of_a_position(close_checkpoints):
    events = [buy(2, price, **INVERSE) for price in (10, 20, 25, 50, 100)]  # 20, 10, 8, 4, 2 coins
    events += [sell(qty, 100, **INVERSE) for qty in (1, 2, 2, 2, 2, 1)]
    journal = journal_of([*events, other("open"), other("open")])
    for n, pnl in enumerate((9, 22, 29, 33, 34), start=5):
        assert_figures(journal.scorecard("a", at(n)), realized_pnl=pnl, trades=0)
    assert_figures(journal.scorecard("a", at(10), since=at(9)), realized_pnl=0, avg_win=34)


def test_a_checkpoint_remembers_that_terms_are_still_to_come(close_checkpoints):
    events = [
        other("position", qty=1, price=10, currency="EUR"),
        other("open"),
        sell(1, 11, multiplier=100),
    ]
    journal = journal_of([*events, other("open")], currency="USD", rates={"EUR": 2})
    assert journal.scorecard("a", at(2))["realized_pnl"] == 200


def test_a_late_fill_turns_an_opening_balance_into_a_statement(close_checkpoints):
    journal = journal_of(
        [buy(1, 1, symbol="Y"), other("open"), other("position", qty=3, ts=when(9))]
    )
    assert journal.faults() == []
    add(journal, 3, other("open"))
    assert journal.faults() == []
    add(journal, 4, buy(1, 1))
    assert journal.faults() == [(2, "qty is 3 for X, but the fills come to 1")]


def test_a_checkpoint_keeps_a_mismatch(close_checkpoints):
    journal = journal_of([buy(1, 1), other("position", qty=3), other("open", ts=when(9))])
    assert len(journal.faults()) == 1
    add(journal, 3, other("open"))
    assert len(journal.faults()) == 1


@pytest.mark.parametrize(
    ("late", "refolded"),
    # Of 20 entries, the checkpoints in memory follow 16 to 20, and the stored ones every 4th.
    [(20, 1), (19, 3), (16, 5), (15, 9), (12, 9), (11, 13), (4, 17), (3, 21)],
)
def test_a_late_record_is_folded_from_the_nearest_checkpoint(
    close_checkpoints, folded, late, refolded
):
    journal = powers_of_two(20)
    folded.clear()
    add(journal, 20, other("close", pnl=1, ts=when(late - 0.5)))
    assert journal.scorecard("a")["trades"] == 21
    assert len(folded) == refolded


def test_books_with_many_lots_are_stored_no_more_often_than_they_are_worth(
    close_checkpoints, folded
):
    journal = journal_of([buy(1, 1)] * 20)  # the books always take more room than the fills did
    assert journal.scorecard("a")["volume"] == 20
    folded.clear()
    assert journal.scorecard("a", at(12))["volume"] == 13
    assert len(folded) == 13


def test_reading_the_books_again_folds_nothing(folded):
    journal = powers_of_two(3)
    journal.history("a").redefine(journal.history("a").definitions)
    assert journal.scorecard("a", since=at(2))["trades"] == 0
    assert journal.scorecard("a")["trades"] == len(folded) == 3


def test_a_refold_ends_in_the_step_whose_budget_just_covers_it():
    history = powers_of_two(6).history("a")
    for fees in ("gross", "net"):
        definitions = Definitions.of(AgentPolicy(fees=fees))
        assert history.redefine(definitions, 1) == 1
        history.abandon_next_fold()
        assert [history.redefine(definitions, 3) for _ in range(3)] == [3, 3, 0]
        assert history.take_earliest_change() < 0


def test_the_books_say_when_they_first_changed():
    journal = powers_of_two(6)
    journal.history("a").take_earliest_change()
    add(journal, 6, other("close", pnl=1, ts=when(2)))
    assert journal.history("a").take_earliest_change() == at(2)


def test_every_realization_after_since_is_listed_in_the_policy_s_currency():
    events = [
        other(kind, currency="EUR", **{field: 1})
        for kind, field in [("cash", "amount"), ("close", "pnl")] * 2
    ]
    history, found = journal_of(events, **IN_USD, since=when(0)).history("a"), []
    history.refold(history.definitions, on_realized=found.append)
    assert [(part.currency, part.amount) for part in found] == [("USD", 2)] * 3

"""Folding a little at a time, and keeping work that will be asked for again."""

import pytest

from fillgate_core.journal import Journal
from fillgate_core.ledger.bookkeeper import Bookkeeper
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.policy import AgentPolicy, Policy
from tests.core.capital.accounts import won
from tests.core.journals import add, at
from tests.support.engine import close, opened, when


class Trades:
    """Wins of 1, a second apart. Of 200, the checkpoints follow the 128th, 160th and 192nd."""

    def __init__(self, count, **rules):
        self.pages, self._count = {}, 0
        self._journal = Journal(Policy(default=rules), self.pages)
        self.history = self._journal.history("a")
        self.add(count)

    def add(self, count=1, **fields):
        for index in range(self._count, self._count + count):
            add(self._journal, index, won(1, **fields))
        self._count += count

    def folded(self):
        self.history.head()
        return self


@pytest.fixture
def work(monkeypatch):
    """Gives how many entries it takes to fold the books at a time, and the trades in them."""
    batches, fold = [], Bookkeeper.fold

    def counting(self, ledger, batch):
        batches.append(len(batch))
        fold(self, ledger, batch)

    def work(read, *arguments):
        batches.clear()
        trades = read(*arguments).totals.trades
        return sum(batches), trades

    monkeypatch.setattr(Bookkeeper, "fold", counting)
    return work


def test_a_budget_is_spent_in_batches_of_32():
    trades = Trades(1).folded()
    trades.add(100)
    assert [trades.history.fold_at_most(n) for n in (0, 1, 33, 32, 32)] == [0, 32, 64, 4, 0]


def test_a_new_entry_waits_for_those_that_are_still_to_be_folded():
    trades = Trades(40)
    assert trades.history.fold_at_most(1) == 32
    trades.add()
    assert trades.history.head().totals.trades == 41


def test_entries_that_come_in_order_are_folded_with_no_search_of_the_evidence(monkeypatch):
    trades = Trades(1).folded()
    monkeypatch.setattr(trades.history.evidence, "batches", None)
    trades.add(3)
    assert trades.history.fold_at_most(3) == 3
    assert trades.history.fold_until(at(9)).totals.trades == 4


def test_the_books_can_be_folded_up_to_a_time_and_no_further():
    history = Trades(10).history
    assert history.fold_until().folded == 0
    assert history.fold_until(at(2)).folded == 3
    assert history.head().folded == 10


def test_entries_that_come_one_by_one_have_a_checkpoint_at_every_32nd(work):
    trades = Trades(0)
    for _ in range(40):
        trades.add()
        trades.folded()
    assert work(trades.history.at, at(35)) == (4, 36)


def test_the_books_go_on_from_a_snapshot():
    rig = opened()
    rig.restart()
    rig.send("fills", close(5, at=-50))
    assert rig.recomputed("realized_pnl") == "15"


def test_a_change_is_taken_only_if_it_is_wholly_after_the_time():
    trades = Trades(3)
    trades.history.take_earliest_change()
    trades.add()
    history = trades.folded().history
    assert not history.take_change_after(at(3))
    assert history.take_change_after(at(3) - 1)
    assert history.take_earliest_change() > at(3)


def test_an_entry_that_comes_during_a_refold_is_in_the_new_books():
    trades, gross = Trades(5), Definitions.of(AgentPolicy(fees="gross"))
    assert trades.history.redefine(gross, 4) == 4
    trades.add()
    assert trades.history.redefine(gross, 4) == 2
    assert (trades.history.definitions, trades.history.head().folded) == (gross, 6)


def test_a_refold_whose_budget_just_covers_it_takes_effect_at_once():
    history = Trades(5).history
    for fees in ("gross", "net"):
        definitions = Definitions.of(AgentPolicy(fees=fees))
        assert (history.redefine(definitions, 5), history.definitions) == (5, definitions)


def test_a_refold_of_no_entries_uses_none_of_the_budget():
    history, gross = Trades(0).history, Definitions.of(AgentPolicy(fees="gross"))
    assert (history.redefine(gross, 5), history.definitions) == (0, gross)


def test_a_window_is_prepared_within_each_budget_and_is_then_free(work):
    history, span = Trades(200).history, (at(9), at(149))
    assert [history.prepare(span, n) for n in (0, 32, 33, 99, 99)] == [0, 32, 64, 44, 0]
    assert work(history.at, at(149), at(9)) == (0, 140)


def test_a_window_that_is_partly_prepared_is_finished_when_it_is_read(work):
    history = Trades(200).history
    history.prepare((at(9), at(149)), 32)
    assert work(history.at, at(149), at(9)) == (108, 140)
    assert work(history.at, at(149), at(9)) == (0, 140)


def test_prepared_spans_are_kept_apart_until_they_are_let_go(work):
    trades = Trades(20).folded()
    history, before = trades.history, set(trades.pages)
    spans = [(at(n), at(10)) for n in range(4)]
    for span in spans[:3]:
        history.prepare(span)
    history.keep_prepared(spans[1:])
    history.prepare(spans[3])
    assert [work(history.at, at(10), at(n)) for n in range(4)] == [(11, 10), (0, 9), (0, 8), (0, 7)]
    history.keep_prepared([])
    assert set(trades.pages) == before


@pytest.mark.parametrize(("late", "cost"), [(9, (11, 11)), (9.5, (0, 10))])
def test_a_late_entry_undoes_only_the_prepared_books_that_should_hold_it(work, late, cost):
    trades = Trades(20)
    trades.history.prepare((None, at(9)))
    trades.add(ts=when(late))
    assert work(trades.folded().history.at, at(9)) == cost


@pytest.mark.parametrize(
    ("prepared", "as_of", "entries"),
    [
        ((None, at(49)), 59, 10),
        ((None, at(49)), 39, 40),
        ((at(9), at(49)), 59, 60),
        ((None, at(139)), 149, 10),
        ((None, at(49)), 149, 22),
    ],
)
def test_the_past_is_folded_from_the_nearest_checkpoint_or_prepared_books(
    work, prepared, as_of, entries
):
    history = Trades(200).history
    history.prepare(prepared)
    for _ in range(2):  # which leaves those as they were
        assert work(history.at, at(as_of)) == (entries, as_of + 1)


def test_a_window_that_starts_with_the_policy_s_costs_no_more_than_none(work):
    history = Trades(200, since=when(9)).history
    history.prepare((None, at(49)))
    assert history.at(at(199), at(9)) is history.head()
    assert work(history.at, at(169), at(9)) == (10, 160)
    assert work(history.at, at(49), at(9)) == (0, 40)


def test_a_cursor_folds_each_entry_once(work):
    books_at = Trades(30).folded().history.cursor()
    assert [work(books_at, at(n)) for n in (9, 19, 29)] == [(10, 10), (10, 20), (0, 30)]


def test_a_cursor_folds_no_further_than_it_is_asked(work):
    assert work(Trades(30).history.cursor(), at(9)) == (10, 10)


def test_each_time_that_has_entries_is_listed_once():
    trades = Trades(5)
    trades.add(ts=when(2))
    history = trades.folded().history
    assert list(history.times(at(1), at(3))) == [at(1), at(2), at(3)]
    assert list(history.times(at(1) + 1, at(3) - 1)) == [at(2)]


def test_what_was_realized_is_listed_after_one_time_and_up_to_another():
    found = Trades(5).history.realized(at(1), at(3))
    assert [(part.entry.ts, part.amount) for part in found] == [(at(2), 1), (at(3), 1)]


def test_a_long_history_is_sampled_and_paged_at_every_256th_entry():
    history = Trades(520).history
    assert [ledger.totals.trades for ledger in history.samples(3)] == [256, 512, 520]
    assert [ledger.totals.trades for ledger in history.samples(2)] == [256, 520]
    earlier = [(at(255), at(511)), (-1, at(255))]
    assert list(history.spans_back(at(519))) == [(at(511), at(519)), *earlier]
    assert list(history.spans_back(at(511))) == earlier

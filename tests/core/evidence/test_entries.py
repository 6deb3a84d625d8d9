"""The order in which records are folded: by `ts`, then `seq`, then place in the log."""

from tests.core.capital.accounts import balance, transfer
from tests.core.journals import at, buy, check, journal_of, other, sell
from tests.support.engine import when


def test_seq_orders_ties():
    at = when(0)
    events = [buy(1, 120, ts=at, seq=2), buy(1, 100, ts=at, seq=1), sell(1, 115)]
    check(events, realized_pnl=15)


def test_a_statement_is_taken_after_fills_of_the_same_time():
    assert journal_of([other("position", qty=1), buy(1, 5, ts=when(0))]).faults() == []


def test_a_record_with_no_seq_counts_as_seq_0():
    dear = {**buy(1, 120, ts=when(0), seq=1), "inverse": False}
    check([dear, buy(1, 100, ts=when(0)), sell(1, 115)], realized_pnl=15)


def test_place_in_the_log_orders_what_seq_does_not():
    check([buy(1, 120), buy(1, 100, ts=when(0)), sell(1, 115)], realized_pnl=-5)


def test_a_statement_comes_after_fills_of_the_same_time_whatever_their_seq():
    events = [buy(1, 5), other("position", qty=2), buy(1, 5, ts=when(1), seq=9)]
    assert journal_of(events).faults() == []


def test_as_of_takes_in_a_statement_of_that_very_time():
    journal = journal_of([other("position", qty=2, seq=5), other("close", pnl=1)])
    assert journal.scorecard("a", at(0))["open_positions"] == 1
    assert journal.scorecard("a", at(0) - 1)["open_positions"] == 0


def test_within_a_moment_money_comes_in_before_trading_and_leaves_before_the_statements():
    deposits = [transfer(0), transfer("0.5")]
    ranked = [*deposits, buy(1, 1), transfer("-0.5"), other("position", qty=1), balance(-1)]
    events = [event | {"ts": when(0), "id": n, "seq": 9 - n} for n, event in enumerate(ranked)]
    entries = journal_of(events).history("a").evidence.entries()
    assert [int(entry.id) for entry in entries] == [1, 0, 2, 3, 4, 5]

"""A step of nothing but fills skips the gate, unless they could move it."""

import pytest

from fillgate_core.engine import engine, evidence, prices, verdicts
from tests.support.engine import (
    DAY,
    Rig,
    balance,
    card,
    close,
    fill,
    mark,
    opened,
    statement,
    transfer,
    watermark,
    when,
)

BUY = fill("buy", 1, 100, at=1)


def calls_to(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or real(*given))
    return calls


@pytest.mark.parametrize(
    ("before", "policy", "fills"),
    [
        ([], {}, [BUY]),
        ([], {}, [fill("buy", 1, 100, at=1e-9)]),
        ([BUY], {"max_drawdown": 5}, [fill("sell", 1, 95, at=2)]),
        ([balance(0, at=-200), balance(10, at=-50)], {}, [BUY]),
        ([BUY | {"source": "feed"}], {}, [fill("buy", 1, 1, at=2, source="feed")]),
    ],
)
def test_ordinary_fills_do_not_work_the_gate_out_again(monkeypatch, before, policy, fills):
    rig = opened(*before, **policy)
    updates = calls_to(monkeypatch, engine, "update_gate")
    rig.send("fills", *fills)
    assert (rig.step(), updates) == ([], [])


def test_a_later_balance_does_not_judge_a_claim_again(monkeypatch):
    rig = opened(balance(0, at=-200))
    judged = calls_to(monkeypatch, verdicts, "books_for")
    rig.send("fills", balance(10, at=1))
    assert (rig.reasons(), judged) == ([], [])


def test_plain_fills_balances_and_marks_skip_the_general_reader(monkeypatch):
    rig = opened()
    records = calls_to(monkeypatch, evidence, "parse_evidence")
    marks = calls_to(monkeypatch, prices, "parse_price")
    rig.send("fills", BUY, balance(5, at=2))
    rig.send("prices", mark(100))
    rig.step()
    assert (records, marks, rig.gate()["scorecard"]["equity"]) == ([], [], "105")


@pytest.mark.parametrize(
    ("before", "policy", "record", "reason"),
    [
        ([fill("buy", 1, 100)], {}, fill("sell", 1, 101, at=0), "RESTATED"),
        ([BUY], {"max_drawdown": 5}, fill("sell", 1, 94, at=2), "LIMIT"),
        (
            [BUY],
            {"max_drawdown": 5},
            fill("sell", 1, 100, at=2, fee=1, fee_currency="ODD"),
            "LIMIT",
        ),
        ([], {"max_unrealized_loss": 5}, BUY, "LIMIT"),
        ([statement(0, at=2)], {}, BUY, "BAD_EVIDENCE"),
        ([], {}, BUY | {"expires": when(-9 * DAY)}, "BAD_EVIDENCE"),
        ([balance(0, at=-200), balance(10, at=1)], {}, BUY, "UNBALANCED"),
        ([balance(10)], {"require_balances": True}, BUY | {"account": "b"}, "UNBALANCED"),
        ([watermark(-99)], {}, BUY | {"source": "feed"}, "STALE_FEED"),
    ],
)
def test_a_fill_that_must_block_does(before, policy, record, reason):
    rig = opened(*before, **policy)
    rig.send("fills", record)
    assert reason in rig.reasons() and rig.replays()


def test_a_fill_that_ends_a_reason_does():
    rig = Rig(min_trades=2)
    rig.send("fills", close(10), BUY)
    rig.claim(card(10))
    assert rig.reasons() == ["NO_EVIDENCE"]
    rig.send("fills", fill("sell", 1, 100, at=2))
    assert rig.reasons() == []


def test_a_late_fill_that_joins_two_trades_into_one_can_leave_too_few():
    rig = Rig(min_trades=1)
    rig.send("fills", fill("buy", 1, 100, at=2), fill("sell", 1, 100, at=3))
    rig.claim(card())
    assert rig.reasons() == []
    rig.send("fills", BUY)
    assert rig.reasons() == ["NO_EVIDENCE"]


def test_a_fill_in_a_second_currency_restates_the_equity_of_an_earlier_claim():
    rig = opened(transfer(100, at=-200))
    rig.claim(card(10, equity=110))
    assert rig.reasons() == []
    rig.send("fills", BUY | {"currency": "EUR"})
    assert rig.reasons() == ["RESTATED"]


def test_a_lease_ends_in_a_step_that_also_brings_a_fill():
    rig = opened(claim_ttl=10)
    rig.send("fills", BUY)
    assert rig.reasons(after=10) == ["STALE_CLAIM"]


def test_a_halt_counts_in_a_step_that_also_brings_a_fill():
    rig = opened()
    rig.command("halt", id="h", agent="a")
    rig.send("fills", BUY)
    assert rig.reasons() == ["HALTED"]

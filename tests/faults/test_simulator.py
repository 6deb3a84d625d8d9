import os

import pytest

from fillgate.runner.live.heartbeat_writer import HeartbeatWriter
from fillgate_core.capital import curve, size
from fillgate_core.capital.limits import LossLimits
from fillgate_core.engine import admission, balances, engine, gate, rework, verdicts
from fillgate_core.evidence.entries import Fill
from fillgate_core.ledger import bookkeeper, scorecard
from fillgate_core.ledger.balances import Balances
from fillgate_core.ledger.fees import foreign_fee
from fillgate_core.ledger.history import History
from fillgate_core.ledger.position import value_of
from fillgate_core.rules.arithmetic import ZERO
from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.faults.simulator.model.returns import METRICS
from tests.faults.simulator.run import run_seeds

SEEDS = (*range(60), 78, 80, 109)
"""The last three reach what few seeds do: a fault in another partition, and a limit that lapses."""
NOT_REACHED = """
    refolds_gradually keeps_zones policies_read_back parks_unknown_evidence counts_days_exactly
    rounding_error_is_no_money names_gaps budgets_work reads_at_least
"""
"""The switches that only tests/core shows to matter."""

CAPITAL_CASES = (
    "balance agrees",
    "balance agrees with valued_at",
    "balance agrees in a second currency",
    "balance is off",
    "balance is off within tolerance",
    "balance is mended by a late record",
    "balance comes back",
    "balance waits for a watermark",
    "balance is required and missing",
    "balance counts from the upgrade",
    "waived shortfall",
    "waived surplus",
    "max_daily_loss holds",
    "max_total_loss holds",
    "max_trailing_loss holds",
    "limit holds after the figure recovers",
    "limit holds by a day's equity",
    "limit holds in a zone",
    "limit is released",
    "limit refuses a release",
    "limit lapses with its day",
    "limit is undone by a price",
    "limit is undone by a bust",
    "size is cut by ladder",
    "size is cut by target_volatility",
    "size is 0",
    "size is unknown",
    "capital is cut",
    *(f"{name} is checked" for name in ("total_pnl", "expectancy", *METRICS)),
    "equity MATCH",
    "total_return MATCH",
    "equity DIVERGENT",
    "total_return DIVERGENT",
)


@pytest.fixture(scope="module")
def report():
    return run_seeds(SEEDS)


def test_the_promises_hold(report):
    assert not report.failures, "\n".join(map(str, report.failures))


@pytest.mark.parametrize(
    "case",
    [
        "crash before commit",
        "crash inside commit",
        "reply to commit lost",
        "old owner fenced",
        "recovery from a snapshot",
        "allocator funds",
        "allocator refuses",
        "audit restatement",
        "scorecard depends on a second currency",
        "scorecard depends on a record's fx",
        "scorecard depends on a fee in another currency",
        "scorecard depends on a multiplier",
        "scorecard depends on an inverse contract",
        "scorecard depends on a split",
        "measure of decisions MATCH",
        "measure of decisions DIVERGENT",
        "skill ACCRUING",
        "skill ESTABLISHED",
        "skill UNTESTABLE",
        "upgrade",
        "audit parked",
        "audit lapsed",
        "allocator funds in shadow",
        *CAPITAL_CASES,
    ],
)
def test_the_workload_reaches(report, case):
    assert report.seen[case]


def nothing(*arguments):
    return None


def value_without_multiplier(qty, price, multiplier, inverse):
    return value_of(qty, price, 1, inverse)


def amounts_without_fee(fill):
    return fill.qty, fill.price, fill.multiplier, fill.inverse


def fee_at_par(fill, definitions):
    qty, fee = foreign_fee(fill, definitions)
    return qty, fee if fee.is_nan() else fill.fee


def earliest_change_a_nanosecond_late(history, real=History.take_earliest_change):
    return real(history) + 1


BUGS = {
    "late fills restate nothing": (engine, "restate", nothing),
    "a late fill at exactly as_of restates nothing": (
        History,
        "take_earliest_change",
        earliest_change_a_nanosecond_late,
    ),
    "claims are judged before their evidence is in": (
        verdicts,
        "completeness",
        lambda *_: "settle",
    ),
    "halts are ignored": (gate, "_CHECKS", gate._CHECKS[:-1]),
    "leases never run out": (engine, "touch_due_agents", nothing),
    "a window is scored as all of history": (History, "at", lambda self, *_: self.head()),
    "waiting claims are forgotten at a change of key": (admission, "audit_unjudged", nothing),
    "signatures are not checked": (admission, "_authenticate", lambda _, __, envelope: envelope),
    "holds are never published": (engine.Engine, "holds", lambda self: ()),
    "a new owner repeats no state": (HeartbeatWriter, "states", lambda self: []),
    "unrealized PnL ignores the multiplier": (scorecard, "value_of", value_without_multiplier),
    "a repeat ignores its fee": (Fill, "amounts", amounts_without_fee),
    "a fee is converted at par": (bookkeeper, "foreign_fee", fee_at_par),
    "a balance's valued_at is ignored": (Balances, "_value_listed", lambda *_: ZERO),
    "a balance waits for no watermark": (balances, "_before_waiting", nothing),
    "a deposit is a gain": (curve._Spans, "add", nothing),
    "a past price moves no loss limit": (LossLimits, "reprice", nothing),
    "a release forgives nothing": (LossLimits, "forgive", nothing),
    "the ladder looks only at the index": (
        size,
        "fall_from_high",
        lambda point: point.returns.fall,
    ),
    "size moves in hundredths": (size, "_STEPS", 100),
}

LATE_FINDS = {
    "halts are ignored": 16,
    "holds are never published": 60,
    "a repeat ignores its fee": 46,
    "a past price moves no loss limit": 16,
    "a release forgives nothing": 25,
    "the ladder looks only at the index": 18,
    "size moves in hundredths": 38,
}
"""The seed to start from, which only saves time: the others follow it."""


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught_and_its_seed_printed(bug, monkeypatch):
    """These seeds pass without the bug, so a failure is the bug's doing."""
    monkeypatch.setattr(*BUGS[bug])
    first = LATE_FINDS.get(bug, 0)
    [failure] = run_seeds([*SEEDS[first:], *SEEDS[:first]], stop_at_failure=True).failures
    assert "InvariantError" in failure.trace
    assert f"--seed {failure.seed}" in str(failure)
    print(f"{bug}: seed {failure.seed}, {failure.invariant}")


def test_a_seed_that_rules_1_leaves_undecided_is_counted():
    report = run_seeds([92054])
    assert (report.failures, report.seen["seeds that rules 1 leaves undecided"]) == ([], 1)


def test_work_that_waits_replays_and_ends(monkeypatch):
    seeds = range(90, 100)
    report = run_seeds(seeds)
    assert not report.failures, "\n".join(map(str, report.failures))
    assert report.seen["gate CATCHING_UP"]
    monkeypatch.setattr(rework, "_work", nothing)
    assert run_seeds(seeds, stop_at_failure=True).failures[0].invariant == "not caught up"


def corrections():
    """Each switch that rules 2 turns, with its value under rules 1."""
    for newest, first in ((NEWEST, RULES_1), (NEWEST.books, RULES_1.books)):
        for name, value in vars(first).items():
            if isinstance(value, int) and name not in ("version", "revision", *NOT_REACHED.split()):
                yield pytest.param(newest, name, value, id=name)


@pytest.mark.skipif(not os.environ.get("FILLGATE_TEST_LONG"), reason="`make faults` runs it")
@pytest.mark.parametrize(("rules", "switch", "fault"), list(corrections()))
def test_the_model_knows_each_correction(rules, switch, fault, monkeypatch):
    monkeypatch.setitem(vars(rules), switch, fault)
    [failure] = run_seeds(range(2000), stop_at_failure=True).failures
    assert "InvariantError" in failure.trace
    print(f"{switch}: seed {failure.seed}, {failure.invariant}")

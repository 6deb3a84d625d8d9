"""What late records and prices undo is done again over several steps, and only for whom it must."""

from decimal import Decimal
from random import Random

import pytest

from fillgate_core.capital.curve import Curve
from fillgate_core.capital.limits import LossLimits
from fillgate_core.engine import costs
from fillgate_core.evidence import store
from tests.support.engine import (
    DAY,
    Rig,
    balance,
    close,
    fill,
    mark,
    transfer,
    watermark,
    when,
)


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(costs, "AGENT_STEP", 300)
    monkeypatch.setattr(costs, "WHOLE_STEP", 600)
    monkeypatch.setattr(store, "DEEP_ENTRIES", 50)


@pytest.fixture
def valued(monkeypatch):
    """The times at which the books have been valued, for a return or for a limit."""
    times, next_point, check = [], Curve._next, LossLimits._check

    def noting_point(self, last, books_at, end, *others):
        times.append(end)
        return next_point(self, last, books_at, end, *others)

    def noting_check(self, moment, *others):
        times.append(moment)
        check(self, moment, *others)

    monkeypatch.setattr(Curve, "_next", noting_point)
    monkeypatch.setattr(LossLimits, "_check", noting_check)
    return times


def most_valued_in_a_step(rig, valued):
    counts = []
    while not counts or rig.engine.has_work:
        valued.clear()
        rig.step()
        counts.append(len(valued))
    return max(counts)


def held_for_a_year(agents="a", **policy):
    """Each has paid in 1,000 and bought one X at 100, which has stayed there."""
    rig = Rig(min_trades=0, required=["trades"], **policy)
    rig.send("prices", *(mark(100, at=-day * DAY) for day in range(366)))
    for agent in agents:
        rig.send("fills", transfer(1000, at=-365 * DAY, agent=agent))
        rig.send("fills", fill("buy", 1, 100, at=-365 * DAY, agent=agent))
        rig.claim({"trades": 0}, agent)
    rig.finish_work()
    assert all(rig.gate(agent)["reasons"] == [] for agent in agents)
    return rig


def test_a_price_from_long_ago_blocks_only_those_who_hold_it_while_they_are_revalued(valued):
    rig = held_for_a_year(max_total_loss=50)
    rig.send("fills", transfer(1000, at=-365 * DAY, agent="b"))
    rig.claim({"trades": 0}, "b")
    rig.finish_work()
    rig.send("prices", mark(40, at=-300 * DAY))
    assert (rig.reasons("a"), rig.gate("b")["reasons"]) == (["CATCHING_UP"], [])
    rig.restart()
    assert most_valued_in_a_step(rig, valued) < 40
    assert f"was -60 at {when(-300 * DAY)}" in rig.gate()["details"]["LIMIT"]
    assert Decimal(rig.gate()["scorecard"]["max_drawdown_pct"]) == Decimal("0.06")


def test_many_agents_share_one_steps_work(valued):
    rig = held_for_a_year("abcdefgh")
    rig.send("prices", mark(40, at=-300 * DAY))
    assert most_valued_in_a_step(rig, valued) < 40
    assert all(rig.gate(agent)["reasons"] == [] for agent in "abcdefgh")


def test_only_a_policy_that_changes_how_the_past_is_valued_makes_an_agent_wait():
    rig = held_for_a_year()
    rig.policy(min_trades=0, required=["trades"], claim_ttl=999)
    assert (rig.reasons(), rig.engine.has_work) == ([], False)
    rig.policy(min_trades=0, required=["trades"], max_trailing_loss=5)
    assert rig.reasons() == ["CATCHING_UP"]


def test_returns_over_a_long_window_are_worked_out_a_little_at_a_time_and_once(valued):
    rig = held_for_a_year()
    rig.claim({"trades": 0, "total_return": 0.5}, since=when(-300 * DAY))
    assert most_valued_in_a_step(rig, valued) < 20
    assert rig.gate()["reasons"] == ["DIVERGENT"]
    rig.send("prices", mark(600, at=0))
    assert most_valued_in_a_step(rig, valued) < 5
    assert rig.fields("restatement", "reconciled") == [(True,)]
    rig.claim({"trades": 0})
    rig.step()
    assert not [key for key in rig.engine.partition.pages if key[0].startswith("curve since")]


def test_marks_that_are_far_from_a_floor_are_passed_over_but_one_dip_is_found(valued):
    rig = held_for_a_year(max_total_loss=50)
    rig.step(2000)
    rig.send("prices", *(mark(49 if n == 777 else 90 + n % 20, at=n) for n in range(1, 2001)))
    assert most_valued_in_a_step(rig, valued) < 20
    assert f"was -51 at {when(777)}" in rig.gate()["details"]["LIMIT"]


def test_a_mark_touches_only_the_agents_that_have_needed_its_symbol():
    rig = Rig(max_unrealized_loss=5)
    rig.send("fills", fill("buy", 1, 9), fill("buy", 1, 9, agent="b", symbol="Y"))
    rig.restart()
    rig.step()
    rig.send("prices", mark(1, symbol="Y"))
    rig.step()
    assert list(rig.engine.partition.touched) == ["b"]


def test_a_live_feed_wakes_nobody_and_a_silent_one_does():
    rig = Rig(max_feed_silence=60)
    rig.send("fills", close(1, source="feed"), watermark(0))
    rig.step()
    for _ in range(5):
        rig.send("fills", watermark(rig.elapsed))
        rig.step(30)
        assert not rig.engine.partition.touched
    assert "STALE_FEED" not in rig.reasons(after=30)
    assert "STALE_FEED" in rig.reasons(after=1e-9)


def test_a_statement_a_minute_makes_an_event_an_hour():
    rig = Rig()
    for minute in range(121):
        rig.send("fills", balance(10, at=60 * minute))
        rig.step(60)
    assert [event["balanced_at"] for event in rig.gates] == [when(0), when(3600), when(7200)]


def old_record(random):
    at, symbol = -random.randrange(40 * 4) * DAY // 4, random.choice(["X", "BTC/USD"])
    trade = fill(random.choice(["buy", "sell"]), 1, random.randint(90, 110), at, symbol=symbol)
    return random.choices(
        [
            ("fills", trade),
            ("fills", transfer(random.choice([500, -100]), at)),
            ("fills", transfer(1, at, "BTC")),
            ("prices", mark(random.randint(90, 110), at, symbol)),
        ],
        [8, 2, 0.3, 10],
    )[0]


@pytest.mark.randomized
@pytest.mark.parametrize("seed", range(20))
def test_work_that_is_spread_out_comes_to_what_it_would_at_once(seed, monkeypatch):
    random = Random(seed)
    records = [old_record(random) for _ in range(150)]
    if seed % 2:  # as a feed sends them
        records.sort(key=lambda record: record[1]["ts"])
    policy = {"required": ["trades"], "max_trailing_loss": 60, "max_valuation_age": 50 * DAY}
    outcomes = []
    for allowance in (40, 10**9):
        monkeypatch.setattr(costs, "AGENT_STEP", allowance)
        monkeypatch.setattr(costs, "WHOLE_STEP", allowance)
        rig = Rig(max_mark_age=50 * DAY, **policy)
        rig.send("prices", *(mark(100, -41 * DAY, symbol) for symbol in ("X", "BTC/USD")))
        rig.send("fills", transfer(10_000, -41 * DAY))
        for topic, record in records:
            rig.send(topic, record)
            if random.random() < (0.2 if allowance == 40 else 0):
                rig.restart()
        for since in ({}, {"since": when(-20 * DAY)}):
            rig.claim({"trades": 0, "total_return": 0, "sharpe": 0}, **since)
        rig.finish_work()
        assert ("CATCHING_UP" in str(rig.gates)) == (allowance == 40)
        verdicts = rig.fields("verdict", "metrics")
        assert all(metric["recomputed"] is not None for metric in verdicts[0][0])
        outcomes.append((verdicts, rig.gate()["details"]))
    assert outcomes[0] == outcomes[1]


def trading_fast(**policy):
    rig = Rig(max_daily_loss=10**6, required=["trades"], **policy)
    rig.send("prices", mark(100, at=-400))
    rig.send("fills", *(fill("buy", 1, 100, at=n - 400) for n in range(400)))
    rig.finish_work()
    return rig


def test_records_that_are_always_a_little_late_do_not_keep_it_behind_for_ever():
    rig = trading_fast()
    rig.send("fills", fill("buy", 1, 100, at=-399))
    assert "CATCHING_UP" in rig.reasons()
    for _ in range(10):
        rig.send("fills", fill("buy", 1, 100, at=-60))
        rig.step()
    assert "CATCHING_UP" not in rig.gate()["reasons"] and rig.replays()


def test_a_mark_that_is_late_by_many_fills_waits_but_not_if_it_is_only_sent_again(valued):
    rig = trading_fast(max_mark_age=1000)
    rig.send("prices", mark(100, at=-400))
    assert most_valued_in_a_step(rig, valued) < 5
    rig.send("prices", mark(99, at=-300))
    assert "CATCHING_UP" in rig.reasons()
    assert most_valued_in_a_step(rig, valued) < 100 and rig.replays()


def test_a_daily_bar_or_a_delayed_mark_makes_no_ordinary_agent_wait():
    agents = [f"agent-{n}" for n in range(30)]
    rig = held_for_a_year(agents, max_daily_loss=50)
    bar = {"type": "bar", "symbol": "X", "date": "2026-06-02", "open": 1, "high": 1, "low": 1}
    rig.send("prices", bar | {"close": 100}, mark(100, at=-900))
    assert not [record for record in rig.step() if record["type"] == "gate"]

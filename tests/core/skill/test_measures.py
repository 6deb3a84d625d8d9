from datetime import date
from decimal import Decimal, localcontext

import pytest

from fillgate_core import skill
from fillgate_core.skill import Call, Market, Row
from fillgate_schemas.metrics import kind_of
from fillgate_schemas.times import parse_moment
from tests.support.markets import bar, call, rules, weekdays

D = Decimal
THU, FRI, MON, TUE, WED = DAYS = weekdays(5)


def row(action, value, confidence=None, split="train"):
    returns = {} if value is None else {5: D(value)}
    return Row(symbol="X", action=action, returns=returns, confidence=confidence, split=split)


EXAMPLE = [row("BUY", "0.04"), row("SELL", "-0.02"), row("HOLD", "-0.03"), row("HOLD", "-0.03")]


@pytest.mark.parametrize("unscored", [[], [row("SELL", None)]])
def test_the_worked_example(unscored):
    rows = EXAMPLE + unscored
    assert skill.edge_a(rows, 5) == (D("0.02"), D("0.03"), D("0.01"), 2, 4, False)
    assert skill.edge_b(rows, 5).value == D("0.04")
    assert skill.abstention_value(rows, 5) == D("-0.07")
    assert (skill.hit_rate(rows, 5), skill.base_rate(rows, 5)) == (1, D("0.25"))
    assert [skill.signed_return(r, 5) for r in EXAMPLE] == [D("0.04"), D("0.02"), None, None]


def test_the_callers_decimal_context_does_not_matter():
    rows = [row("BUY", "0.012345"), row("SELL", "-0.054321")]
    with localcontext(prec=2):
        assert skill.edge_a(rows, 5).value == D("0.054321")


def test_an_empty_side_is_undefined_and_never_zero():
    holds = [row("HOLD", "0.01")]
    assert skill.edge_a(holds, 5) == (None, None, None, 0, 1, True)
    assert skill.edge_b(holds, 5).value is skill.hit_rate(holds, 5) is None
    assert skill.abstention_value(holds, 5) is skill.base_rate([], 5) is None


def test_only_a_scored_sell_ends_degeneracy():
    buys = [row("BUY", "0.04"), row("SELL", None)]
    assert (skill.edge_a(buys, 5).value, skill.edge_a(buys, 5).degenerate) == (0, True)
    assert skill.skill_scorecard(buys, rules())["edge_a_5"] is None
    assert skill.skill_scorecard([*buys, row("SELL", "0")], rules())["edge_a_5"] == 0


def test_every_scorecard_name_can_be_claimed():
    names = skill.skill_scorecard([], rules())
    assert len(names) == 39
    assert all(map(kind_of, names))
    assert not any(map(kind_of, ["edge_a", "edge_a_0", "edge_a_05", "adjusted_mae_5"]))


def test_tertiles_are_cut_on_train_and_ties_go_low():
    train = [row("BUY", "0", D(n)) for n in (1, 2, 3, 4)]
    holdout = [row("BUY", f"0.0{n}", D(n), "holdout") for n in (2, 3, 4, 8)]
    cuts = skill.confidence_cuts(train + holdout)
    assert cuts == (2, 3)
    means = skill.returns_by_confidence(holdout, 5, cuts)
    assert means == {"low": D("0.02"), "mid": D("0.03"), "high": D("0.06")}


@pytest.mark.parametrize("values", [(1, 2), (1, 1, 2), (5, 5, 5, 5)])
def test_tertiles_need_three_values_and_distinct_cuts(values):
    rows = [row("BUY", "0.01", D(n)) for n in values]
    assert skill.confidence_cuts(rows) is None
    assert set(skill.returns_by_confidence(rows, 5, None).values()) == {None}


def scored(calls, bars, **keys):
    return skill.score_rows(calls, Market.of(bars), rules(horizons=[1, 2, 3], **keys))


RISING = [bar("X", day, 100 + 10 * n, 110 + 10 * n) for n, day in enumerate(DAYS)]
SPY = [bar("SPY", day, 100 + n, 101 + n) for n, day in enumerate(DAYS)]


@pytest.mark.parametrize(
    ("ts", "entry"),
    [
        ("2026-06-04T13:29:59.999Z", THU),
        ("2026-06-04T13:30:00Z", FRI),
        ("2026-06-06T12:00:00Z", MON),
        ("2026-06-10T13:30:00Z", None),
        ("2026-01-05T00:00:00Z", None),
    ],
)
def test_a_call_enters_at_the_first_open_strictly_after_it(ts, entry):
    [only] = scored([Call(parse_moment(ts).ns, "X", "BUY")], RISING)
    assert only.entry_day == entry
    assert bool(only.returns) == bool(entry)


def test_the_open_follows_daylight_saving():
    winter = date(2026, 1, 5)
    made = Call(parse_moment("2026-01-05T14:00:00Z").ns, "X", "BUY")
    assert scored([made], [bar("X", winter, 1, 2)])[0].entry_day == winter


def test_the_first_call_for_a_symbol_and_entry_day_stands():
    calls = [call("X", MON, "BUY"), call("X", date(2026, 6, 6), "SELL")]
    assert [(r.entry_day, r.action) for r in scored(calls, RISING)] == [(MON, "SELL")]


def test_a_missing_bar_is_neither_zero_nor_a_holiday():
    [only] = scored([call("X", THU)], [b for b in RISING if b.date != FRI] + SPY)
    assert only.returns == {1: D("0.1"), 3: D("0.3")}
    assert list(only.mae) == [1]


def test_another_markets_sessions_do_not_count():
    weekend = [bar("BTC", date(2026, 6, 6), 1, 1)]
    assert scored([call("X", THU)], RISING + weekend)[0].returns[3] == D("0.3")


def test_mae_is_the_worst_move_against_the_call():
    bars = [bar(s, THU, 100, 101, high=104, low=97) for s in "ABC"] + [bar("D", THU, 100, 101)]
    actions = zip("ABCD", ("BUY", "SELL", "HOLD", "BUY"), strict=True)
    rows = scored([call(symbol, THU, action) for symbol, action in actions], bars)
    assert [r.mae.get(1) for r in rows] == [D("-0.03"), D("-0.04"), None, 0]


def test_adjusting_subtracts_the_benchmark_and_drops_its_rows():
    rows = scored([call("X", THU), call("SPY", THU)], RISING + SPY[:2])
    [adjusted] = skill.market_adjusted(rows, "SPY")
    assert adjusted.returns == {1: D("0.09"), 2: D("0.18")}


def test_counts_and_splits():
    calls = [
        call("X", THU),
        call("X", FRI, "HOLD"),
        Call(call("Y", MON).time, "Y", "BUY", None, True),
    ]
    assert skill.counts(scored(calls, [], holdout_start=str(FRI))) == {
        "action": {"BUY": 2, "HOLD": 1},
        "symbol": {"X": 2, "Y": 1},
        "year": {"2026": 3},
        "density": {"dense": 1, "untagged": 2},
        "split": {"holdout": 2, "train": 1},
    }

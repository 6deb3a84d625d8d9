from random import Random
from statistics import fmean, linear_regression

import pytest

from fillgate_core import skill
from fillgate_core.skill import Market
from tests.support.markets import HOURS, bar, call, random_bars, rules, weekdays


def model_e_value(signs, bars, days, horizon, sizes):
    """The test written out directly, in floats. `signs[entry index, symbol]` is 1 or -1."""
    opens = {(days.index(b.date), b.symbol): float(b.open) for b in bars}
    closes = {(days.index(b.date), b.symbol): float(b.close) for b in bars}

    def gain(symbol, entry, t):
        before = opens[t, symbol] if t == entry else closes[t - 1, symbol]
        return (closes[t, symbol] - before) / opens[entry, symbol]

    def beta(symbol, t):
        if t <= 120:
            return 1
        market, own = (
            [closes[n, s] / closes[n - 1, s] - 1 for n in range(t - 120, t)]
            for s in ("SPY", symbol)
        )
        return linear_regression(market, own).slope

    wealth = {(z, size): 1.0 for z in "xy" for size in sizes}
    for t in range(len(days)):
        lots = [
            (s, gain(symbol, entry, t), beta(symbol, t) * gain("SPY", entry, t))
            for (entry, symbol), s in signs.items()
            if entry <= t < entry + horizon
        ]
        if lots:
            net = fmean(s for s, _, _ in lots)
            edges = {
                "x": fmean((s - 1) * (g - b) for s, g, b in lots),
                "y": fmean((s - net) * g for s, g, _ in lots),
            }
            for z, size in wealth:
                wealth[z, size] *= min(2, max(0, 1 + size * edges[z]))
    return min(fmean(wealth[z, size] for size in sizes) for z in "xy")


@pytest.mark.parametrize("seed", range(8))
def test_the_e_value_equals_a_separate_model(seed):
    random, days = Random(seed), weekdays(140)
    horizon, top = random.choice([1, 3, 5]), random.choice([8, 32])
    bars = random_bars(random, ["A", "B", "C", "SPY"], days, swing=random.choice([0.01, 0.05]))
    signs = {
        (n, symbol): random.choice([1, -1])
        for n in range(len(days))
        for symbol in "ABC"
        if random.random() < 0.5
    }
    calls = [call(s, days[n], "BUY" if sign > 0 else "SELL") for (n, s), sign in signs.items()]
    readings = skill.skill_test(calls, Market.of(bars), rules(skill_horizon=horizon, max_bet=top))
    sizes = [size for size in (2, 4, 8, 16, 32) if size <= top]
    expected = model_e_value(signs, bars, days, horizon, sizes)
    assert float(readings[-1].e_value) == pytest.approx(expected, rel=1e-9)


DAYS = weekdays(12)
DIVERGING = [
    bar(symbol, day, 100, close)
    for day in DAYS
    for symbol, close in (("UP", 103), ("DOWN", 97), ("SPY", 100))
]
RIGHT = [call(s, day, a) for day in DAYS for s, a in (("UP", "BUY"), ("DOWN", "SELL"))]


def status(calls, bars=DIVERGING, days_later=0, **keys):
    terms = rules(skill_horizon=1, **keys)
    reading = skill.skill_test(calls, Market.of(bars), terms)[-1]
    return skill.skill_status(reading, terms, HOURS.closes(DAYS[-1]) + days_later * 86400 * 10**9)


def test_the_threshold_is_attempts_over_alpha():
    assert (status(RIGHT).state, status(RIGHT).threshold) == ("ESTABLISHED", 20)
    many = status(RIGHT, attempts=50)
    assert (many.state, many.threshold) == ("ACCRUING", 1000)


def test_one_direction_or_one_symbol_is_untestable():
    sells = [call(s, day, "SELL") for day in DAYS for s in ("UP", "DOWN")]
    alone = [call("UP", day, "BUY" if day.day % 2 else "SELL") for day in DAYS]
    holds = [call("UP", DAYS[0], "HOLD")]
    assert {status(calls).state for calls in (sells, alone, holds)} == {"UNTESTABLE"}


def test_a_lot_with_no_price_is_never_dropped():
    waiting = status([*RIGHT, call("GONE", DAYS[-2], "SELL")])
    assert (waiting.state, waiting.sessions) == ("ACCRUING", 10)
    assert waiting.cause == f"GONE has no bar for {DAYS[-2]}"
    assert waiting.e_value > waiting.threshold


def test_a_hold_needs_no_price():
    assert status([*RIGHT, call("GONE", DAYS[3], "HOLD")]).state == "ESTABLISHED"


def test_skill_lapses_when_nothing_is_scored():
    assert status(RIGHT, days_later=29).state == "ESTABLISHED"
    assert status(RIGHT, days_later=30).cause == f"no lot has been scored since {DAYS[-1]}"

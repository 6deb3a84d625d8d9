"""Every return metric, against empyrical on returns that the test works out by itself."""

import csv
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pytest

from tests.core.capital.accounts import transfer
from tests.core.journals import buy, journal_of, sell
from tests.support.cli import shared_data

pytestmark = pytest.mark.randomized


def real_bars(random):
    with shared_data("daily_bars.csv").open() as file:
        return list(csv.DictReader(file))


def random_bars(random):
    bars, prices = [], {"A": 100.0, "B": 20.0}
    for day in (date(2024, 1, 1) + timedelta(n) for n in range(200)):
        for symbol in prices if day.weekday() < 5 else ():
            prices[symbol] *= random.uniform(0.97, 1.03)
            price = f"{prices[symbol]:.2f}"
            bar = dict.fromkeys(["open", "high", "low", "close"], price)
            bars.append({"date": str(day), "symbol": symbol, **bar})
    return bars


def trade_over(bars, random):
    """The records, and each date's return. Transfers come before the open or after the close."""
    by_date = defaultdict(dict)
    for bar in bars:
        by_date[date.fromisoformat(bar["date"])][bar["symbol"]] = bar
    events, returns, held = [{"type": "bar", "ts": None, **bar} for bar in bars], {}, {}
    cash = equity = Decimal(0)
    for day, quotes in by_date.items():
        if not equity or random.random() < 0.05:
            amount = random.randint(100_000, 200_000) if not equity else random.randint(1, 20_000)
            events.append(transfer(amount, ts=f"{day}T12:00:00Z"))
            cash, equity = cash + amount, equity + amount
        if random.random() < 0.5:
            symbol = random.choice(sorted(quotes))
            price, before = Decimal(quotes[symbol]["open"]), held.get(symbol, 0)
            held[symbol] = int(equity * random.randint(-5, 20) / 100 / price)
            if qty := held[symbol] - before:
                side = buy if qty > 0 else sell
                events.append(side(abs(qty), price, symbol=symbol, fee=1, ts=f"{day}T15:00:00Z"))
                cash -= qty * price + 1
        closing = cash + sum(qty * Decimal(quotes[s]["close"]) for s, qty in held.items())
        returns[day], equity = float(closing / equity - 1), closing
        if random.random() < 0.05 and day != max(by_date):
            amount = int(equity / 20)
            events.append(transfer(-amount, ts=f"{day}T23:00:00Z"))
            cash, equity = cash - amount, equity - amount
    return events, returns


@pytest.mark.parametrize("periods", [252, 365])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("bars", [real_bars, random_bars])
def test_every_return_metric_is_empyricals(bars, seed, periods):
    import empyrical  # slow to import, and no other test needs it
    import numpy

    random = Random(seed)
    events, by_date = trade_over(bars(random), random)
    days = (min(by_date) + timedelta(n) for n in range((max(by_date) - min(by_date)).days + 1))
    returns = numpy.array([by_date.get(d, 0) for d in days if periods == 365 or d.weekday() < 5])
    yearly = {"annualization": periods}
    expected = {
        "total_return": empyrical.cum_returns_final(returns),
        "max_drawdown_pct": -empyrical.max_drawdown(returns),
        "volatility": empyrical.annual_volatility(returns, **yearly),
        "sharpe": empyrical.sharpe_ratio(returns, **yearly),
        "sortino": empyrical.sortino_ratio(returns, **yearly),
        "cagr": empyrical.cagr(returns, **yearly),
        "calmar": empyrical.calmar_ratio(returns, **yearly),
    }
    card = journal_of(events, periods_per_year=periods).scorecard("a")
    assert {name: float(card[name]) for name in expected} == pytest.approx(expected, abs=1e-9)

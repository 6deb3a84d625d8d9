"""The table of metrics in docs/metrics.md."""

from collections import defaultdict
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate

from tests.faults.simulator.model import rules1
from tests.faults.simulator.model.books import books_of
from tests.faults.simulator.model.currency import (
    Money,
    currencies_of,
    implied_currency,
    plus,
    rate,
    times,
    total,
)
from tests.faults.simulator.model.history import cached
from tests.faults.simulator.model.prices import prices_of
from tests.faults.simulator.model.returns import capital_figures
from tests.faults.simulator.model.values import UNDEFINED, UNKNOWN

COUNTS = ("trades", "wins", "losses", "active_days", "open_positions")
RATIOS = ("win_rate", "profit_factor")
_TRADE_FIGURES = ("wins", "losses", "avg_win", "avg_loss", "closed_pnl", *RATIOS)


@cached
def current_scorecard(step, agent):
    """Limits and gate events use all the evidence that has been read so far."""
    books = books_of(step, agent)
    return scorecard(books, prices_of(step).latest(step.now, books.policy))


def trading_figures(book, policy, view, since=None):
    return _realized_figures(book, policy, policy.window_start(since)) | {
        "unrealized_pnl": unrealized_pnl(book, policy, view),
        "open_positions": len(book.positions),
    }


def scorecard(books, view, since=None, with_capital=True):
    policy, until = books.policy, books.present(view)
    book = books.at(until)
    card = trading_figures(book, policy, view, since)
    if policy.rules == 2:
        card["total_pnl"] = total_pnl(book, policy, view, since)
        card["expectancy"] = _ratio(card["closed_pnl"], card["trades"])
    if policy.rules == 2 and with_capital:
        card |= capital_figures(books, view, policy.window_start(since), until)
    return card


def realized_pnl(book, policy):
    return _realized_figures(book, policy, policy.since)["realized_pnl"]


def total_pnl(book, policy, view, since=None, for_limit=False):
    figures = _realized_figures(book, policy, policy.window_start(since))
    open_pnl = unrealized_pnl(
        book, policy, view, for_limit, _realized_in(book, policy, policy.window_start(since))
    )
    return (
        UNKNOWN
        if UNKNOWN in (figures["realized_pnl"], open_pnl)
        else figures["realized_pnl"] + open_pnl
    )


@lru_cache(maxsize=512)
def _realized_in(book, policy, since):
    """The currency of `realized_pnl`, if it has one and is not zero."""
    if not _realized_figures(book, policy, since)["realized_pnl"]:
        return None
    entries = [entry for entry in book.entries if since is None or entry.ts > since]
    realized = currencies_of(entry.money for entry in entries if entry.kind == "realized") - {None}
    return next(filter(None, (*realized, *(entry.money.currency for entry in entries))), None)


@lru_cache(maxsize=512)
def _realized_figures(book, policy, since):
    def in_window(ts):
        return since is None or ts > since

    entries = [entry for entry in book.entries if in_window(entry.ts)]
    dates = [date for ts, date in book.activity if in_window(ts)]
    # Amounts that name no currency join the first that is named.
    first_named = next((entry.money.currency for entry in entries if entry.money.currency), None)
    monies = defaultdict(list)
    for _, kind, (amount, currency), _ in entries:
        monies[kind].append(Money(amount, currency or first_named))
    return (
        _trade_figures(monies["trade"], policy)
        | _pnl_figures(monies["realized"], policy)
        | {
            "trades": len(monies["trade"]),
            "active_days": len(set(dates)) if policy.rules == 2 else rules1.active_days(dates),
            "fees": total(monies["fee"], policy),
            "volume": total(monies["volume"], policy),
        }
    )


def _trade_figures(trades, policy):
    if any(trade.amount is None for trade in trades):
        return dict.fromkeys(_TRADE_FIGURES, UNKNOWN)
    even = [trade for trade in trades if trade.amount == 0]
    wins = [trade for trade in trades if trade.amount > 0] + even * (policy.break_even == "win")
    losses = [trade for trade in trades if trade.amount < 0] + even * (policy.break_even == "loss")
    decided = trades if policy.break_even == "counted" else wins + losses
    is_mixed = len(currencies_of(trades)) > 1
    won, lost = (UNKNOWN if is_mixed else total(side, policy) for side in (wins, losses))
    has_lost = any(loss.amount for loss in losses)
    return {
        "wins": len(wins),
        "losses": len(losses),
        "win_rate": _ratio(len(wins), len(decided)),
        "avg_win": _ratio(won, len(wins)),
        "avg_loss": _ratio(lost, len(losses)),
        "profit_factor": _ratio(won, lost, sign=-1) if has_lost else UNDEFINED,
        "closed_pnl": UNKNOWN if UNKNOWN in (won, lost) else won + lost,
    }


def _ratio(numerator, denominator, sign=1):
    if not denominator:
        return UNDEFINED
    is_known = numerator is not UNKNOWN and denominator is not UNKNOWN
    return sign * Fraction(numerator, denominator) if is_known else UNKNOWN


def _pnl_figures(realized, policy):
    """Both figures need a rate for every amount, even for those that cancel out."""
    currencies = (currencies_of(realized) | {policy.currency}) - {None}
    if len(currencies) > 1 or any(money.amount is None for money in realized):
        return {"realized_pnl": UNKNOWN, "max_drawdown": UNKNOWN}
    curve = list(accumulate((money.amount for money in realized), initial=0))
    falls = (high - pnl for high, pnl in zip(accumulate(curve, max), curve, strict=True))
    has_zeros_elsewhere = any(money.currency not in (None, *currencies) for money in realized)
    figure = rules1.MayBeUnknown if policy.rules == 1 and has_zeros_elsewhere else Fraction
    return {"realized_pnl": figure(curve[-1]), "max_drawdown": figure(max(falls))}


def unrealized_pnl(book, policy, view, for_limit=False, currency=None):
    """A mark has no `fx`, so only the policy's rates convert this figure."""
    amounts, target, has_zeros = [], policy.currency or currency, False
    for (_, symbol), position in (*book.positions.items(), *book.residue_held()):
        price = view.price(symbol, book)
        if price is None or position.pnl_at(price) is None:
            if for_limit and all(position is not held for held in book.positions.values()):
                continue
            return UNKNOWN
        currency = position.currency or implied_currency(position.contract)
        if position.pnl_at(price) == 0:
            has_zeros = True
            # Under rules 1, the oldest position sets the currency even if it has not moved.
            target = target or (currency if policy.rules == 1 else None)
            continue
        target = target or currency
        amounts.append(times(position.pnl_at(price), rate(currency or target, target, policy)))
    if (pnl := plus(*amounts)) is None:
        return UNKNOWN
    return rules1.MayBeUnknown(pnl) if policy.rules == 1 and has_zeros else pnl

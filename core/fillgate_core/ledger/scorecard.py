"""Computes the metrics from a ledger."""

from collections.abc import Callable
from decimal import Decimal
from enum import Enum

from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.position import value_of
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.market.quotes import QuoteSource
from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import UNKNOWN, ZERO, divide, exact, round_money, round_ratio
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.gates import Figures
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.values import format_decimal


class Missing(Enum):
    UNDEFINED = "UNDEFINED"
    """A ratio whose denominator is zero."""
    UNKNOWN = "UNKNOWN"
    """The evidence lacks a price, a rate or a mark."""


Value = int | Decimal | Missing
Scorecard = dict[str, Value]


@exact
def scorecard(ledger: Ledger, policy: AgentPolicy, quotes: QuoteSource) -> Scorecard:
    totals, definitions = ledger.totals, Definitions.of(policy)
    wins = totals.wins + (totals.break_evens if policy.break_even == "win" else 0)
    losses = totals.losses + (totals.break_evens if policy.break_even == "loss" else 0)
    decided = wins + losses + (totals.break_evens if policy.break_even == "counted" else 0)
    won, lost = _total(totals, "won", definitions), _total(totals, "lost", definitions)
    trading = [
        currency_totals
        for currency_totals in totals.by_currency.values()
        if currency_totals.won or currency_totals.lost
    ]
    if len(trading) > 1:
        won = lost = UNKNOWN

    def of_trades(value: Value) -> Value:
        return Missing.UNKNOWN if totals.undecidable else value

    card: Scorecard = {
        "trades": totals.trades,
        "active_days": totals.active_days,
        "wins": of_trades(wins),
        "losses": of_trades(losses),
        "win_rate": of_trades(quotient(wins, decided, round_ratio)),
        "realized_pnl": money(_total(totals, "realized", definitions)),
        "max_drawdown": max_drawdown(ledger, definitions),
        "fees": money(_total(totals, "fees", definitions)),
        "volume": money(_total(totals, "volume", definitions)),
        "avg_win": of_trades(quotient(won, wins, round_money)),
        "avg_loss": of_trades(quotient(lost, losses, round_money)),
        "unrealized_pnl": unrealized_pnl(ledger, definitions, quotes),
        "profit_factor": of_trades(
            quotient(won, -lost, round_ratio) if totals.losses else Missing.UNDEFINED
        ),
        "open_positions": len(ledger.positions),
        "closed_pnl": of_trades(money(won + lost)),
    }
    if definitions.rules.keeps_cash:
        card["total_pnl"] = money(total_pnl(ledger, definitions, quotes))
        card["expectancy"] = of_trades(quotient(won + lost, totals.trades, round_money))
    return card


def max_drawdown(ledger: Ledger, definitions: Definitions) -> Decimal | Missing:
    if _total(ledger.totals, "realized", definitions).is_nan():
        return Missing.UNKNOWN
    return money(_total(ledger.totals, "drawdown", definitions))


def realized_pnl(ledger: Ledger, definitions: Definitions) -> Decimal:
    return _total(ledger.totals, "realized", definitions)


@exact
def unrealized_pnl(
    ledger: Ledger, definitions: Definitions, quotes: QuoteSource, for_limit: bool = False
) -> Decimal | Missing:
    """What closing everything at its mark would realize, before exit fees.

    `for_limit` passes over residue with no price, which would otherwise block an agent for good.
    """
    return money(_unrealized(ledger, definitions, quotes, for_limit, definitions.currency))


def total_pnl(
    ledger: Ledger, definitions: Definitions, quotes: QuoteSource, for_limit: bool = False
) -> Decimal:
    by_currency = ledger.totals.by_currency
    realized_in = (currency for currency, totals in by_currency.items() if totals.realized)
    currency = definitions.currency or next(realized_in, "")
    unrealized = _unrealized(ledger, definitions, quotes, for_limit, currency)
    return round_money(realized_pnl(ledger, definitions) + unrealized)


def _unrealized(
    ledger: Ledger, definitions: Definitions, quotes: QuoteSource, for_limit: bool, home: str
) -> Decimal:
    total = ZERO
    for key, position in (*ledger.positions.items(), *ledger.residue_parts()):
        _, symbol = key
        price = ledger.price(symbol, quotes)
        pnl = value_of(position.qty, price, position.multiplier, position.inverse) - position.cost
        if pnl.is_nan() and for_limit and position is not ledger.positions.get(key):
            continue
        if round_money(pnl) or not definitions.rules.rounding_error_is_no_money:
            currency = position.currency or settlement_currency(symbol, position.inverse)
            home = home or currency
            total += pnl if currency == home else definitions.convert(pnl, currency, home)
    return total


def currencies_in(ledger: Ledger, policy: AgentPolicy) -> set[str]:
    """The currencies that the money figures may be in."""
    if policy.currency:
        return {policy.currency}
    held = (position.currency for position in ledger.positions.values())
    return {*ledger.totals.by_currency, *held} - {""}


def pnl_by_currency(ledger: Ledger) -> dict[str, Decimal | Missing]:
    """Realized PnL by currency, after any conversion. The key is empty where none was named."""
    by_currency = ledger.totals.by_currency
    return {currency: money(by_currency[currency].realized) for currency in sorted(by_currency)}


def figure(value: Value) -> int | Decimal | None:
    return None if isinstance(value, Missing) else value


def figures(card: Scorecard) -> Figures:
    return {name: figure(value) for name, value in card.items()}


def format_value(value: Value | None) -> str:
    if isinstance(value, Missing):
        return value.value.lower()
    return "null" if value is None else format_decimal(Decimal(value))


def _total(totals: TradeTotals, field: str, definitions: Definitions) -> Decimal:
    """One field's total. It is unknown if it spans currencies, or is not in the policy's."""
    home = definitions.currency
    if len(totals.by_currency) == 1 and not home:
        [only] = totals.by_currency.values()
        amount: Decimal = getattr(only, field)
        return amount
    # A drawdown shows that a currency was used, even if its gains and losses cancel.
    signs_of_use = (field, "drawdown") if field == "realized" else (field,)
    counted = round_money if definitions.rules.rounding_error_is_no_money else abs
    in_use = [
        (currency, currency_totals)
        for currency, currency_totals in totals.by_currency.items()
        if any(counted(getattr(currency_totals, name)) for name in signs_of_use)
    ]
    if not in_use:
        return ZERO
    currency, currency_totals = in_use[0]
    if len(in_use) > 1 or home not in ("", currency):
        return UNKNOWN
    total: Decimal = getattr(currency_totals, field)
    return total


def money(amount: Decimal) -> Decimal | Missing:
    rounded = round_money(amount)
    return Missing.UNKNOWN if rounded.is_nan() else rounded


def quotient(
    numerator: int | Decimal, denominator: int | Decimal, rounded: Callable[[Decimal], Decimal]
) -> Decimal | Missing:
    if not denominator:
        return Missing.UNDEFINED
    result = rounded(divide(numerator, denominator))
    return Missing.UNKNOWN if result.is_nan() else result

"""Running totals, from which a scorecard is read. Money is kept apart by currency."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from fillgate_core.rules.arithmetic import ZERO

# Entries come in UTC order, and the date written on each is within a day of its UTC date. So the
# latest few dates are enough to tell whether a date was already counted.
_RECENT_DAYS = 4


class CurrencyTotals(Struct, array_like=True):
    realized: Decimal = ZERO
    peak: Decimal = ZERO
    drawdown: Decimal = ZERO
    fees: Decimal = ZERO
    volume: Decimal = ZERO
    won: Decimal = ZERO
    lost: Decimal = ZERO

    def realize(self, amount: Decimal) -> None:
        self.realized = realized = self.realized + amount
        if realized >= self.peak:
            self.peak = realized
        elif not self.peak - realized <= self.drawdown:  # also true of an unknown amount
            self.drawdown = self.peak - realized


class TradeTotals(Struct, array_like=True):
    wins: int = 0
    losses: int = 0
    break_evens: int = 0
    undecidable: int = 0
    """Trades whose PnL is unknown."""
    marginal_wins: int = 0
    marginal_losses: int = 0
    """Of the wins and losses, those so near zero that a bot's rounding could change their sign."""
    active_days: int = 0
    recent_days: tuple[int, ...] = ()
    by_currency: dict[str, CurrencyTotals] = {}
    since: int = -1
    """They count only what came after this time."""

    @property
    def trades(self) -> int:
        return self.wins + self.losses + self.break_evens + self.undecidable

    def copy(self) -> "TradeTotals":
        duplicate = replace(self)
        duplicate.by_currency = {
            currency: replace(currency_totals)
            for currency, currency_totals in self.by_currency.items()
        }
        return duplicate

    def currency_totals(self, currency: str) -> CurrencyTotals:
        """The totals for `currency`. Amounts with no currency count in the first one named."""
        currency_totals = self.by_currency.get(currency)
        if currency_totals is not None:
            return currency_totals
        if not currency and self.by_currency:
            return next(iter(self.by_currency.values()))
        currency_totals = self.by_currency[currency] = self.by_currency.pop("", CurrencyTotals())
        return currency_totals

    def add_day(self, day: int, exactly: bool) -> None:
        """Unless `exactly`, it remembers the dates last added, which need not be the latest."""
        if day not in self.recent_days:
            self.active_days += 1
            days = (day, *self.recent_days)
            self.recent_days = (tuple(sorted(days, reverse=True)) if exactly else days)[
                :_RECENT_DAYS
            ]

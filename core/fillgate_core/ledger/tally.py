"""Running totals, from which a scorecard is read. Money is kept apart by currency."""

from copy import copy
from decimal import Decimal

from msgspec import Struct

from fillgate_core.arithmetic import ZERO

# A written date is within a day of the UTC date by which entries are ordered.
_RECENT_DAYS = 4


class Purse(Struct, array_like=True):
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


class Tally(Struct, array_like=True):
    wins: int = 0
    losses: int = 0
    break_evens: int = 0
    undecidable: int = 0
    """Trades whose PnL is unknown."""
    active_days: int = 0
    recent_days: tuple[int, ...] = ()
    purses: dict[str, Purse] = {}

    @property
    def trades(self) -> int:
        return self.wins + self.losses + self.break_evens + self.undecidable

    def copy(self) -> "Tally":
        duplicate = copy(self)
        duplicate.purses = {currency: copy(purse) for currency, purse in self.purses.items()}
        return duplicate

    def purse(self, currency: str) -> Purse:
        """Amounts that name no currency join those of the first that is named."""
        purse = self.purses.get(currency)
        if purse is not None:
            return purse
        if not currency and self.purses:
            return next(iter(self.purses.values()))
        purse = self.purses[currency] = self.purses.pop("", Purse())
        return purse

    def add_day(self, day: int) -> None:
        if day not in self.recent_days:
            self.active_days += 1
            self.recent_days = (day, *self.recent_days[: _RECENT_DAYS - 1])

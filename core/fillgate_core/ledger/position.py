"""One open position and what it cost.

Quantities and costs are signed: a long has positive `qty` and (at a positive price) positive
`cost`. Invariant: under FIFO, the lots' quantities and costs sum to the position's.
"""

from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from fillgate_core.evidence.entries import Fill, Statement
from fillgate_core.rules.arithmetic import ONE, UNKNOWN, ZERO, divide, round_money

Lot = tuple[Decimal, Decimal]
"""Quantity, and its cost with its share of the entry fee."""

_CHUNK = 128
_ROUNDING_ERROR = Decimal("1e-45")


def value_of(qty: Decimal, price: Decimal, multiplier: Decimal, inverse: bool) -> Decimal:
    """The cash paid for `qty`, signed so that a trade's PnL is minus the sum of its values."""
    if not inverse:
        return qty * price if multiplier is ONE else qty * price * multiplier
    return divide(-qty * multiplier, price) if price > 0 else UNKNOWN


class Position(Struct, gc=False, array_like=True):
    """Its fields are immutable, so a shallow copy is a whole one."""

    currency: str
    multiplier: Decimal = ONE
    inverse: bool = False
    terms_assumed: bool = False
    """An opening balance gave no contract terms, so the first fill will supply them."""
    qty: Decimal = ZERO
    cost: Decimal = ZERO
    trade_pnl: Decimal = ZERO
    """Realized so far by the trade in progress."""
    opened_by: Fill | Statement | None = None
    """The record that gave its contract terms."""
    expiry_from: Fill | Statement | None = None
    """The last record that said when its contract `expires`."""
    largest: Decimal = ZERO
    """The most that the trade held before any of its reductions."""
    paid_in_base: bool = False
    """Whether the trade has paid a fee in the asset that it holds."""
    entry_fees: Decimal = ZERO
    """The part of `cost` that is fees. It is kept only under average cost."""
    split_at: int = -1
    # The lots, oldest first, in three parts. A fill builds only the short part that it changes,
    # so it costs little more in a position with 100,000 lots than in one with ten.
    oldest: tuple[Lot, ...] = ()
    sealed: tuple[tuple[Lot, ...], ...] = ()
    newest: tuple[Lot, ...] = ()

    def copy(self) -> "Position":
        return replace(self)

    def lot_count(self) -> int:
        return len(self.oldest) + len(self.sealed) * _CHUNK + len(self.newest)

    def lots(self) -> Iterator[Lot]:
        yield from self.oldest
        for chunk in self.sealed:
            yield from chunk
        yield from self.newest

    def add(self, qty: Decimal, cost: Decimal, fifo: bool) -> None:
        self.qty += qty
        self.cost += cost
        if fifo:
            self.newest += ((qty, cost),)
            if len(self.newest) == _CHUNK:
                self.sealed, self.newest = (*self.sealed, self.newest), ()

    def reduce(self, qty: Decimal, fifo: bool) -> Decimal:
        """Removes `qty` and returns its cost. `qty` has the position's sign, and is no larger."""
        if qty == self.qty:  # the last reduction takes all the cost that remains
            cost, self.entry_fees = self.cost, ZERO
            self._clear()
            return cost
        cost = self._take_oldest(qty) if fifo else divide(self.cost * qty, self.qty)
        if self.entry_fees:
            self.entry_fees -= divide(self.entry_fees * qty, self.qty)
        self.qty -= qty
        self.cost -= cost
        if fifo and cost.is_nan():  # the lot of unknown cost may be gone now
            self.cost = sum((lot_cost for _, lot_cost in self.lots()), ZERO)
        return cost

    def _take_oldest(self, qty: Decimal) -> Decimal:
        taken = ZERO
        long = qty > ZERO
        while qty:
            if not self.oldest:
                if self.sealed:
                    self.oldest, self.sealed = self.sealed[0], self.sealed[1:]
                else:
                    self.oldest, self.newest = self.newest, ()
            (lot_qty, lot_cost), self.oldest = self.oldest[0], self.oldest[1:]
            if lot_qty > qty if long else lot_qty < qty:
                share = divide(lot_cost * qty, lot_qty)
                self.oldest = ((lot_qty - qty, lot_cost - share), *self.oldest)
                return taken + share
            taken += lot_cost
            qty -= lot_qty
        return taken

    def start_next_trade(self) -> None:
        self.trade_pnl = self.largest = ZERO
        self.paid_in_base = False

    def split(self, numerator: Decimal, denominator: Decimal, fifo: bool) -> None:
        lots = list(self.lots()) if fifo else [(self.qty, self.cost)]
        self._clear()
        self.largest = divide(self.largest * numerator, denominator)
        before = ZERO
        for qty, cost in lots:
            # One lot's new size may not divide exactly. Scaling the running total instead keeps the
            # sum of the lots exact.
            before += qty
            self.add(
                _without_rounding_error(divide(before * numerator, denominator)) - self.qty,
                cost,
                fifo,
            )

    def learn_terms(self, multiplier: Decimal, inverse: bool, fifo: bool) -> None:
        """Applies the first fill's contract terms to an opening balance that gave none."""
        qty, cost = self.qty, self.cost
        self._clear()
        revalued = value_of(qty, divide(cost, qty), multiplier, True) if inverse else None
        self.add(qty, cost * multiplier if revalued is None else revalued, fifo)
        self.multiplier, self.inverse, self.terms_assumed = multiplier, inverse, False

    def _clear(self) -> None:
        self.qty = self.cost = ZERO
        self.oldest = self.sealed = self.newest = ()


def _without_rounding_error(qty: Decimal) -> Decimal:
    """Drops a division's rounding error, so that a 3-for-1 split undoes a 1-for-3 exactly."""
    rounded = round_money(qty)
    return rounded.normalize() if abs(rounded - qty) < abs(qty) * _ROUNDING_ERROR else qty

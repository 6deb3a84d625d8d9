"""Bounds on `total_pnl` while the books stand still and prices move."""

from collections.abc import Callable
from decimal import Decimal

from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.position import value_of
from fillgate_core.ledger.scorecard import realized_pnl
from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import UNKNOWN, ZERO
from fillgate_core.rules.definitions import Definitions

Extremes = Callable[[str], tuple[Decimal, Decimal] | None]
"""Gives a symbol's lowest and highest price, or None if it has none."""

_ROUNDING = Decimal("1e-9")
"""Far more than `total_pnl` can gain or lose by rounding."""


def pnl_range(
    ledger: Ledger, definitions: Definitions, extremes: Extremes
) -> tuple[Decimal, Decimal]:
    """Whenever a limit's `total_pnl` is known, it lies between these. They may be unknown."""
    lowest = highest = realized_pnl(ledger, definitions)
    for key, position in (*ledger.positions.items(), *ledger.residue_parts()):
        symbol, terms = key[1], (position.multiplier, position.inverse)
        currency = position.currency or settlement_currency(symbol, position.inverse)
        pnls = [
            definitions.convert(
                value_of(position.qty, price, *terms) - position.cost,
                currency,
                definitions.currency or currency,
            )
            for price in extremes(symbol) or ()
        ]
        if position is not ledger.positions.get(key):
            pnls.append(ZERO)  # residue is passed over while it has no price
        if not pnls or any(pnl.is_nan() for pnl in pnls):
            return UNKNOWN, UNKNOWN
        lowest, highest = lowest + min(pnls), highest + max(pnls)
    return lowest - _ROUNDING, highest + _ROUNDING

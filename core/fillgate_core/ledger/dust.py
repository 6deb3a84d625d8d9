"""Sales by a trade that can't get flat, because its fees came out of the asset that it holds.

Such a trade ends once only dust is left. The remainder becomes residue, and keeps its cost.
"""

from decimal import Decimal

from fillgate_core.evidence.entries import Fill, PositionKey
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.position import Position
from fillgate_core.ledger.residue import Residue
from fillgate_core.ledger.tally import Tally
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.rules.arithmetic import ZERO, divide
from fillgate_core.rules.definitions import Definitions


class Dust:
    def __init__(self, definitions: Definitions, tally: Tally) -> None:
        self._definitions, self._tally = definitions, tally

    def close_last_trade(self, residue: Residue) -> None:
        """At a purchase: what the last trade left joins the residue of those before it."""
        trade, residue.last_trade, residue.counted = residue.last_trade, None, None
        if trade is not None and trade.qty:
            pool = residue.left if trade.qty > 0 else residue.oversold
            cost = self._definitions.convert(trade.cost, trade.currency, pool.currency)
            pool.add(trade.qty, cost, fifo=pool is residue.left)

    def sell(
        self,
        ledger: Ledger,
        totals: TradeTotals,
        fill: Fill,
        trade: Position,
        sold: Decimal,
        cost: Decimal,
    ) -> None:
        """`trade` is the open position or the residue's last. `cost` is in its currency."""
        key = (fill.account, fill.symbol)
        residue = ledger.residues.get(key)
        had_ended = key not in ledger.positions
        is_reduction = trade.qty > 0 or (residue is not None and residue.left.qty > 0)
        trade.largest = max(trade.largest, trade.qty)
        pnl = self._take(trade, residue, sold, cost)
        trade.trade_pnl += pnl

        is_dust = self._is_dust(trade, fill)
        has_ended = had_ended or is_dust or trade.qty < 0
        counted = residue.counted if residue else None
        if not self._definitions.round_trip:
            if is_reduction:
                self._tally.end_trade(
                    totals, fill, trade.currency, pnl, trade.trade_pnl, trade.largest
                )
            trade.trade_pnl = ZERO
        elif has_ended:
            counted = self._tally.end_trade(
                totals, fill, trade.currency, pnl, trade.trade_pnl, trade.largest, counted
            )
        else:
            self._tally.realize(totals, fill, trade.currency, pnl)
        if not has_ended:
            return

        residue = residue_of(ledger, key, trade.currency)
        if trade.qty < 0 and not is_dust:
            trade.start_next_trade()
            ledger.positions[key] = trade
            residue.last_trade, residue.counted = None, None
        else:
            ledger.positions.pop(key, None)
            residue.last_trade, residue.counted = trade, counted

    def _take(
        self, trade: Position, residue: Residue | None, sold: Decimal, cost: Decimal
    ) -> Decimal:
        """Takes from the trade and then from residue, and returns the PnL. The rest is oversold."""
        fifo, basis, rest = self._definitions.fifo, ZERO, sold
        if trade.qty > 0:
            taken = min(rest, trade.qty)
            basis, rest = trade.reduce(taken, fifo), rest - taken
        left = residue.left if residue else None
        # A deposit with no price would make the trade's PnL unknown, for the sake of some dust.
        is_dust = trade.paid_in_base and rest <= self._definitions.dust * trade.largest
        if rest and left and left.qty and not (is_dust and left.cost.is_nan()):
            taken = min(rest, left.qty)
            residue_cost = left.reduce(taken, fifo=True)
            basis += self._definitions.convert(residue_cost, left.currency, trade.currency)
            rest -= taken
        if rest:
            oversold_cost = divide(cost * rest, sold) if rest != sold else cost
            trade.add(-rest, oversold_cost, fifo)
            cost = cost - oversold_cost if rest != sold else ZERO  # even if it is unknown
        return -(cost + basis)

    def _is_dust(self, trade: Position, fill: Fill) -> bool:
        left = abs(trade.qty)
        if not trade.paid_in_base:
            return not left
        return left <= self._definitions.dust * trade.largest or left < (fill.lot_size or ZERO)


def residue_of(ledger: Ledger, key: PositionKey, currency: str) -> Residue:
    if key not in ledger.residues:
        ledger.residues[key] = Residue(Position(currency), Position(currency))
    return ledger.residues[key]

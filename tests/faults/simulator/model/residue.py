"""What ended trades have left in one account and symbol. See "Dust" in docs/metrics.md."""

from dataclasses import dataclass

from tests.faults.simulator.model.position import Position


@dataclass
class Residue:
    unsold: Position
    oversold: Position
    last_trade: Position | None = None
    """The trade that ended last, until the next purchase."""
    entry: int | None = None
    """Where that trade is among the ledger's entries."""

    @property
    def parts(self):
        return [p for p in (self.unsold, self.oversold, self.last_trade) if p and p.lots]

    @property
    def qty(self):
        return sum(part.qty for part in self.parts)

    def note_purchase(self):
        if (trade := self.last_trade) and trade.lots:
            trade.average()
            (self.unsold if trade.qty > 0 else self.oversold).lots += trade.lots
        self.last_trade = self.entry = None

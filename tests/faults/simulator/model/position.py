"""One open position: its lots, and what they cost."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from tests.faults.simulator.model.currency import named_currency, plus, times
from tests.faults.simulator.model.values import number


class Lot(NamedTuple):
    qty: Fraction
    """Negative for a short lot."""
    cost: Fraction | None
    """The cost of one unit with its share of the entry fee, or None if that is unknown."""

    def gain_at(self, value):
        return None if self.cost is None or value is None else self.qty * (value - self.cost)


def unit_value(contract, price):
    """An inverse contract is worth less as the price rises, so its value is taken as negative."""
    multiplier = number(contract.get("multiplier", 1))
    return -multiplier / price if contract.get("inverse") else multiplier * price


@dataclass
class Position:
    contract: dict
    """The record that gives the multiplier, and says whether the contract is inverse."""
    currency: str | None
    lots: list = field(default_factory=list)
    trade_pnl: Fraction | None = 0
    """What the trade in progress has realized so far."""
    opener: object = None
    """The record that set the contract."""
    expiry: object = None
    """The last record that gave `expires`."""
    largest: Fraction = 0
    paid_in_base: bool = False
    split_at: int | None = None

    @property
    def qty(self):
        return sum(lot.qty for lot in self.lots)

    def pnl_at(self, price):
        value = unit_value(self.contract, price)
        return plus(*(lot.gain_at(value) for lot in self.lots))

    @property
    def has_terms(self):
        """A statement with no multiplier leaves that to the position's first fill."""
        return self.contract["type"] != "position" or "multiplier" in self.contract

    def differs_from(self, body):
        if not self.has_terms or (body["type"] == "position" and "multiplier" not in body):
            return False
        return unit_value(body, Fraction(2)) != unit_value(self.contract, Fraction(2))

    def take_terms_from(self, record):
        if not self.has_terms:
            self.opener, fill = record, record.body
            self.contract, self.currency = fill, named_currency(fill)
            self.lots = [Lot(qty, cost and unit_value(fill, cost)) for qty, cost in self.lots]
            self.average()

    def add(self, lot, fill, is_averaged):
        if not self.lots:
            self.contract = fill
        self.lots.append(lot)
        self.largest = max(self.largest, abs(self.qty))
        if is_averaged:
            self.average()

    def close_oldest(self, qty, value):
        """Closes this much of the position at a value for each unit, and returns the PnL."""
        pnl = 0
        while qty:
            lot = self.lots.pop(0)
            closed = min(lot.qty, qty, key=abs)
            pnl = plus(pnl, Lot(closed, lot.cost).gain_at(value))
            qty -= closed
            if closed != lot.qty:
                self.lots.insert(0, Lot(lot.qty - closed, lot.cost))
        return pnl

    def split(self, ratio):
        self.largest *= ratio
        self.lots = [Lot(qty * ratio, times(cost, 1 / ratio)) for qty, cost in self.lots]

    def restate(self, record, stated, is_averaged, keeps_lots):
        """Takes the venue's word for the quantity, and for the price if it gives one."""
        statement = record.body
        if stated * self.qty <= 0:
            self.lots, self.trade_pnl, self.paid_in_base = [], 0, False
        if "price" in statement or not keeps_lots:
            self.lots = []
        if not self.lots:
            self.opener, self.largest, self.split_at = record, 0, None
            self.contract = statement if "multiplier" in statement else self.contract
        if stated and "price" in statement:
            self.lots = [Lot(stated, unit_value(self.contract, number(statement["price"])))]
        elif abs(stated) > abs(self.qty):
            self.lots.append(Lot(stated - self.qty, None))
        else:
            self.close_oldest(self.qty - stated, None)
        if is_averaged and self.lots:
            self.average()

    def average(self):
        cost = plus(*(times(lot.cost, lot.qty) for lot in self.lots))
        self.lots = [Lot(self.qty, times(cost, 1 / self.qty))]

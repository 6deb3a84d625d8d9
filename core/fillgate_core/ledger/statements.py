"""A venue's statement of a position: an opening balance, a check, or a correction once waived."""

from decimal import Decimal

from msgspec.structs import replace

from fillgate_core.evidence.entries import Fill, PositionKey, Statement
from fillgate_core.ledger.cashbook import Cashbook
from fillgate_core.ledger.ledger import Ledger, Mismatch
from fillgate_core.ledger.position import Position, value_of
from fillgate_core.ledger.tally import Tally
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import ONE, UNKNOWN, ZERO, round_money
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.values import format_decimal


def terms_cause(entry: Fill | Statement, position: Position) -> str | None:
    """How the entry's contract differs from the position's, if it does."""
    if position.terms_assumed:
        return None
    if entry.multiplier not in (None, position.multiplier):
        given = f"multiplier is {format_decimal(entry.multiplier or ONE)}"
        held = format_decimal(position.multiplier)
    elif entry.inverse not in (None, position.inverse):
        given, held = f"inverse is {str(entry.inverse).lower()}", str(position.inverse).lower()
    else:
        return None
    return f"{given} for {entry.symbol}, but its open position has {held}"


def _total_held(ledger: Ledger, key: PositionKey) -> Decimal:
    position, residue = ledger.positions.get(key), ledger.residues.get(key)
    return (position.qty if position else ZERO) + (residue.qty if residue else ZERO)


class Statements:
    def __init__(self, definitions: Definitions, tally: Tally, cashbook: Cashbook | None) -> None:
        self._definitions, self._rules, self._tally = definitions, definitions.rules, tally
        self._cashbook = cashbook

    def apply(
        self,
        ledger: Ledger,
        totals: TradeTotals,
        statement: Statement,
        is_opening: bool,
        is_waived: bool,
    ) -> None:
        key, is_adopted = (statement.account, statement.symbol), is_opening or is_waived
        if self._cashbook:
            self._cashbook.give_lots(ledger, statement)
        if statement.at_least and self._rules.reads_at_least and self._top_up(ledger, statement):
            return
        mismatch = self._mismatch(ledger, statement, key)
        earlier = [
            other
            for other in ledger.mismatches.values()
            if type(other.entry) is Statement and (other.entry.account, other.entry.symbol) == key
        ]
        for other in earlier:
            if not self._rules.mismatches_hold:
                del ledger.mismatches[other.entry.offset]
            elif mismatch is None or is_adopted:
                ledger.mismatches[other.entry.offset] = replace(other, is_overtaken=True)
            elif not other.is_overtaken and other.difference == mismatch.difference:
                return  # A venue repeats its statement, and one fault is enough.
        if mismatch is not None and is_adopted:
            self._adopt(ledger, totals, statement, is_opening)
        elif mismatch is not None:
            ledger.mismatches[statement.offset] = mismatch
            return
        if statement.expires is not None and key in ledger.positions:
            ledger.positions[key].expiry_from, ledger.has_had_expiry = statement, True

    def _top_up(self, ledger: Ledger, statement: Statement) -> bool:
        """Opens what is lacking of a position. False if the fills have another side or contract."""
        key = (statement.account, statement.symbol)
        held, total = ledger.positions.get(key), _total_held(ledger, key)
        if held is not None and (held.qty * statement.qty < 0 or terms_cause(statement, held)):
            return False
        lacking = round_money(statement.qty) - round_money(total)
        if lacking * statement.qty > 0:
            qty, cost = (held.qty, held.cost) if held else (ZERO, ZERO)
            position = self._as_stated(statement, held, qty + statement.qty - total)
            ledger.positions[key] = position
            if self._cashbook:
                self._cashbook.open_position(ledger, statement, position, (qty, cost))
        if statement.expires is not None and key in ledger.positions:
            ledger.positions[key].expiry_from, ledger.has_had_expiry = statement, True
        return True

    def _mismatch(self, ledger: Ledger, statement: Statement, key: PositionKey) -> Mismatch | None:
        position, held = ledger.positions.get(key), _total_held(ledger, key)
        if difference := round_money(statement.qty) - round_money(held):
            cause = (
                f"qty is {format_decimal(statement.qty)} for {statement.symbol}, "
                f"but the fills come to {format_decimal(held)}"
            )
            return Mismatch(statement, cause, difference)
        other_terms = self._other_terms(statement, position)
        return Mismatch(statement, other_terms) if other_terms else None

    def _other_terms(self, statement: Statement, held: Position | None) -> str | None:
        return terms_cause(statement, held) if held and self._rules.checks_contract_terms else None

    def _adopt(
        self, ledger: Ledger, totals: TradeTotals, statement: Statement, is_opening: bool
    ) -> None:
        """Makes the position what the statement says. No fill is invented."""
        key = (statement.account, statement.symbol)
        qty, held = statement.qty, ledger.positions.get(key)
        cost = held.cost if held else ZERO
        if residue := ledger.residues.get(key):
            if ZERO <= residue.qty <= qty:
                qty -= residue.qty
            else:
                del ledger.residues[key]
                if residue.parts():
                    self._tally.realize(totals, statement, residue.left.currency, UNKNOWN)
        if held is not None and self._rules.dropped_pnl_is_unknown:
            self._drop(ledger, totals, statement, held, qty)
        if qty:
            held = ledger.positions[key] = self._as_stated(statement, held, qty)
        else:
            ledger.positions.pop(key, None)
        if self._cashbook and held and is_opening:
            self._cashbook.open_position(ledger, statement, held)
        elif self._cashbook and held:
            added_cost = (held.cost if qty else ZERO) - cost
            self._cashbook.correct_position(ledger, statement, held, added_cost)

    def _drop(
        self,
        ledger: Ledger,
        totals: TradeTotals,
        statement: Statement,
        held: Position,
        qty: Decimal,
    ) -> None:
        """What is held beyond `qty` was closed at a price that no record gives."""
        if qty * held.qty <= 0:
            if not (self._cashbook and self._cashbook.await_balance(ledger, statement, held)):
                self._tally.end_trade(totals, statement, held.currency, UNKNOWN, UNKNOWN)
        elif abs(qty) >= abs(held.qty):
            return
        elif not self._definitions.round_trip:
            self._tally.end_trade(totals, statement, held.currency, UNKNOWN, UNKNOWN)
        else:
            self._tally.realize(totals, statement, held.currency, UNKNOWN)
            if statement.ts > self._definitions.since:
                held.trade_pnl = UNKNOWN

    def _as_stated(self, statement: Statement, held: Position | None, qty: Decimal) -> Position:
        fifo = self._definitions.fifo
        same_side = held is not None and held.qty.is_signed() == qty.is_signed()
        keeps_lots = same_side and statement.price is None
        if held is not None and keeps_lots and not self._other_terms(statement, held):
            if abs(qty) < abs(held.qty):
                held.reduce(held.qty - qty, fifo)
            elif qty != held.qty:
                held.add(qty - held.qty, UNKNOWN, fifo)
            return held
        if statement.multiplier is not None or statement.inverse is not None:
            position = Position("", statement.multiplier or ONE, bool(statement.inverse))
        elif held is not None:
            position = Position("", held.multiplier, held.inverse, held.terms_assumed)
        else:
            position = Position("", terms_assumed=True)
        position.currency = statement.currency or (held.currency if held else "")
        if not position.currency and not position.terms_assumed:
            position.currency = settlement_currency(statement.symbol, position.inverse)
        position.opened_by, position.expiry_from = statement, held.expiry_from if held else None
        if held is not None and same_side:
            position.trade_pnl, position.paid_in_base = held.trade_pnl, held.paid_in_base
        price = UNKNOWN if statement.price is None else statement.price
        position.add(qty, value_of(qty, price, position.multiplier, position.inverse), fifo)
        return position

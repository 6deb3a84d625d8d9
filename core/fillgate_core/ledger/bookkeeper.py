"""What each kind of entry does to the books."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

from fillgate_core.evidence.entries import (
    Activity,
    Balance,
    Cash,
    Close,
    Entry,
    Fill,
    Settlement,
    Split,
    Statement,
    Transfer,
)
from fillgate_core.evidence.funding import Funding
from fillgate_core.ledger.balances import Balances
from fillgate_core.ledger.cashbook import Cashbook
from fillgate_core.ledger.coins import Coins
from fillgate_core.ledger.dust import Dust
from fillgate_core.ledger.fees import foreign_fee
from fillgate_core.ledger.ledger import Ledger, Mismatch
from fillgate_core.ledger.notes import FoldNotes
from fillgate_core.ledger.position import Position, value_of
from fillgate_core.ledger.statements import Statements, terms_cause
from fillgate_core.ledger.tally import Realization, Tally
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.market.quotes import MarketData, Quotes
from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import ZERO, divide, exact
from fillgate_core.rules.definitions import Definitions


class Circumstances(NamedTuple):
    """What the books depend on, besides the entries and the definitions."""

    waived: set[int]
    """The offsets of statements to adopt, and of fills to leave out."""
    funding: Funding
    market: MarketData


class Bookkeeper:
    """Folds one agent's entries under one set of definitions.

    It keeps cash only if the agent has funding when it is made.
    """

    def __init__(
        self,
        definitions: Definitions,
        circumstances: Circumstances,
        notes: FoldNotes,
        on_realized: Callable[[Realization], None] | None = None,
    ) -> None:
        self._definitions, self._rules = definitions, definitions.rules
        self._has_zone = definitions.zone is not None
        self._first_entry_by_position = notes.first_entry_by_position
        self._waived, funding, market = circumstances
        self._tally = tally = Tally(definitions, on_realized)
        self._dust = Dust(definitions, tally)
        coins = Coins(definitions, tally, self._dust, Quotes(market, definitions.valuation), notes)
        self._cashbook = Cashbook(definitions, funding, coins, notes)
        self._balances = Balances(definitions, funding, tally, self._cashbook, coins, notes)
        self.keeps_cash = bool(funding.accounts)
        self._statements = Statements(
            definitions, tally, self._cashbook if self.keeps_cash else None
        )

    @exact
    def fold(self, ledger: Ledger, entries: Sequence[Entry]) -> None:
        """Applies entries that directly follow `ledger.last`. There must be at least one."""
        since, waived = self._definitions.since, self._waived
        for entry in entries:
            # An entry at or before `since` moves positions, but its totals are thrown away.
            totals = ledger.totals if entry.ts > since else TradeTotals()
            if type(entry) is not Fill:
                self._other(ledger, totals, entry)
            elif entry.offset not in waived:
                self._fill(ledger, totals, entry)
            ledger.folded += 1
        ledger.last = entries[-1].order()

    def _fill(self, ledger: Ledger, totals: TradeTotals, fill: Fill) -> None:
        definitions, key = self._definitions, (fill.account, fill.symbol)
        position = ledger.positions.get(key)
        if (
            position is not None
            and (fill.multiplier != position.multiplier or fill.inverse != position.inverse)
            and self._rules.checks_contract_terms
            and (cause := terms_cause(fill, position))
        ):
            ledger.mismatches[fill.offset] = Mismatch(fill, cause, opened_by=position.opened_by)
            return

        qty, fee = fill.qty, fill.fee
        if fee and fill.fee_currency and fill.fee_currency != fill.currency:
            qty, fee = foreign_fee(fill, definitions)
        pays_in_base = qty is not fill.qty
        if self.keeps_cash:
            self._cashbook.fill(ledger, fill, position, pays_in_base)
        traded = value = value_of(qty, fill.price, fill.multiplier, fill.inverse)
        if pays_in_base:
            traded = value_of(fill.qty, fill.price, fill.multiplier, fill.inverse)
        if fill.written_day not in totals.recent_days or self._has_zone:
            self._tally.count_day(totals, fill)
        self._tally.count_turnover(totals, fill, abs(traded), fee)
        cost = value + fee if definitions.net else value
        if not qty:  # the fee took the whole purchase
            self._tally.realize(totals, fill, fill.currency, -cost)
            return

        if position is not None:
            if position.terms_assumed:
                position.learn_terms(fill.multiplier, fill.inverse, definitions.fifo)
                position.opened_by = fill
            position.currency = position.currency or fill.currency
        may_leave_dust = pays_in_base or ledger.residues or (position and position.paid_in_base)
        if may_leave_dust and (trade := self._trade_with_dust(ledger, fill, qty, pays_in_base)):
            cost = self._convert(cost, fill, trade.currency)
            self._dust.sell(ledger, totals, fill, trade, -qty, cost)
        elif position is None or qty.is_signed() == position.qty.is_signed():
            self._add(ledger, fill, position, qty, cost, fee)
        else:
            self._reduce(ledger, totals, fill, position, qty, cost, fee)

        if (pays_in_base or fill.expires is not None) and (position := ledger.positions.get(key)):
            position.paid_in_base |= pays_in_base and position.qty > 0
            if fill.expires is not None:
                position.expiry_from, ledger.has_had_expiry = fill, True

    def _trade_with_dust(
        self, ledger: Ledger, fill: Fill, qty: Decimal, pays_in_base: bool
    ) -> Position | None:
        """The trade that this fill sells from, if the sale may leave residue or take from it."""
        if not self._rules.keeps_residue or fill.multiplier != 1 or fill.inverse:
            return None
        key = (fill.account, fill.symbol)
        position, residue = ledger.positions.get(key), ledger.residues.get(key)
        if qty > 0:
            if residue is not None:
                self._dust.close_last_trade(residue)
            return None
        if position is None:
            if residue and residue.last_trade is None and residue.left.qty and self.keeps_cash:
                return Position(fill.currency, opened_by=fill)  # it sells deposited coins
            return residue.last_trade if residue else None
        if position.qty < 0:
            return None
        position.paid_in_base |= pays_in_base
        return position if position.paid_in_base or residue else None

    def _add(
        self,
        ledger: Ledger,
        fill: Fill,
        position: Position | None,
        qty: Decimal,
        cost: Decimal,
        fee: Decimal,
    ) -> None:
        definitions = self._definitions
        if position is None:
            key = (fill.account, fill.symbol)
            self._first_entry_by_position.setdefault(key, ledger.folded)
            position = ledger.positions[key] = Position(
                fill.currency, fill.multiplier, fill.inverse, opened_by=fill
            )
        elif fill.currency != position.currency:
            cost = self._convert(cost, fill, position.currency)
            fee = self._convert(fee, fill, position.currency)
        position.add(qty, cost, definitions.fifo)
        if definitions.net and not definitions.fifo:
            position.entry_fees += fee

    def _reduce(
        self,
        ledger: Ledger,
        totals: TradeTotals,
        fill: Fill,
        position: Position,
        qty: Decimal,
        cost: Decimal,
        fee: Decimal,
    ) -> None:
        held = position.qty
        left = held + qty
        # A flip ends one trade and starts the next, sharing the fee between them.
        flips = bool(left) and left.is_signed() != held.is_signed()
        closing_cost = closing = divide(cost * -held, qty) if flips else cost
        if fill.currency != position.currency:
            closing = self._convert(closing_cost, fill, position.currency)
        pnl = -(closing + position.reduce(held if flips else -qty, self._definitions.fifo))
        position.trade_pnl += pnl
        if abs(held) > position.largest:
            position.largest = abs(held)
        if position.qty and self._definitions.round_trip:
            self._tally.realize(totals, fill, position.currency, pnl)
        else:
            self._tally.end_trade(
                totals, fill, position.currency, pnl, position.trade_pnl, position.largest
            )
            position.trade_pnl = ZERO

        if flips:
            position.start_next_trade()
            position.currency = fill.currency or position.currency
            position.multiplier, position.inverse = fill.multiplier, fill.inverse
            position.opened_by = fill
            self._add(ledger, fill, position, left, cost - closing_cost, divide(fee * left, qty))
        elif not left:
            del ledger.positions[fill.account, fill.symbol]

    def _other(self, ledger: Ledger, totals: TradeTotals, entry: Entry) -> None:
        key = (entry.account, entry.symbol)
        match entry:
            case Close():
                self._move_cash(ledger, entry, entry.currency, entry.pnl)
                self._tally.count_day(totals, entry)
                self._tally.end_trade(totals, entry, entry.currency, entry.pnl, entry.pnl)
            case Activity():
                self._tally.count_day(totals, entry)
            case Cash():
                self._cash(ledger, totals, entry)
            case Settlement():
                self._settle(ledger, totals, entry)
            case Split():
                self._split(ledger, entry)
            case Statement():
                is_first = (
                    self._first_entry_by_position.setdefault(key, ledger.folded) == ledger.folded
                )
                self._statements.apply(
                    ledger, totals, entry, is_first, entry.offset in self._waived
                )
            case Transfer():
                self._cashbook.transfer(ledger, totals, entry)
            case Balance():
                self._balances.apply(ledger, totals, entry, entry.offset in self._waived)

    def _move_cash(self, ledger: Ledger, entry: Entry, currency: str, amount: Decimal) -> None:
        if self.keeps_cash:
            self._cashbook.move(ledger, entry, currency, amount)

    def _cash(self, ledger: Ledger, totals: TradeTotals, cash: Cash) -> None:
        position = ledger.positions.get((cash.account, cash.symbol))
        currency, amount = cash.currency or (position.currency if position else ""), cash.amount
        self._move_cash(ledger, cash, currency, amount)
        if not self._definitions.net:
            return
        if position is not None:
            in_position = self._convert(amount, cash, position.currency)
            position.trade_pnl += in_position
            if position.currency and not in_position.is_nan():
                currency, amount = position.currency, in_position
        self._tally.realize(totals, cash, currency, amount)

    def _settle(self, ledger: Ledger, totals: TradeTotals, settlement: Settlement) -> None:
        key = (settlement.account, settlement.symbol)
        if self.keeps_cash:
            self._cashbook.give_lots(ledger, settlement)
        position, residue = ledger.positions.get(key), ledger.residues.pop(key, None)
        if position is not None:
            self._fill(ledger, totals, _closing_fill(settlement, position, settlement.fee))
            ledger.residues.pop(key, None)
        elif settlement.fee:
            fill = _closing_fill(settlement, Position(""), settlement.fee)
            self._move_cash(ledger, fill, fill.currency, -fill.fee)
            self._tally.count_turnover(totals, fill, ZERO, fill.fee)
            if self._definitions.net:
                self._tally.realize(totals, fill, fill.currency, -fill.fee)
        for part in residue.parts() if residue else ():
            fill = _closing_fill(settlement, part, ZERO)
            if self.keeps_cash:
                self._cashbook.fill(ledger, fill, part)
            value = part.qty * fill.price
            self._tally.count_turnover(totals, fill, abs(value), ZERO)
            pnl = self._convert(value, fill, part.currency) - part.cost
            self._tally.realize(totals, fill, part.currency, pnl)

    def _split(self, ledger: Ledger, split: Split) -> None:
        everywhere = self._rules.splits_every_account
        if self._rules.splits_outdate_marks:
            ledger.splits[split.symbol] = split.ts
        for key, position in (*ledger.positions.items(), *ledger.residue_parts()):
            account, symbol = key
            is_named = account == split.account or (everywhere and not split.account)
            # The split may come once for the account and once for all, and must count once.
            if symbol == split.symbol and is_named and position.split_at != split.ts:
                has_lots = position.lot_count() > 0
                position.split(split.numerator, split.denominator, fifo=has_lots)
                position.split_at = split.ts if everywhere else -1

    def _convert(self, amount: Decimal, entry: Entry, target: str) -> Decimal:
        return self._definitions.convert(amount, entry.currency, target, entry.currency, entry.fx)


def _closing_fill(settlement: Settlement, position: Position, fee: Decimal) -> Fill:
    implied = position.currency or settlement_currency(settlement.symbol, position.inverse)
    return Fill(
        *(settlement.ts, settlement.seq, settlement.offset, settlement.received),
        *(settlement.written_day, settlement.id, settlement.account, settlement.symbol),
        currency=settlement.currency or implied,
        fx=settlement.fx,
        qty=-position.qty,
        price=settlement.price,
        fee=fee,
        fee_currency="",
        multiplier=position.multiplier,
        inverse=position.inverse,
    )

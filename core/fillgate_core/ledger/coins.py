"""Gives lots to coins that arrive without being bought, and takes them from those that leave.

The lots are residue: they gain and lose with the mark and can be sold, but are no open trade.
"""

from decimal import Decimal

from fillgate_core.evidence.entries import Entry, PositionKey, cash_account
from fillgate_core.ledger.dust import Dust, residue_of
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.notes import FoldNotes
from fillgate_core.ledger.position import Position
from fillgate_core.ledger.tally import Tally
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.market.quotes import Quotes
from fillgate_core.market.symbols import settlement_currency, spot_base
from fillgate_core.rules.arithmetic import ONE, UNKNOWN, ZERO
from fillgate_core.rules.definitions import Definitions


class Coins:
    def __init__(
        self, definitions: Definitions, tally: Tally, dust: Dust, quotes: Quotes, notes: FoldNotes
    ) -> None:
        self._definitions, self._tally, self._dust = definitions, tally, dust
        self._quotes, self._notes = quotes, notes

    def mark(self, symbol: str, at: int) -> Decimal:
        """A spot pair's mark at a past time. It may be unknown."""
        self._notes.priced[symbol] = max(at, self._notes.priced.get(symbol, at))
        quote = self._quotes.past(at)(symbol)
        return quote[1] if quote else UNKNOWN

    def trade_as(self, ledger: Ledger, entry: Entry, coin: str) -> None:
        """Notes that the entry's pair trades this coin, before the entry moves any of it."""
        wallet = ledger.wallets[entry.cash_account, coin]
        wallet.pair = entry.symbol
        if not wallet.unlotted:
            return
        # This is the coin's first pair, so it has no lots yet and no short. Some of the deposits
        # may have been withdrawn since, or spent on fees or on another coin.
        room, deposits = wallet.cash, []
        for at, qty in reversed(wallet.unlotted):
            if room > 0:
                deposits.append((at, min(qty, room)))
                room -= qty
        wallet.unlotted = ()
        for at, qty in reversed(deposits):
            self._add_lot(ledger, (entry.cash_account, wallet.pair), qty, at)

    def deposit(
        self,
        ledger: Ledger,
        totals: TradeTotals,
        entry: Entry,
        coin: str,
        qty: Decimal,
        is_opening: bool = False,
    ) -> None:
        """The wallet's cash must include it already."""
        if coin == self._definitions.currency:
            return
        wallet = ledger.wallets[entry.cash_account, coin]
        if not wallet.pair:
            wallet.unlotted += ((entry.ts, qty),)
            return
        parts = _lots_of(ledger, entry.cash_account, coin)
        # It first makes up for coins that were spent and still have lots.
        qty = min(wallet.cash - sum(part.qty for _, part in parts), qty)
        for key, part in parts:
            if qty > 0 and part.qty < 0:
                # Coins that were there from the start show that their sale was never a short.
                price = None if is_opening else self._price(key, part, entry.ts)
                covered = min(qty, -part.qty)
                self._reduce(ledger, totals, entry, key, part, -covered, price)
                qty -= covered
        if qty > 0:
            self._add_lot(ledger, (entry.cash_account, wallet.pair), qty, entry.ts)

    def withdraw(
        self,
        ledger: Ledger,
        totals: TradeTotals,
        entry: Entry,
        coin: str,
        qty: Decimal,
        is_lost: bool = False,
    ) -> Decimal:
        """Removes the lots that the wallet's cash no longer covers, and returns how much that was.

        They go at the mark, or for nothing if they were lost.
        """
        parts = _lots_of(ledger, entry.cash_account, coin)
        held = sum((part.qty for _, part in parts), ZERO)
        rest = uncovered = max(ZERO, min(qty, held - ledger.wallets[entry.cash_account, coin].cash))
        for key, part in parts:
            if rest > 0 and part.qty > 0:
                taken = min(rest, part.qty)
                price = ZERO if is_lost else self._price(key, part, entry.ts)
                self._reduce(ledger, totals, entry, key, part, taken, price)
                rest -= taken
        return uncovered - rest  # cash that is owed has no lots to remove

    def _price(self, key: PositionKey, part: Position, at: int) -> Decimal:
        """In the currency of these lots: the mark, or else what `rates` make it."""
        if not (mark := self.mark(key[1], at)).is_nan():
            return mark
        return self._definitions.convert(ONE, spot_base(key[1]), _currency_of(key, part))

    def _add_lot(self, ledger: Ledger, key: PositionKey, qty: Decimal, at: int) -> None:
        residue = residue_of(ledger, key, _quote_currency(key[1]))
        self._dust.close_last_trade(residue)
        residue.left.add(qty, qty * self._price(key, residue.left, at), fifo=True)

    def _reduce(
        self,
        ledger: Ledger,
        totals: TradeTotals,
        entry: Entry,
        key: PositionKey,
        part: Position,
        qty: Decimal,
        price: Decimal | None,
    ) -> None:
        """With no price, it goes at its own cost."""
        cost = part.reduce(qty, fifo=part.lot_count() > 0)
        pnl = ZERO if price is None else qty * price - cost
        has_ended = not part.qty and part is ledger.positions.get(key)
        if has_ended:
            del ledger.positions[key]
        currency = _currency_of(key, part)
        if has_ended and part.trade_pnl:  # part of it was sold, so it was a trade
            self._tally.end_trade(totals, entry, currency, pnl, part.trade_pnl + pnl)
        else:
            self._tally.realize(totals, entry, currency, pnl)


def _lots_of(ledger: Ledger, account: str, coin: str) -> list[tuple[PositionKey, Position]]:
    """The account's holdings of the coin in every spot pair, with residue first."""
    return [
        (key, part)
        for key, part in (*ledger.residue_parts(), *ledger.positions.items())
        if cash_account(key[0]) == account
        and coin_of(key[1], part.multiplier, part.inverse) == coin
    ]


def coin_of(symbol: str, multiplier: Decimal | None, inverse: bool | None) -> str:
    """The currency that a fill of this contract delivers; empty unless it is a spot pair."""
    if "/" not in symbol or inverse or multiplier not in (None, ONE):
        return ""
    return spot_base(symbol)


def _currency_of(key: PositionKey, part: Position) -> str:
    """An opening position names none until its first fill."""
    return part.currency or _quote_currency(key[1])


def _quote_currency(symbol: str) -> str:
    return settlement_currency(symbol, False)

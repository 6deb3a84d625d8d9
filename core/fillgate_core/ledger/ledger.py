"""An agent's books after its evidence up to some entry has been folded."""

from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct, field
from msgspec.structs import replace

from fillgate_core.evidence.entries import BEFORE_ALL, Fill, Order, PositionKey, Statement
from fillgate_core.ledger.position import Position
from fillgate_core.ledger.residue import Residue
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.ledger.wallet import Account, Wallet, WalletKey
from fillgate_core.market.quotes import QuoteSource
from fillgate_core.rules.arithmetic import UNKNOWN, ZERO


class Mismatch(Struct, frozen=True, array_like=True):
    """A statement or a fill that contradicts the position that the fills before it came to."""

    entry: Statement | Fill
    cause: str
    difference: Decimal = ZERO
    """For a statement: its quantity, less that of the fills."""
    opened_by: Statement | Fill | None = None
    """For a fill: the record that it contradicts, which may be the wrong one."""
    is_overtaken: bool = False
    """For a statement: a later one agrees with the fills, so there is no position to correct."""


class Ledger(Struct, array_like=True, tag="ledger"):
    folded: int = 0
    """How many entries these books reflect."""
    last: Order = BEFORE_ALL
    positions: dict[PositionKey, Position] = {}
    """The open positions."""
    residues: dict[PositionKey, Residue] = {}
    mismatches: dict[int, Mismatch] = {}
    """By offset."""
    splits: dict[str, int] = {}
    """When each symbol was last split. An earlier mark is a price of other shares."""
    totals: TradeTotals = field(default_factory=TradeTotals)
    accounts: dict[str, Account] = {}
    wallets: dict[WalletKey, Wallet] = {}
    """These two are kept only for an agent that has a transfer or a balance."""
    has_had_expiry: bool = False
    """If not, no position need be looked at for one."""

    def copy(self) -> "Ledger":
        return Ledger(
            self.folded,
            self.last,
            {key: position.copy() for key, position in self.positions.items()},
            {key: residue.copy() for key, residue in self.residues.items()},
            self.mismatches.copy(),
            self.splits.copy(),
            self.totals.copy(),
            self.accounts.copy(),
            {key: replace(wallet) for key, wallet in self.wallets.items()},
            self.has_had_expiry,
        )

    def price(self, symbol: str, quotes: QuoteSource) -> Decimal:
        """Unknown if there is no quote since the symbol was last split."""
        quote = quotes(symbol)
        return quote[1] if quote and quote[0] >= self.splits.get(symbol, 0) else UNKNOWN

    def residue_parts(self) -> Iterator[tuple[PositionKey, Position]]:
        for key, residue in self.residues.items():
            for part in residue.parts():
                yield key, part

    def weight(self) -> int:
        """Roughly how many entries would take the same room."""
        held = (*self.positions.items(), *self.residue_parts())
        wallets = sum(2 + len(wallet.unlotted) for wallet in self.wallets.values())
        return 1 + wallets + sum(2 + position.lot_count() for _, position in held)

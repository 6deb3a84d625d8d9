"""What each kind of entry does to an account's cash. It is the same under every policy."""

from decimal import Decimal

from msgspec.structs import replace

from fillgate_core.evidence.entries import (
    Entry,
    Fill,
    Settlement,
    Statement,
    Transfer,
    cash_account,
)
from fillgate_core.evidence.funding import Funding
from fillgate_core.ledger.coins import Coins, coin_of
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.notes import Flow, FoldNotes, Holding
from fillgate_core.ledger.position import Lot, Position, value_of
from fillgate_core.ledger.totals import TradeTotals
from fillgate_core.ledger.wallet import Account, DroppedTrade, Wallet
from fillgate_core.market.symbols import is_derivative, settlement_currency
from fillgate_core.rules.arithmetic import ZERO
from fillgate_core.rules.definitions import Definitions


class Cashbook:
    def __init__(
        self, definitions: Definitions, funding: Funding, coins: Coins, notes: FoldNotes
    ) -> None:
        self._home, self._funding = definitions.currency, funding
        self._coins, self._notes = coins, notes

    def wallet(self, ledger: Ledger, entry: Entry, currency: str) -> Wallet:
        """The wallet of the entry's account. An empty currency is the policy's or the account's."""
        name, wallets = entry.account and entry.cash_account, ledger.wallets
        account = ledger.accounts.get(name) or ledger.accounts.setdefault(name, Account(entry.ts))
        currency = currency or self._home or account.currency
        if currency and not account.currency:
            ledger.accounts[name] = replace(account, currency=currency)
            if (name, "") in wallets:
                wallets[name, currency] = wallets.pop((name, ""))
        return wallets.get((name, currency)) or wallets.setdefault((name, currency), Wallet())

    def move(self, ledger: Ledger, entry: Entry, currency: str, amount: Decimal) -> None:
        self.wallet(ledger, entry, currency).cash += amount

    def fill(
        self, ledger: Ledger, fill: Fill, held: Position | None, pays_in_base: bool = False
    ) -> None:
        currency = fill.currency or (held.currency if held else "")
        paying = self.wallet(ledger, fill, currency)
        _trade(paying, -value_of(fill.qty, fill.price, fill.multiplier, fill.inverse))
        if coin := coin_of(fill.symbol, fill.multiplier, fill.inverse):
            wallet = self.wallet(ledger, fill, coin)
            self._coins.trade_as(ledger, fill, coin)
            _trade(wallet, fill.qty)
        # Unless it is a spot pair, a fee in the asset comes out of the position and not of cash.
        if fill.fee and (coin or not pays_in_base):
            if fill.fee_currency:
                paying = self.wallet(ledger, fill, fill.fee_currency)
            paying.cash -= fill.fee

    def transfer(self, ledger: Ledger, totals: TradeTotals, transfer: Transfer) -> None:
        currency, amount = transfer.currency, transfer.amount
        self.move(ledger, transfer, currency, amount)
        self._notes.add_flow(Flow(ledger.folded, transfer.ts, currency, amount, amount < 0))
        if amount > 0:
            self._coins.deposit(ledger, totals, transfer, currency, amount)
        else:
            self._coins.withdraw(ledger, totals, transfer, currency, -amount)

    def give_lots(self, ledger: Ledger, entry: Statement | Settlement) -> None:
        """Deposited coins count in a statement or a settlement of their pair."""
        terms = (entry.multiplier, entry.inverse) if type(entry) is Statement else (None, None)
        # A contract may be named like a pair, and then only its terms tell them apart.
        if terms == (None, None) and (held := ledger.positions.get((entry.account, entry.symbol))):
            terms = (held.multiplier, held.inverse)
        if coin := coin_of(entry.symbol, *terms):
            self.wallet(ledger, entry, entry.currency or settlement_currency(entry.symbol, False))
            self.wallet(ledger, entry, coin)
            self._coins.trade_as(ledger, entry, coin)

    def open_position(
        self, ledger: Ledger, statement: Statement, position: Position, known: Lot = (ZERO, ZERO)
    ) -> None:
        """A position that is older than the evidence is capital brought in, and no gain.

        `known` is the part of it that the books had already.
        """
        symbol, terms = statement.symbol, (position.multiplier, position.inverse)
        currency = self.currency_of(ledger, statement.cash_account, symbol, position)
        amount, holding = ZERO, None
        if coin := coin_of(symbol, *terms):
            currency = coin
            if ledger.accounts[statement.cash_account].opened is None:  # or a balance has them
                lacking = statement.qty - self.wallet(ledger, statement, coin).cash
                amount = min(ZERO, lacking) if statement.qty.is_signed() else max(ZERO, lacking)
        else:
            qty, cost = position.qty - known[0], position.cost - known[1]
            holding = Holding(symbol, qty, *terms)
            openings = self._funding.openings(statement.cash_account).values()
            if prices := [o.valued_at[symbol] for o in openings if symbol in o.valued_at]:
                amount = -value_of(qty, prices[0], *terms)
            elif is_derivative(symbol) and not cost.is_nan():
                amount = -cost
        self.move(ledger, statement, currency, amount)
        self._notes.add_flow(
            Flow(ledger.folded, statement.ts, currency, amount, True, False, holding)
        )

    def correct_position(
        self, ledger: Ledger, statement: Statement, position: Position, added_cost: Decimal
    ) -> None:
        """A waived statement adds or removes holdings as if they were traded at their cost."""
        if not coin_of(statement.symbol, position.multiplier, position.inverse):
            currency = self.currency_of(ledger, statement.cash_account, statement.symbol, position)
            self.move(ledger, statement, currency, -added_cost)

    def await_balance(self, ledger: Ledger, statement: Statement, dropped: Position) -> bool:
        """Leaves a dropped trade for the next balance to price. False if there will be none."""
        account = ledger.accounts.get(statement.cash_account)
        if account is None or account.opened is None:
            return False
        if coin_of(statement.symbol, dropped.multiplier, dropped.inverse):
            return False
        currency = self.currency_of(ledger, statement.cash_account, statement.symbol, dropped)
        wallet = self.wallet(ledger, statement, currency)
        wallet.dropped += (DroppedTrade(statement.symbol, dropped.trade_pnl),)
        return True

    def currency_of(self, ledger: Ledger, account: str, symbol: str, position: Position) -> str:
        return currency_of(ledger, account, symbol, position, self._home)


def currency_of(ledger: Ledger, account: str, symbol: str, position: Position, home: str) -> str:
    """The wallet that pays for a position."""
    account = cash_account(account)
    named = position.currency or settlement_currency(symbol, position.inverse) or home
    return named or (ledger.accounts[account].currency if account in ledger.accounts else "")


def _trade(wallet: Wallet, amount: Decimal) -> None:
    wallet.cash += amount
    wallet.turnover += (size := abs(amount))
    wallet.span_turnover += size

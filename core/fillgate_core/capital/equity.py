"""What an agent's accounts are worth, in one currency."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from fillgate_core.ledger.cashbook import currency_of
from fillgate_core.ledger.coins import coin_of
from fillgate_core.ledger.history import History
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.notes import Flow
from fillgate_core.ledger.position import value_of
from fillgate_core.ledger.wallet import Account
from fillgate_core.market.quotes import QuoteSource
from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import UNKNOWN, ZERO, divide
from fillgate_core.rules.currencies import COUNTED_IN_CENTS
from fillgate_core.rules.definitions import Definitions


class Basis(Struct, frozen=True):
    """What all of the evidence says about equity at every time. Later evidence can change it."""

    currency: str = ""
    accounts: dict[str, Account] = {}
    """Those that have a transfer or a balance."""

    @classmethod
    def of(cls, history: History, head: Ledger) -> "Basis":
        """`head` stands in for the books after all the evidence."""
        funded = history.funding.accounts
        accounts = {name: account for name, account in head.accounts.items() if name in funded}
        return cls(history.definitions.currency or _only_currency(head), accounts)

    def opening_flows(self, start: int, end: int) -> list[Flow]:
        """What each account that began after `start`, and by `end`, held at first."""
        return [
            Flow(0, account.began, currency, amount, comes_last=False, is_transfer=False)
            for account in self.accounts.values()
            if start < account.began <= end
            for currency, amount in account.held_at_start.items()
        ]


class Worth(NamedTuple):
    amount: Decimal
    """Residue, and coins that are held with no price, count as zero in it."""
    is_whole: bool = True
    """False if there were any."""

    @property
    def exactly(self) -> Decimal:
        return self.amount if self.is_whole else UNKNOWN


class Appraiser(NamedTuple):
    """Values holdings at the prices of one time."""

    basis: Basis
    definitions: Definitions
    quotes: QuoteSource

    def equity(self, ledger: Ledger) -> Worth:
        if ledger.accounts.keys() - self.basis.accounts.keys():
            return Worth(UNKNOWN)
        amounts: dict[str, Decimal] = defaultdict(Decimal)
        for (_, currency), wallet in ledger.wallets.items():
            amounts[currency] += wallet.cash
        for name, account in ledger.accounts.items():
            if account.opened is None:  # cash before the opening balances is worked backwards
                for currency, amount in self.basis.accounts[name].held_at_start.items():
                    amounts[currency] += amount
        traded, is_whole = set(), True
        for key, part in (*ledger.positions.items(), *ledger.residue_parts()):
            account_name, symbol = key
            is_open = part is ledger.positions.get(key)
            if coin := coin_of(symbol, part.multiplier, part.inverse):
                traded |= {coin} if is_open else set()
                continue
            price = ledger.price(symbol, self.quotes)
            if price.is_nan() and not is_open:
                is_whole = False
                continue
            currency = currency_of(ledger, account_name, symbol, part, self.definitions.currency)
            amounts[currency] += value_of(part.qty, price, part.multiplier, part.inverse)
        worth = self.total(amounts, traded)
        return Worth(worth.amount, worth.is_whole and is_whole)

    def flows(self, flows: Iterable[Flow]) -> Worth:
        amounts: dict[str, Decimal] = defaultdict(Decimal)
        withdrawn: dict[str, Decimal] = defaultdict(Decimal)
        for flow in flows:
            value = flow.amount
            if (held := flow.holding) is not None:
                quote = self.quotes(held.symbol)
                price = quote[1] if quote else UNKNOWN
                value += value_of(held.qty, price, held.multiplier, held.inverse)
            if flow.is_transfer and value < 0:  # with no price it is zero, as it was while held
                withdrawn[flow.currency] -= value
            else:
                amounts[flow.currency] += value
        came, went = self.total(amounts), self.total(withdrawn)
        return Worth(came.amount - went.amount, came.is_whole and went.is_whole)

    def total(self, amounts: Mapping[str, Decimal], traded: Iterable[str] = ()) -> Worth:
        """A debt with no price makes it unknown, and so does a coin that is in an open trade."""
        total, is_whole = ZERO, True
        for currency, amount in amounts.items():
            value = self.convert(amount, currency)
            if value.is_nan() and not amount.is_nan() and amount > 0 and currency not in traded:
                is_whole = False
            else:
                total += value
        return Worth(total, is_whole)

    def convert(self, amount: Decimal, currency: str) -> Decimal:
        home = self.basis.currency
        if not amount or currency in (home, ""):
            return amount
        if not home:
            return UNKNOWN
        if quote := self.quotes(f"{currency}/{home}"):
            return amount * quote[1]
        by_rates = self.definitions.convert(amount, currency, home)
        if by_rates.is_nan() and (quote := self.quotes(f"{home}/{currency}")) and quote[1] > 0:
            return divide(amount, quote[1])
        return by_rates


def _only_currency(ledger: Ledger) -> str:
    """That of the PnL, or else of the cash, if there is no doubt which it is."""
    held = {currency for _, currency in ledger.wallets}
    if len(held) == 1:  # every trade is paid for from some wallet
        return held.pop()
    traded = {
        position.currency or settlement_currency(symbol, position.inverse)
        for (_, symbol), position in ledger.positions.items()
    }
    for candidates in (traded | {*ledger.totals.by_currency}, held, held & COUNTED_IN_CENTS):
        if len(named := candidates - {""}) == 1:
            return named.pop()
    return ""

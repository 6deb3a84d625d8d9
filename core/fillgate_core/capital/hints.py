"""What would account for a difference between the books and a venue's balance."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Context, Decimal
from typing import NamedTuple

from fillgate_core.evidence.entries import Balance, Entry, Fill, Settlement, Statement
from fillgate_core.ledger.balances import holdings, value_listed
from fillgate_core.ledger.coins import coin_of
from fillgate_core.ledger.history import History
from fillgate_core.ledger.position import Position, value_of
from fillgate_core.ledger.scorecard import format_value
from fillgate_core.ledger.wallet import Imbalance, Wallet
from fillgate_core.market.symbols import is_future, spot_base
from fillgate_core.rules.arithmetic import ZERO, divide, exact
from fillgate_schemas.times import format_time

_MULTIPLIER_DIGITS = Context(prec=3)
"""Real multipliers are round numbers. With more digits, one would fit any difference."""
_CLOSE_FIT = Decimal("0.002")


class Unexplained(NamedTuple):
    imbalance: Imbalance
    hints: list[str]
    """Each would account for it. The likeliest is first."""


class _Effect(NamedTuple):
    entry: Entry
    amount: Decimal
    """What it added to the balance that the books expect, fee included."""
    fee: Decimal


@exact
def unexplained_in(history: History, wallets: Iterable[Wallet]) -> list[Unexplained]:
    imbalances = [wallet.imbalance for wallet in wallets if wallet.imbalance]
    return [
        Unexplained(each, [] if each.amount.is_nan() else _Span(history, each).hints(imbalances))
        for each in imbalances
    ]


class _Span:
    """The entries between the last statement that agreed and the first that did not."""

    def __init__(self, history: History, imbalance: Imbalance) -> None:
        self._imbalance, self._statement = imbalance, imbalance.statement
        self._home = history.definitions.currency
        self._before, self._ledger = history.at(imbalance.after), history.copy_at(imbalance.after)
        self._effects: list[_Effect] = []
        expected = self._expected()
        for entry in history.steps(self._ledger, self._statement.ts):
            if entry.offset == self._statement.offset:
                break
            before, expected = expected, self._expected()
            if entry.cash_account == self._statement.cash_account and not isinstance(
                entry, Balance
            ):
                self._effects.append(_Effect(entry, expected - before, self._fee(entry)))

    def hints(self, others: list[Imbalance]) -> list[str]:
        amount, currency = self._imbalance.amount, self._statement.currency
        what = "withdrawal or charge" if amount < 0 else "deposit or credit"
        return [
            *self._positions(),
            *self._fees(),
            *self._multipliers(),
            *self._spot_trades(others),
            *self._one_record(),
            f"a {what} of {_shown(abs(amount))} {currency} that was not reported",
        ]

    def _positions(self) -> Iterator[str]:
        statement, ledger = self._statement, self._ledger
        held = {key[1]: part for key, part in holdings(ledger, statement, self._home)}
        for symbol in statement.valued_at:
            if (
                symbol not in held
                and (statement.cash_account, spot_base(symbol)) not in ledger.wallets
            ):
                yield f"a missing fill: the venue holds {symbol}, and the books don't"
        for symbol, position in held.items():
            if is_future(symbol) and symbol not in statement.valued_at:
                pnl = _shown(self._imbalance.amount - position.cost)
                yield (
                    f"a missing close or liquidation with a PnL of {pnl} {statement.currency}: "
                    f"the books hold {_shown(position.qty)} {symbol}, and the venue lists none"
                )
        for entry, _, _ in self._effects:
            if isinstance(entry, Statement) and (mismatch := ledger.mismatches.get(entry.offset)):
                yield f"a missing fill: {mismatch.cause}"

    def _fees(self) -> Iterator[str]:
        fees = sum((effect.fee for effect in self._effects), ZERO)
        if self._fits(2 * fees):
            yield f"the wrong sign on every fee, {_shown(fees)} in all; a fee paid is positive"
        if self._fits(fees):
            yield f"fees of {_shown(fees)} that the venue took elsewhere, or that were given twice"

    def _one_record(self) -> Iterator[str]:
        """The first record that fits each kind of slip."""
        found: dict[str, Entry] = {}
        has_other_fees = sum(1 for effect in self._effects if effect.fee) > 1
        for entry, amount, fee in self._effects:
            slips = {
                "a duplicate or cancelled record: {}": -amount,
                "a missing record just like {}": amount,
                "the wrong sign or side on {}": -2 * (amount + fee),
                "the wrong sign on the fee of {}": 2 * fee if has_other_fees else ZERO,
            }
            found = {slip: entry for slip, size in slips.items() if self._fits(size)} | found
        return (slip.format(_label(entry)) for slip, entry in found.items())

    def _multipliers(self) -> Iterator[str]:
        gross: dict[str, Decimal] = defaultdict(Decimal)
        terms: dict[str, tuple[Decimal, bool]] = {}
        for (_, symbol), position in holdings(self._before, self._statement, self._home):
            gross[symbol] += self._revaluation(symbol, position)
            terms[symbol] = position.multiplier, position.inverse
        for entry, amount, fee in self._effects:
            if isinstance(entry, Fill | Settlement):
                gross[entry.symbol] += amount + fee
            if isinstance(entry, Fill):
                terms[entry.symbol] = entry.multiplier, entry.inverse
        for symbol, (ours, inverse) in terms.items():
            if coin_of(symbol, ours, inverse) or not abs(gross[symbol]) > 0:
                continue
            scale = 1 + divide(self._imbalance.amount, gross[symbol])
            theirs = _MULTIPLIER_DIGITS.multiply(ours, scale)
            is_far = theirs >= 2 * ours or 0 < 2 * theirs <= ours
            if is_far and self._fits((divide(theirs, ours) - 1) * gross[symbol]):
                yield f"a multiplier of {_shown(theirs)} for {symbol}, in place of {_shown(ours)}"

    def _spot_trades(self, others: list[Imbalance]) -> Iterator[str]:
        ours = self._imbalance
        for other in others:
            same_time = other.after < self._statement.ts and ours.after < other.statement.ts
            same_account = other.statement.cash_account == self._statement.cash_account
            if same_time and same_account and other.amount * ours.amount < 0:
                paid, got = (
                    f"{_shown(abs(each.amount))} {each.statement.currency}"
                    for each in sorted((ours, other), key=lambda each: each.amount)
                )
                yield f"a missing trade or conversion that paid {paid} for {got}"

    def _expected(self) -> Decimal:
        wallet = self._ledger.wallets.get((self._statement.cash_account, self._statement.currency))
        cash = wallet.cash if wallet else ZERO
        return cash + value_listed(self._ledger, self._statement, self._home)

    def _fee(self, entry: Entry) -> Decimal:
        """What it paid in this currency."""
        if not isinstance(entry, Fill | Settlement):
            return ZERO
        currency = (entry.fee_currency if isinstance(entry, Fill) else "") or entry.currency
        return entry.fee if currency in ("", self._statement.currency) else ZERO

    def _revaluation(self, symbol: str, held: Position) -> Decimal:
        """How far a position that was held before the span moved between the two statements."""
        wallet = self._before.wallets.get((self._statement.cash_account, self._statement.currency))
        then, now = (
            value_of(held.qty, each.valued_at[symbol], held.multiplier, held.inverse)
            if each and symbol in each.valued_at
            else ZERO
            for each in (wallet and wallet.statement, self._statement)
        )
        return now - then

    def _fits(self, amount: Decimal) -> bool:
        """A busy account's tolerance is wide, and some record would always fit within it."""
        wanted = self._imbalance.amount
        return abs(amount - wanted) <= min(self._imbalance.tolerance, abs(wanted) * _CLOSE_FIT)


def _label(entry: Entry) -> str:
    kind = type(entry).__name__.lower()
    words = ("the", entry.symbol, kind, entry.id, "at", format_time(entry.ts))
    return " ".join(word for word in words if word)


def _shown(amount: Decimal) -> str:
    return "unknown" if amount.is_nan() else format_value(round(amount, 8))

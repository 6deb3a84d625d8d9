"""What the accounts are worth, and how they have grown. See docs/capital.md."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from typing import NamedTuple

from tests.faults.simulator.model.books import Books
from tests.faults.simulator.model.cash import HOME, is_spot_pair, wallet_of
from tests.faults.simulator.model.currency import base_asset, plus, rate, times
from tests.faults.simulator.model.days import period_ends
from tests.faults.simulator.model.position import unit_value
from tests.faults.simulator.model.prices import Prices
from tests.faults.simulator.model.values import NANOSECOND


class Point(NamedTuple):
    """The start of the returns, or the end of one. A figure is None if it is unknown."""

    book: object
    view: object
    equity: Fraction | None
    growth: Fraction | None = 1
    index: Fraction | None = 1


@dataclass(frozen=True, eq=False)
class Valuer:
    books: Books
    """All of them, since a later opening balance gives the cash at every earlier time."""
    prices: Prices
    for_size: bool = False

    @property
    def funded(self):
        cash = self.books.ledger.cash
        return {*cash.opened_at, *(body.get("account") for body, _ in cash.transfers)}

    def past(self, ts):
        return self.prices.for_past(ts, self.books.policy)

    def worth(self, amounts, view, traded=()):
        """Takes pairs of a currency and an amount."""
        sums, total = Counter(), 0
        for currency, amount in amounts:
            if amount is None:
                return None
            sums[currency] += amount
        for currency, amount in sums.items():
            value = times(amount, self._rate(currency, view))
            if not (value is None and self.for_size and amount > 0 and currency not in traded):
                total = plus(total, value)
        return total

    def _rate(self, theirs, view):
        if theirs == HOME:
            return 1
        direct, inverse = view.price(f"{theirs}/{HOME}"), view.price(f"{HOME}/{theirs}")
        return direct or rate(theirs, HOME, self.books.policy) or (inverse and 1 / inverse)

    def equity(self, book, view):
        if book.cash.began.keys() - self.funded:
            return None
        cash = (*book.cash.moved.items(), *self.books.ledger.cash.opening.items())
        amounts = [(currency, x) for (account, currency), x in cash if account in book.cash.began]
        traded = []
        for (_, symbol), position in book.positions.items():
            if is_spot_pair(position.contract):
                traded.append(base_asset(position.contract))
            else:
                price = view.price(symbol, book)
                value = price and position.qty * unit_value(position.contract, price)
                amounts.append((wallet_of(position.contract)[1], value))
        return self.worth(amounts, view, traded)

    def _moved(self, amounts, ts):
        """A withdrawal is valued as it was while it was held."""
        came = self.worth(
            [(currency, x) for currency, x, left in amounts if not left], self.past(ts)
        )
        went = self.worth([(currency, -x) for currency, x, left in amounts if left], self.past(ts))
        return plus(came, times(went, -1))

    def net_transfers(self, since, until):
        return plus(
            *(
                self._moved([(body["currency"], amount, amount < 0)], body["ts"])
                for body, amount in self.books.ledger.cash.transfers
                if (since or 0) < body["ts"] <= until
            )
        )

    def _flows(self):
        """What came and went, by its time and by whether it follows that moment's trading."""
        cash, flows = self.books.ledger.cash, defaultdict(list)
        for (account, currency), amount in cash.opening.items():
            if amount:
                flows[cash.began[account], False].append((currency, amount, False))
        for body, amount in cash.transfers:
            is_late = amount < 0 or body["type"] == "balance"
            flows[body["ts"], is_late].append((body["currency"], amount, amount < 0))
        return sorted(flows.items())

    def points(self, since, until, view):
        """The start, and then each return's end. The last is at `until`, with these prices."""
        books, began = self.books, self.books.ledger.cash.began
        start = max(min(began[account] for account in self.funded) - NANOSECOND, since or 0)
        if until < start:
            return [Point(books.at(until), view, self.equity(books.at(until), view))]
        book = books.at(start)
        points = [Point(book, self.past(start), self.equity(book, self.past(start)))]
        flows = [flow for flow in self._flows() if flow[0][0] > start]
        ends = [(end, self.past(end)) for end in period_ends(start, until, books.policy)]
        for end, prices in ends + [(until, view)] * (until > start):
            growth, last = 1, points[-1].equity
            while flows and flows[0][0][0] <= end:
                (ts, is_late), amounts = flows.pop(0)
                moved = self._moved(amounts, ts)
                before = self.equity(books.at(ts if is_late else ts - 1), self.past(ts))
                before = plus(before, times(moved, -1)) if is_late else before
                growth, last = _grown(growth, last, before), plus(before, moved)
            equity = self.equity(books.at(end), prices)
            growth = _grown(growth, last, equity)
            index = _product(points[-1].index, growth)
            points.append(Point(books.at(end), prices, equity, growth, index))
        return points


def _grown(growth, start, end):
    """A span that starts with no equity has no return."""
    if start is not None and start <= 0:
        return growth
    return _product(growth, end, start and 1 / Fraction(start))


def _product(*factors):
    return None if None in factors else prod(factors)

"""Reads the books that a list of records comes to."""

from tests.core.capital.accounts import balance
from tests.core.journals import journal_of, other
from tests.support.engine import when

ETH, PERP = {"symbol": "ETH/USD"}, {"symbol": "BTC/USD:USD"}


def opening(**amounts):
    """Balances of one moment, by currency."""
    return [balance(amount, currency, ts=when(0)) for currency, amount in amounts.items()]


def position(qty, **fields):
    return other("position", qty=qty, **fields)


def waiving(events, *kinds, **rules):
    """A journal in which the last record of each of these types has been waived."""
    journal = journal_of(events, **rules)
    history = journal.history("a")
    history.head()
    entries = {entry.offset: entry for entry in history.evidence.entries()}
    last = {event.get("type"): index for index, event in enumerate(events)}
    for kind in kinds:
        assert history.waive(entries[last[kind]])
    return journal


def books(events, *waived, **rules):
    return waiving(events, *waived, **rules).history("a").head()


def cash(events, *waived, **rules):
    """The unnamed account's, by currency."""
    wallets = books(events, *waived, **rules).wallets
    return {currency: w.cash for (name, currency), w in wallets.items() if w.cash and not name}

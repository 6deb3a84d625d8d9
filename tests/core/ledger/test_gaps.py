"""What the evidence is said to lack, when a figure is unknown."""

import pytest

from fillgate_core.ledger.gaps import gaps_in_realized, gaps_in_unrealized
from fillgate_core.market.quotes import Quotes
from tests.core.capital.accounts import marked, won
from tests.core.journals import IN_USD, buy, journal_of, sell
from tests.core.ledger.books import position

NO_RATE = "the policy's rates have none for GBP"
MIXED = "amounts are in EUR and GBP, and the policy names no currency"


@pytest.mark.parametrize(
    ("events", "rules", "gaps"),
    [
        ([won(1, currency="GBP")], {}, []),
        ([won(1, currency="GBP"), won(0, currency="EUR")], {}, []),
        ([won(1, currency="GBP"), won(1, currency="EUR")], {}, [MIXED]),
        ([won(1, currency="GBP"), won(1, currency="EUR")], IN_USD, [NO_RATE]),
        (
            [position(1), sell(1, 5)],
            {},
            ["a closed trade lacks its cost, or a rate for its fee or its currency"],
        ),
    ],
)
def test_it_says_why_realized_pnl_is_unknown(events, rules, gaps):
    history = journal_of(events, **rules).history("a")
    assert gaps_in_realized(history.head(), history.definitions) == gaps


@pytest.mark.parametrize(
    ("events", "rules", "gaps"),
    [
        ([buy(1, 5), marked(5)], {}, []),
        ([buy(1, 5), buy(1, 5, account="u")], {}, ["X has no fresh mark"]),
        ([position(1), marked(5)], {}, ["the cost of X is not known"]),
        ([buy(1, 5, currency="GBP"), marked(5)], IN_USD, [NO_RATE]),
        ([position(1, price=5, symbol="ETH/GBP"), marked(5, "ETH/GBP")], IN_USD, [NO_RATE]),
        (
            [buy(1, 5, currency="GBP"), buy(1, 5, currency="EUR", account="u"), marked(5)],
            {},
            [MIXED],
        ),
    ],
)
def test_it_says_why_unrealized_pnl_is_unknown(events, rules, gaps):
    journal = journal_of(events, **rules)
    history = journal.history("a")
    quotes = Quotes.of(journal.market, journal.policy.for_agent("a")).current(journal.end)
    assert gaps_in_unrealized(history.head(), history.definitions, quotes) == gaps

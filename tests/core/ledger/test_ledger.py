"""The books as a value, which is copied for checkpoints and stored as a page."""

import msgspec

from fillgate_core.ledger.ledger import Ledger
from tests.core.capital.accounts import balance, transfer
from tests.core.journals import buy, other
from tests.core.ledger.books import ETH, books, position
from tests.support.engine import when

EVENTS = [balance(100), transfer(1, "SOL"), buy(2, 10, expires=when(99)), other("split", ratio=2)]
EVENTS += [position(3), buy(1, 10, **ETH), other("mark", price=10, **ETH), transfer(1, "ETH")]
EVENTS += [other("settlement", price=1, symbol="Y", fee=1), balance(5)]
EVENTS += [other("mark", price=9, symbol="SOL/USD", ts=when(0)), buy(1, 10, symbol="SOL/USD")]


def test_a_copy_has_all_that_the_books_had():
    ledger = books(EVENTS)
    assert ledger.copy() == ledger


def test_the_books_read_back_from_a_page():
    for count in range(len(EVENTS) + 1):
        ledger = books(EVENTS[:count])
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(ledger), type=Ledger) == ledger


def test_wallets_and_the_deposits_that_they_remember_add_to_the_weight():
    empty, one, two = (books([transfer(1, "ETH")] * count).weight() for count in range(3))
    assert 0 < empty < one < two

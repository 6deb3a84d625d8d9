"""What a wallet remembers of the venue's balances, and how it says that they differ."""

import msgspec
import pytest

from fillgate_core.ledger.wallet import Account, Wallet
from tests.core.capital.accounts import balance, imbalances
from tests.core.journals import at, buy
from tests.core.ledger.books import books, position
from tests.support.engine import when


@pytest.mark.parametrize("new", [Account(began=0), Wallet()])
def test_one_that_nothing_has_happened_to_reads_back_from_a_snapshot(new):
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(new), type=type(new)) == new


@pytest.mark.parametrize(
    ("stated", "account", "words"),
    [("100.5", "u", "in account u is 0.5 more"), ("99.5", None, "is 0.5 less")],
)
def test_the_cause_gives_the_account_and_the_side(stated, account, words):
    [imbalance] = imbalances([balance(100, account=account), balance(stated, account=account)])
    assert imbalance.cause == (
        f"the venue's USD balance {words} than the books, which arose between {when(0)} and "
        f"{when(1)}"
    )


def test_a_balance_cannot_be_checked_against_unknown_cash():
    events = [balance(100), buy(1, 5), position(2), balance(95)]  # the second has no known cost
    assert books(events, "position").wallets["", "USD"].imbalance.cause == (
        f"the venue's USD balance can't be checked, since an amount between {when(0)} and "
        f"{when(3)} is unknown"
    )


def test_a_wallet_remembers_the_last_balance_from_another_source():
    events = [balance(100, source=source) for source in ("old", "old", "new", "new")]
    assert books(events[:2]).wallets["", "USD"].other_source_at < 0
    assert books(events).wallets["", "USD"].other_source_at == at(1)

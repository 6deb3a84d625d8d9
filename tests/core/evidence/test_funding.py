"""Which balances open an account, and when learning of one changes all of its past."""

import pytest

from fillgate_core.evidence.entries import to_entry
from fillgate_core.evidence.funding import Funding
from fillgate_schemas.evidence import parse_evidence
from tests.support.engine import balance, transfer


def noted(*records):
    funding = Funding()
    entries = [to_entry(parse_evidence(record), n, 0) for n, record in enumerate(records)]
    return funding, [funding.note(entry) for entry in entries]


def opening_amounts(funding, account=""):
    return {currency: entry.amount for currency, entry in funding.openings(account).items()}


def test_only_an_accounts_first_transfer_changes_its_past():
    records = [transfer(1), transfer(2), transfer(3, account="b"), transfer(4, account="long")]
    funding, changed = noted(*records)
    assert changed == [True, False, True, False]
    assert opening_amounts(funding) == {}


@pytest.mark.parametrize(
    ("second", "changes", "openings"),
    [
        pytest.param(balance(2, at=1), False, {"USD": 1}, id="later"),
        pytest.param(balance(2, at=1, currency="EUR"), False, {"USD": 1}, id="later, in euros"),
        pytest.param(balance(2, at=-1, currency="EUR"), True, {"EUR": 2}, id="earlier"),
        pytest.param(balance(2, at=0, currency="EUR"), True, {"USD": 1, "EUR": 2}, id="beside it"),
        pytest.param(balance(2, at=0, seq=6), False, {"USD": 1}, id="a higher seq"),
        pytest.param(balance(2, at=0, seq=4), True, {"USD": 2}, id="a lower seq"),
    ],
)
def test_the_earliest_balances_open_the_account(second, changes, openings):
    funding, changed = noted(balance(1, at=0, seq=5), second)
    assert (changed, opening_amounts(funding)) == ([True, changes], openings)


def test_an_account_with_no_record_has_no_opening():
    assert opening_amounts(noted(balance(1))[0], "b") == {}

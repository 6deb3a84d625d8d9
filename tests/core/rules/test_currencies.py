"""How far a venue's balance may be from the books, by currency."""

import pytest

from fillgate_core.rules.currencies import NATIONAL
from tests.core.capital.accounts import balance, imbalances


def is_balanced(surplus, held, **rules):
    return not imbalances([balance(0, held), balance(surplus, held)], **rules)


@pytest.mark.parametrize(
    ("currency", "most", "too_much"),
    [
        ("USD", "0.01", "0.0101"),
        ("CNH", "0.01", "0.0101"),
        ("USDT", "0.01", "0.0101"),
        ("BTC", "0.000001", "0.00000101"),
        ("XAU", "0.000001", "0.00000101"),
    ],
)
def test_money_may_be_out_by_a_cent_and_anything_else_by_a_millionth(currency, most, too_much):
    assert is_balanced(most, currency)
    assert not is_balanced(too_much, currency)


@pytest.mark.parametrize("currency", ["USD", "BTC"])
def test_a_money_tolerance_that_the_policy_sets_replaces_the_currencys_own(currency):
    assert is_balanced(2, currency, money_tolerance=2)
    assert not is_balanced("2.01", currency, money_tolerance=2)


def test_a_stablecoin_is_no_national_currency():
    assert NATIONAL & {"EUR", "EURC", "USD", "USDT"} == {"EUR", "USD"}

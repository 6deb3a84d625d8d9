"""Converting between currencies, in the order that docs/metrics.md gives."""

from decimal import Decimal

import pytest

from fillgate_core.rules.arithmetic import exact
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.policy import AgentPolicy
from tests.core.journals import IN_USD, UNKNOWN, buy, check, other, realized, sell


def test_two_currencies_add_only_at_a_rate():
    def events(**fx):
        euros = other("close", pnl=-10, currency="eur", **fx)
        return [other("close", pnl=50, currency="USD"), euros]

    check(events(), wins=1, realized_pnl=UNKNOWN, profit_factor=UNKNOWN, avg_win=UNKNOWN)
    assert realized(events()) == {"EUR": -10, "USD": 50}
    check(events(), {"currency": "USD", "rates": {"EUR": 2}}, realized_pnl=30, max_drawdown=20)
    check(events(fx={"EUR": 3}), {"currency": "USD"}, realized_pnl=20)
    check(events(fx={"USD": "0.5"}), {"currency": "USD"}, realized_pnl=30)
    check(events()[1:], {"currency": "USD"}, realized_pnl=UNKNOWN)


@pytest.mark.parametrize(
    ("fx", "dollars"),
    [
        ({"USD": "0.25"}, 40),  # a dollar is a quarter of the record's euro
        ({"EUR": 3}, 30),  # its own currency is listed, so that is in the policy's
        ({"EUR": 3, "USD": 7}, 30),  # in which a dollar is a dollar, whatever is listed
        ({"JPY": 9}, 20),  # nothing links the two, so the policy's rate applies
    ],
)
def test_a_records_rates_come_before_the_policys(fx, dollars):
    check([other("close", pnl=10, currency="EUR", fx=fx)], IN_USD, realized_pnl=dollars)


def test_the_policys_own_currency_is_always_worth_one():
    rules = {"currency": "USD", "rates": {"USD": 5, "EUR": 2}}
    check([other("close", pnl=10, currency="EUR")], rules, realized_pnl=20)


def test_a_rate_may_go_through_the_records_currency_and_then_the_policys():
    # The position is in euros. Its sale for 10 pounds is 30 dollars, and so 15 euros.
    rules = {"currency": "USD", "rates": {"EUR": 2, "GBP": 3}}
    events = [buy(1, 10, currency="EUR"), sell(1, 10, currency="GBP", fx={"JPY": 9})]
    check(events, rules, realized_pnl=10)


def test_rates_in_the_policys_currency_fill_the_gaps_from_the_policy():
    # The sale for 10 pounds is 40 dollars, and so 20 euros.
    events = [buy(1, 10, currency="EUR"), sell(1, 10, currency="GBP", fx={"GBP": 4})]
    check(events, IN_USD, realized_pnl=20)


def test_no_rate_is_needed_for_nothing_or_for_the_same_currency():
    check([buy(1, 10, currency="EUR"), sell(1, 0, currency="GBP")], realized_pnl=-10)
    assert realized([buy(1, 10, currency="EUR"), sell(1, 12)]) == {"EUR": 2}


@pytest.mark.parametrize(("bought_in", "sold_in"), [("EUR", "GBP"), ("GBP", "EUR")])
def test_both_currencies_need_a_rate(bought_in, sold_in):
    events = [buy(1, 10, currency=bought_in), sell(1, 12, currency=sold_in)]
    check(events, IN_USD, trades=1, wins=UNKNOWN)


def test_with_no_since_the_first_instant_counts():
    check([other("close", pnl=1, ts="1970-01-01T00:00:00Z")], trades=1)


def test_a_records_rate_and_then_the_policys_can_be_chained():
    definitions = Definitions.of(AgentPolicy(currency="USD", rates={"EUR": 2}))
    assert definitions.convert(Decimal(3), "BNB", "USD", "EUR", {"BNB": Decimal(5)}) == 30


def test_the_rates_of_a_record_that_names_no_currency_are_in_the_policys():
    definitions = Definitions.of(AgentPolicy(currency="USD"))
    assert definitions.convert(Decimal(3), "BNB", "USD", fx={"BNB": Decimal(5)}) == 15


def test_converting_into_the_policys_currency_is_a_product_and_so_exact():
    convert = exact(Definitions.of(AgentPolicy(**IN_USD)).convert)
    assert convert(Decimal(10**70 + 1), "EUR", "USD") == 2 * 10**70 + 2

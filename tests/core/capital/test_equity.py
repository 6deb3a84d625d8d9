"""What accounts and flows are worth, and in which currency."""

from decimal import Decimal

import pytest

from fillgate_core.capital.equity import Appraiser, Basis
from fillgate_core.ledger.notes import Flow, Holding
from fillgate_core.market.quotes import Quotes
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas.times import format_time
from tests.core.capital.accounts import balance, marked, on_day, transfer, won
from tests.core.journals import (
    IN_USD,
    INVERSE,
    ONE_DAY,
    UNKNOWN,
    at,
    buy,
    check,
    journal_of,
    other,
    sell,
)

ETH, BTC = {"symbol": "ETH/USD"}, {"symbol": "BTC/USD"}
EUROS = {"currency": "EUR"}


def appraised(events, **rules):
    """The appraiser at the last record's time, and the books then."""
    journal = journal_of(events, **rules)
    history, quotes = journal.history("a"), Quotes.of(journal.market, journal.policy.defaults)
    basis = Basis.of(history, history.head())
    return Appraiser(basis, history.definitions, quotes.current(journal.end)), history.head()


def plain(worth):
    return UNKNOWN if worth.amount.is_nan() else (worth.amount, worth.is_whole)


def leaving_four_of(symbol):
    """A trade that brings in 91 of cash."""
    return [buy(101, 1, symbol=symbol, fee=1, fee_currency=symbol), sell(96, 2, symbol=symbol)]


def flow(amount, currency="USD", **fields):
    return Flow(0, at(0), currency, Decimal(amount), comes_last=False, **fields)


@pytest.mark.parametrize(
    ("events", "worth"),
    [
        ([buy(1, 10, **ETH), marked(12, **ETH), buy(1, 20), marked(25)], (1007, True)),
        ([buy(1, 10, multiplier=5, **ETH), marked(12, **ETH)], (1010, True)),
        ([buy(100, 10, inverse=True, **BTC), marked(20, **BTC)], (1100, True)),
        ([buy(1, 10, **EUROS), marked(13)], (1006, True)),
        ([transfer("0.5", "ETH")], (1000, False)),
        ([transfer(2, "ETH"), sell(1, 10, **ETH)], (1010, False)),
        ([*leaving_four_of("X"), *leaving_four_of("Y"), marked(3, "Y")], (1194, False)),
        ([transfer(2, "ETH"), transfer(-2, "ETH")], (1000, True)),
        ([buy(1, 10)], UNKNOWN),
        ([buy(1, 10, **ETH), buy(1, 10, **BTC), marked(10, **BTC)], UNKNOWN),
        ([transfer(-1, "ETH")], UNKNOWN),
    ],
)
def test_what_has_no_price_counts_as_zero_unless_it_is_owed_or_in_an_open_trade(events, worth):
    appraiser, ledger = appraised([transfer(1000), *events], **IN_USD)
    assert plain(exact(appraiser.equity)(ledger)) == worth


def test_a_position_that_names_no_currency_is_in_the_policys():
    check([transfer(100, "EUR"), buy(1, 10), marked(13)], IN_USD, equity=203)


def test_with_no_currency_in_the_policy_it_is_in_its_accounts():
    abroad = [transfer(100, "EUR", account="y"), other("position", qty=1, price=10, account="y")]
    events = [*abroad, transfer(100), won(5, currency="USD"), marked(13), marked(2, "EUR/USD")]
    check(events, equity=331)


def test_equity_before_the_opening_balance_is_worked_backwards():
    journal = journal_of([won(30), won(70), balance(1100)])
    assert journal.scorecard("a", at(0))["equity"] == 1030


def test_an_account_that_opens_in_euros_at_a_days_last_instant_is_capital_once():
    opening = balance(445, "EUR", account="y", ts=format_time(at(ONE_DAY // 2) - 1))
    events = [*on_day(0, balance(100), won(10)), opening, *on_day(1, won(100))]
    check(events, IN_USD, total_return="0.21", equity=1100, net_transfers=0)


@pytest.mark.parametrize(
    ("flows", "worth"),
    [
        ([flow(5), flow(7), flow(-1), flow(-2), flow(3, "EUR")], (15, True)),
        ([flow(5), flow("0.5", "ETH")], (5, False)),
        ([flow(5), flow(-1, "ETH")], (5, False)),
        ([flow(-1, "ETH", is_transfer=False)], UNKNOWN),
        ([flow(5, holding=Holding("X", Decimal(2), Decimal(3), False))], (65, True)),
        ([flow(50, holding=Holding("X", Decimal(2), Decimal(100), True))], (30, True)),
        ([flow(5, holding=Holding("Y", Decimal(2), Decimal(1), False))], UNKNOWN),
    ],
)
def test_flows_are_valued_as_holdings_are(flows, worth):
    appraiser, _ = appraised([marked(10)], **IN_USD)
    assert plain(exact(appraiser.flows)(flows)) == worth


@pytest.mark.parametrize(
    ("price", "rates", "equity"), [(150, {}, 2), ("0.5", {}, 600), (150, {"JPY": "0.01"}, 3)]
)
def test_the_mark_of_the_opposite_pair_is_the_last_resort(price, rates, equity):
    events = [marked(price, "USD/JPY"), transfer(300, "JPY")]
    check(events, {"currency": "USD", "rates": rates}, equity=equity)


def test_an_opposite_pair_at_zero_gives_no_rate():
    appraiser, _ = appraised([marked(0, "USD/JPY")], currency="USD")
    assert exact(appraiser.convert)(Decimal(300), "JPY").is_nan()


@pytest.mark.parametrize(("amount", "currency"), [(5, "USD"), (5, ""), (0, "ETH")])
def test_no_price_is_looked_up_where_none_is_needed(amount, currency):
    appraiser = appraised([], currency="USD")[0]._replace(quotes=pytest.fail)
    assert appraiser.convert(Decimal(amount), currency) == amount


@pytest.mark.parametrize(
    ("held", "events", "currency"),
    [
        (["ETH"], [], "ETH"),
        (["ETH", "USD"], [], "USD"),
        (["EUR", "USD"], [], ""),
        (["ETH", "BTC"], [], ""),
        (["ETH"], [won(1, account="y")], "ETH"),
        (["USD", "EUR"], [won(1, **EUROS)], "EUR"),
        (["USD", "EUR"], [other("position", qty=1, **EUROS)], "EUR"),
        (["USD", "BTC"], [other("position", qty=1, **BTC, **INVERSE)], "BTC"),
    ],
)
def test_equity_is_in_the_one_currency_of_the_pnl_or_else_of_the_cash(held, events, currency):
    appraiser, _ = appraised([*(transfer(1, each) for each in held), *events])
    assert appraiser.basis.currency == currency

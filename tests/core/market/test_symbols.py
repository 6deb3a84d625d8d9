import pytest

from fillgate_core.market.symbols import (
    is_base,
    is_derivative,
    is_future,
    is_quote,
    settlement_currency,
)


@pytest.mark.parametrize(
    ("symbol", "inverse", "currency"),
    [
        ("ETH/BTC", False, "BTC"),
        ("eth/usdt", False, "USDT"),
        ("BTC/USD", True, "BTC"),
        ("ETH/USD:BTC", False, "BTC"),
        ("BTC/USDT:USDC-260626", True, "USDC"),
        ("BRK/B", False, ""),
        ("AAPL", False, ""),
    ],
)
def test_a_pair_implies_the_currency_of_its_pnl(symbol, inverse, currency):
    assert settlement_currency(symbol, inverse) == currency


def test_the_base_is_what_is_bought():
    for symbol in ("BTC", "btcusd", "BTC/EUR", "BTC-EUR", "BTC_EUR"):
        assert is_base(symbol, "BTC", "USD"), symbol
    for symbol in ("ETH/BTC", "BTCDOM/USD", "USDBTC"):
        assert not is_base(symbol, "BTC", "USD"), symbol


def test_the_quote_is_what_the_price_is_in():
    for symbol in ("BTC/USD", "btcusd", "BTC/USD:BTC", "BTC/USD:BTC:X"):
        assert is_quote(symbol, "USD"), symbol
    for symbol in ("USD", "USD/JPY", "BTC/EUR:USD"):
        assert not is_quote(symbol, "USD"), symbol


def test_derivatives_are_known_by_their_names():
    for symbol in ("BTC/USD:BTC", "btc-perp", "BTC-PERPETUAL", "BTC-USD-SWAP"):
        assert is_derivative(symbol), symbol
    for symbol in ("BTC/USD", "PERP/USD"):
        assert not is_derivative(symbol), symbol


def test_an_option_is_a_derivative_but_no_future():
    for symbol in ("BTC/USD:BTC", "BTC/USD:BTC-260626", "btc-perp"):
        assert is_future(symbol), symbol
    for symbol in ("BTC/USD:BTC-260626-90000-C", "btc/usd:btc-260626-90000-p", "BTC/USD"):
        assert not is_future(symbol), symbol

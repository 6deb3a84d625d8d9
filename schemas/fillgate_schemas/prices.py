"""The `prices` topic: market data."""

from collections.abc import Mapping
from typing import Any, Literal

from fillgate_schemas.values import Date, Message, Name, Number, Positive, Time
from fillgate_schemas.wire import Problem, validate_tagged


class Mark(Message):
    """A price at which to value open positions, in the currency that they trade in."""

    type: Literal["mark"] = "mark"
    symbol: Name
    ts: Time
    price: Number


class Bar(Message):
    """One session's prices, already adjusted by the feed. A later bar corrects an earlier."""

    type: Literal["bar"] = "bar"
    symbol: Name
    date: Date
    open: Positive
    high: Positive
    low: Positive
    close: Positive


Price = Mark | Bar

PRICE_MODELS: dict[str, type[Price]] = {"mark": Mark, "bar": Bar}


def parse_price(document: Mapping[str, Any]) -> Price | Problem:
    return validate_tagged(PRICE_MODELS, document)

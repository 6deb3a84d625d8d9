"""The records behind a figure, a page at a time and newest first."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from fillgate.web.dashboard.documents import Row, amount, moment
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.evidence.entries import Close, Entry, Fill, Order, Transfer, after
from fillgate_core.ledger.fold import RECENT_SPACING
from fillgate_core.ledger.history import History
from fillgate_core.rules.arithmetic import round_money

Kind = Literal["trades", "wins", "losses", "realized", "fills", "transfers"]
Found = Iterator[tuple[Entry, Row]]

_PAGE = 100


def page_of(_: Partition, agent: Agent, kind: Kind, since: int, before: Order) -> Row:
    """Those after the time `since`. `next` is the `before` of the page after."""
    history, list_of = agent.history, _entries if kind in ("fills", "transfers") else _realized
    since = max(since, history.definitions.since)
    spans = (
        (max(start, since), end) for start, end in history.spans_back(before[0]) if end > since
    )
    rest = (each for each in list_of(history, kind, spans) if each[0].order() < before)
    found, cursor = list(islice(rest, _PAGE)), None
    for entry, row in rest:
        if entry is not found[-1][0]:  # one entry can realize several amounts, which stay together
            cursor = ".".join(map(str, found[-1][0].order()))
            break
        found.append((entry, row))
    rows = [
        {"at": moment(entry.ts), "account": entry.account, "symbol": entry.symbol, "id": entry.id}
        | row
        for entry, row in found
    ]
    return {"rows": rows, "next": cursor}


def _entries(history: History, kind: Kind, spans: Iterator[tuple[int, int]]) -> Found:
    for start, end in spans:
        batches = history.evidence.batches(after(start), end, RECENT_SPACING)
        for entry in reversed([entry for batch in batches for entry in batch]):
            if kind == "fills" and isinstance(entry, Fill):
                row = {"qty": amount(entry.qty), "price": amount(entry.price)}
                currency = entry.fee_currency or entry.currency
                yield entry, row | {"amount": amount(entry.fee), "currency": currency}
            elif kind == "transfers" and isinstance(entry, Transfer):
                yield entry, {"amount": amount(entry.amount), "currency": entry.currency}


def _realized(history: History, kind: Kind, spans: Iterator[tuple[int, int]]) -> Found:
    amended = set[object]()
    for start, end in spans:
        for entry, currency, part, trade_pnl, amends in reversed(history.realized(start, end)):
            if kind == "realized" and round_money(part):
                yield entry, {"amount": amount(part), "currency": currency}
            if kind == "realized" or trade_pnl is None:
                continue
            key = (entry.account, entry.symbol, isinstance(entry, Close))
            is_replaced, pnl = key in amended, round_money(trade_pnl)
            (amended.add if amends else amended.discard)(key)
            if not is_replaced and {"wins": pnl > 0, "losses": pnl < 0}.get(kind, True):
                yield entry, {"amount": amount(pnl), "currency": currency}

"""Reads the prices topic: stores marks and bars, and finds the agents that they affect."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta, timezone
from decimal import Decimal
from itertools import starmap

from fillgate_core.engine import costs
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.limits import follows_prices
from fillgate_core.engine.partition import Partition, receipt
from fillgate_core.evidence.plain_records import PlainMark, read_plain_mark
from fillgate_core.market.marks import Quote
from fillgate_core.market.quotes import NewPrices, PriceChanges, Quotes, earliest_close
from fillgate_core.market.sessions import Hours
from fillgate_schemas import wire
from fillgate_schemas.audit import FaultCode
from fillgate_schemas.policy import nanoseconds
from fillgate_schemas.prices import Bar, Mark, parse_price
from fillgate_schemas.records import Record
from fillgate_schemas.times import format_time
from fillgate_schemas.topics import Topic
from fillgate_schemas.wire import Problem

_DATE_LINE = Hours(time(), time(), timezone(timedelta(hours=14)))
"""The time zone in which each date begins first. A bar for a later date is in the future."""


def apply_prices(partition: Partition, records: Sequence[Record]) -> None:
    if not records:
        return
    marks, bars = _NewMarks(partition), dict[str, date]()
    for record in records:
        price = read_plain_mark(record.value) or _read(record)
        if isinstance(price, Problem):
            _fault(partition, record, "unreadable", str(price))
        elif not isinstance(price, Bar):
            marks.add(record, *price)
        elif price.date > _DATE_LINE.date_at(receipt(record)):
            _fault(partition, record, "in_the_future", f"date {price.date} is in the future")
        elif not (partition.rules.budgets_work and partition.bars.has(price)):
            partition.bars.add(price)
            bars[price.symbol] = min(price.date, bars.get(price.symbol, date.max))
    valued = bars if partition.rules.books.values_at_closes else {}
    if valued and partition.rules.budgets_work:
        partition.late_prices.bars.update(valued)
        partition.must_record = True
    _reprice(partition, NewPrices(marks.store(), valued))
    if bars:
        _rescore(partition, bars)


class _NewMarks:
    """Gathers one step's marks, since storing each symbol's together is far quicker."""

    def __init__(self, partition: Partition) -> None:
        self._partition, policy = partition, partition.policy
        self._max_skew = nanoseconds(policy.defaults.max_skew)
        self._late_after = costs.LATE if partition.has_loss_limits else costs.VERY_LATE
        self._marks: dict[str, tuple[list[int], list[Decimal]]] = defaultdict(lambda: ([], []))
        self._latest: dict[str, Quote] = {}

    def add(self, record: Record, symbol: str, ts: int, price: Decimal) -> None:
        partition, received = self._partition, receipt(record)
        if ts > received + self._max_skew:
            _fault(partition, record, "in_the_future", f"ts {format_time(ts)} is in the future")
            return
        latest = self._latest.get(symbol) or partition.marks.latest(symbol) or (-1, price)
        if partition.rules.budgets_work:
            if latest == (ts, price):  # a feed goes on sending a closed market's last mark
                return
            if ts < received - self._late_after:
                late, partition.must_record = partition.late_prices.marks, True
                late[symbol] = min(ts, late.get(symbol, ts))
        self._latest[symbol] = (ts, price) if ts >= latest[0] else latest
        times, prices = self._marks[symbol]
        times.append(ts)
        prices.append(price)

    def store(self) -> PriceChanges:
        for symbol, (times, prices) in self._marks.items():
            self._partition.marks.extend(symbol, times, prices)
        return {symbol: min(times) for symbol, (times, _) in self._marks.items()}


def _read(record: Record) -> PlainMark | Bar | Problem:
    document = wire.decode(record.value)
    price = document if isinstance(document, Problem) else parse_price(document)
    return (price.symbol, price.ts.ns, price.price) if isinstance(price, Mark) else price


def _reprice(partition: Partition, prices: NewPrices) -> None:
    for agent, own in _changes_by_agent(
        partition, prices.changes(prices.symbols(), earliest_close)
    ):
        # Work is undone only as far back as the agent's own close, unless that may be changing.
        if prices.bars and agent.state.policy == partition.policy_number:
            own = prices.changes(own, Quotes.of(agent.history.market, agent.policy).close_of)
        has_changed = agent.history.reprice(own)
        agent.curve.reprice(own)
        agent.limits.reprice(own)
        if is_late := (earliest := min(own.values())) <= agent.latest_judged_as_of():
            agent.earliest_price = min(agent.earliest_price, earliest)
        if has_changed or is_late or follows_prices(agent.policy):
            partition.touch(agent.name)


def _changes_by_agent(
    partition: Partition, changes: PriceChanges
) -> list[tuple[Agent, PriceChanges]]:
    agents = partition.agents
    if not partition.rules.budgets_work:  # rules 1 judges every claim again on any late mark
        return [(agent, changes) for agent in agents.values() if changes]
    by_agent = partition.price_index.affected(changes)
    return [(agents[name], own) for name, own in by_agent.items() if name in agents]


def _rescore(partition: Partition, first_bars: Mapping[str, date]) -> None:
    for name, agent in partition.agents.items():
        if agent.state.skill is None:
            continue
        track = partition.track(agent)
        if days := {symbol: day for symbol, day in first_bars.items() if track.follows(symbol)}:
            partition.rescore(agent, min(starmap(track.first_affected, days.items())))
            closes = track.hours.closes(min(days.values()))
            partition.earliest_price = min(partition.earliest_price, closes)
            partition.must_record = True
            partition.touch(name)


def _fault(partition: Partition, record: Record, code: FaultCode, cause: str) -> None:
    if partition.number == 0:  # every engine reads this topic, and one audit record is enough
        partition.audit_fault(Topic.PRICES, record.offset, None, code, cause)

"""The second stage of a step: market data."""

from collections.abc import Sequence

from fillgate_core.engine.partition import NEVER, Partition, receipt
from fillgate_core.records import Record
from fillgate_schemas import wire
from fillgate_schemas.audit import FaultCode
from fillgate_schemas.policy import nanoseconds
from fillgate_schemas.prices import Mark, parse_price
from fillgate_schemas.times import format_time
from fillgate_schemas.topics import Topic
from fillgate_schemas.wire import Problem


def apply_prices(partition: Partition, records: Sequence[Record]) -> None:
    max_skew = nanoseconds(partition.policy.default_rules.max_skew)
    for record in records:
        document = wire.decode(record.value)
        price = document if isinstance(document, Problem) else parse_price(document)
        if isinstance(price, Problem):
            _fault(partition, record, "unreadable", str(price))
        elif isinstance(price, Mark):
            if price.ts.ns > receipt(record) + max_skew:
                cause = f"ts {format_time(price.ts.ns)} is in the future"
                _fault(partition, record, "in_the_future", cause)
            else:
                partition.marks.add(price.symbol, price.ts.ns, price.price)
                partition.earliest_mark = min(partition.earliest_mark, price.ts.ns)
    if partition.earliest_mark != NEVER:
        for name, agent in partition.agents.items():
            late = partition.earliest_mark <= agent.latest_judged_as_of()
            if late or agent.rules.max_unrealized_loss is not None:
                partition.touch(name)


def _fault(partition: Partition, record: Record, code: FaultCode, cause: str) -> None:
    if partition.number == 0:  # every engine reads this topic; one account of it is enough
        partition.audit_fault(Topic.PRICES, record.offset, None, code, cause)

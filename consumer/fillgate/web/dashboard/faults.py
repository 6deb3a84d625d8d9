"""The records that are at fault, as their senders wrote them."""

from contextlib import aclosing

from fillgate.log.port import Log, TopicPartition
from fillgate.log.reading import read_batches
from fillgate.readmodel import ReadModel
from fillgate.web.dashboard.documents import Row
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.evidence.entries import to_entry
from fillgate_schemas import wire
from fillgate_schemas.evidence import AccountEvidence, parse_evidence
from fillgate_schemas.topics import Topic

_LONGEST_SHOWN = 2000


def blocking(partition: Partition, agent: Agent) -> list[Row]:
    """Only its own: one that names nobody may hold another agent's trades."""
    own = partition.state.faults.get(agent.name, {})
    return [
        {"partition": partition.number, "offset": cause.fault[1], "cause": cause.text}
        for causes in agent.causes.values()
        for cause in causes
        if cause.fault and cause.fault[0] is Topic.FILLS
        if cause.fault in own or cause.fault not in partition.state.faulted
    ]


async def with_records(model: ReadModel, name: str, fault: Row) -> Row:
    """Adds the record, and before it any earlier one that has the same id."""
    fills, offset = TopicPartition(Topic.FILLS, fault["partition"]), fault["offset"]
    values = {offset: await _value_at(model.log, fills, offset)}
    document = wire.decode(values[offset])
    message = parse_evidence(document) if isinstance(document, dict) else None
    if isinstance(message, AccountEvidence):
        async with model.replica_of(name).caught_up() as partition:
            agent = partition.find(name)
            first = agent.evidence.first_with_id_of(to_entry(message, offset, 0)) if agent else None
        if first is not None:
            values[first.offset] = await _value_at(model.log, fills, first.offset)
    records = [{"offset": at, "fields": _fields(value)} for at, value in sorted(values.items())]
    return fault | {"records": records}


async def _value_at(log: Log, fills: TopicPartition, offset: int) -> bytes:
    async with aclosing(read_batches(log, fills, offset, offset + 1)) as batches:
        return b"".join([record.value or b"" async for batch in batches for record in batch])


def _fields(value: bytes) -> list[tuple[str, str]]:
    document = wire.decode(value)
    if not isinstance(document, dict):
        return [("bytes", value[:_LONGEST_SHOWN].decode(errors="backslashreplace"))]
    return [(name, str(field)[:_LONGEST_SHOWN]) for name, field in document.items()]

"""Reads the fills topic: stores evidence, advances watermarks and reports faults."""

from collections.abc import Sequence

from fillgate_core.engine import costs
from fillgate_core.engine.busts import apply_bust, fault_busts_behind, search_again
from fillgate_core.engine.feeds import advance_source, note_evidence, review_sources
from fillgate_core.engine.partition import Partition, agent_named_by, receipt
from fillgate_core.engine.state import ParkedRecords
from fillgate_core.evidence.entries import Balance, Bust, Entry, Fill, to_entry
from fillgate_core.evidence.plain_records import read_plain_balance, read_plain_fill
from fillgate_core.evidence.store import Outcome, conflict_cause
from fillgate_core.pages import page_or_new
from fillgate_schemas import wire
from fillgate_schemas.audit import FaultCode, ParkedRecord
from fillgate_schemas.evidence import Position, Watermark, parse_evidence
from fillgate_schemas.policy import nanoseconds
from fillgate_schemas.records import Record, partition_for
from fillgate_schemas.times import MILLISECOND, format_time
from fillgate_schemas.topics import Topic
from fillgate_schemas.wire import Document, Problem

_PARKED_PER_PAGE = 500


def apply_evidence(partition: Partition, records: Sequence[Record]) -> None:
    parked, reads_balances = [], "balance" in partition.rules.evidence_types
    for record in records:
        value, offset, received = record.value, record.offset, record.received_ms * MILLISECOND
        if plain := read_plain_fill(value, offset, received) or (
            reads_balances and read_plain_balance(value, offset, received)
        ):
            _file(partition, record, *plain)
            continue
        document = wire.decode(value)
        if isinstance(document, Problem):
            _unreadable(partition, record, document, document)
        elif isinstance(message := parse_evidence(document, partition.rules), Watermark):
            _watermark(partition, record, message)
        elif isinstance(message, Position) and _would_be_misread(partition, message):
            parked.append(record)
        elif not isinstance(message, Problem):
            entry = to_entry(message, offset, received)
            _file(partition, record, message.agent, message.source, entry)
        elif _needs_an_upgrade(partition, document):
            parked.append(record)
        else:
            _unreadable(partition, record, document, message)
    for start in range(0, len(parked), _PARKED_PER_PAGE):
        _park(partition, parked[start : start + _PARKED_PER_PAGE])


def upgrade_evidence(partition: Partition) -> None:
    """Takes up what the earlier rules left waiting. What they admitted or refused stays so."""
    state = partition.state
    search_again(partition)
    review_sources(partition)
    pages, state.parked = -(-state.parked // _PARKED_PER_PAGE), 0
    for key in [("parked", "", number) for number in range(pages)]:
        records = page_or_new(partition.pages, key, ParkedRecords).records
        del partition.pages[key]
        apply_evidence(partition, records)


def _needs_an_upgrade(partition: Partition, document: Document) -> bool:
    """Whether it is well formed, but of a type that came after this log's rules."""
    rules = partition.revised_rules
    return rules.parks_unknown_evidence and not isinstance(parse_evidence(document), Problem)


def _would_be_misread(partition: Partition, position: Position) -> bool:
    """Whether it says `at_least`, which this log's rules would take for the exact quantity."""
    rules = partition.revised_rules
    is_unknown = rules.parks_unknown_evidence and not rules.books.reads_at_least
    return is_unknown and bool(position.at_least)


def _park(partition: Partition, records: list[Record]) -> None:
    partition.use(partition.revised_rules)
    for record in records:
        key = ("parked", "", partition.state.parked // _PARKED_PER_PAGE)
        page = page_or_new(partition.pages, key, ParkedRecords)
        page.records.append(record)
        partition.pages[key] = page
        partition.state.parked += 1
    offsets = tuple(record.offset for record in records)
    partition.audit(ParkedRecord, partition=partition.number, offsets=offsets)


def _unreadable(
    partition: Partition, record: Record, document: Document | Problem, problem: Problem
) -> None:
    _fault(partition, record, agent_named_by(document, record.key), "unreadable", str(problem))


def _file(
    partition: Partition, record: Record, name: str, source: str | None, entry: Entry
) -> None:
    agent = partition.touched.get(name)
    if agent is None:
        if name not in partition.agents and not partition.owns(name):
            cause = f"agent {name} belongs in partition {partition_for(name, partition.count)}"
            _fault(partition, record, name, "wrong_partition", cause)
            return
        agent = partition.touch(name)
        partition.only_traded.add(name)
    if type(entry) is not Fill or (source is not None and source not in agent.state.sources):
        partition.only_traded.discard(name)
    if entry.ts > entry.received + agent.max_skew:
        _fault(partition, record, name, "in_the_future", _in_the_future(entry.ts))
        return
    partition.without_evidence.discard(name)
    outcome = agent.evidence.add(entry)
    if outcome is Outcome.NEW:
        if entry.ts < entry.received - costs.LONG_AGO and entry.ts < agent.late_from:
            agent.late_from = entry.ts
        if source is not None:
            if source not in agent.state.sources:
                agent.state.sources[source] = None
                partition.by_source.setdefault(source, []).append(agent)
            note_evidence(partition, source, entry.ts)
        if type(entry) is Bust:
            apply_bust(partition, agent, source, entry)
        elif type(entry) is Balance and partition.is_waived(
            Topic.FILLS, entry.offset, entry.received
        ):
            agent.history.waive(entry)
    elif outcome is Outcome.REPEAT:
        partition.state.repeats += 1
    else:
        _fault(partition, record, name, "conflict", conflict_cause(entry))


def _watermark(partition: Partition, record: Record, watermark: Watermark) -> None:
    ts = watermark.ts.ns
    if ts > receipt(record) + nanoseconds(partition.policy.defaults.max_skew):
        _fault(partition, record, None, "in_the_future", _in_the_future(ts))
        return
    partition.watermarks_read += 1
    advance_source(partition, watermark)
    fault_busts_behind(partition, watermark)


def _in_the_future(ts: int) -> str:
    return f"ts {format_time(ts)} is in the future"


def _fault(
    partition: Partition, record: Record, agent: str | None, code: FaultCode, cause: str
) -> None:
    partition.block_on_fault(Topic.FILLS, record.offset, receipt(record), agent, code, cause)

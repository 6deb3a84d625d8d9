"""The log port in memory, with Kafka's hard parts: gaps, open transactions and slow fetches."""

from collections import defaultdict

from fillgate.errors import FencedError, LogError
from fillgate.log.port import TopicPartition
from fillgate_schemas.records import Record
from fillgate_schemas.topics import Topic
from tests.faults.simulator.model import values
from tests.faults.simulator.workload.wire import decode


class PartitionLog:
    """One partition of one topic."""

    def __init__(self):
        self.slots = []
        """The record at each offset. None is a transaction marker or an abort."""
        self.written = []
        """Each offset's place in the order of all writes to the broker."""
        self.transaction = []
        """The offsets in the open transaction."""
        self._decoded = []

    @property
    def stable_end(self):
        return self.transaction[0] if self.transaction else len(self.slots)

    def records(self, until=None):
        """The committed records below `until`, as the model takes them."""
        self._decoded += map(_decode, self.slots[len(self._decoded) : until])
        return tuple(filter(None, self._decoded[:until]))

    def first_unread(self, offset):
        """The first record from `offset` on, committed yet or not."""
        return next(filter(None, self.slots[offset:]), None)


class Broker:
    def __init__(self, partitions, now):
        self.partitions, self.now = partitions, now
        """`now` is the simulation's only clock, in milliseconds."""
        self.logs = defaultdict(PartitionLog)
        self.epochs = defaultdict(int)
        self._writes = 0

    def log(self, topic, partition=0):
        return self.logs[TopicPartition.for_engine(Topic(topic), partition)]

    def append(self, log, key, value):
        offset = len(log.slots)
        self._add(log, Record(offset, self.now, key, value))
        return offset

    def end_transaction(self, log, *, commit):
        """Returns the records that an abort lost."""
        lost = []
        for offset in () if commit else log.transaction:
            lost.append(log.slots[offset])
            log.slots[offset] = None
        log.transaction = []
        self._add(log, None)
        return lost

    def transact(self, records, *, commit):
        logs = [self.logs[TopicPartition(record.topic, record.partition)] for record in records]
        offsets = []
        for log, record in zip(logs, records, strict=True):
            offsets.append(self.append(log, record.key, record.value))
            log.transaction.append(offsets[-1])
        for log in dict.fromkeys(logs):
            self.end_transaction(log, commit=commit)
        return offsets

    def _add(self, log, slot):
        self._writes += 1
        log.slots.append(slot)
        log.written.append(self._writes)


class Connection:
    """One owner's use of the broker. The simulation decides what fails, and sees each commit."""

    def __init__(self, simulation):
        self._simulation, self._broker = simulation, simulation.broker
        self.readers = {}
        """The reader that was last opened on each topic."""

    async def partitions(self):
        return self._broker.partitions

    async def ends(self, partitions):
        ends = {partition: len(self._broker.logs[partition].slots) for partition in partitions}
        self._simulation.during_a_call()
        return ends

    async def reader(self, partition, offset, wake):
        reader = Reader(self._broker.logs[partition], offset, self._simulation)
        self.readers[partition.topic] = reader
        return reader

    async def prune_gates(self, partition, before):
        slots = self._broker.log("gates", partition).slots
        for record in filter(None, slots[:before] if self._simulation.prunes else ()):
            if decode(record.value)["type"] != "gate":
                slots[record.offset] = None

    async def writer(self, name):
        self._broker.epochs[name] += 1
        return Writer(self._simulation, self, name, self._broker.epochs[name])


class Reader:
    def __init__(self, log, offset, simulation):
        self.position = self._fetched = offset
        self._log, self._simulation = log, simulation
        self._next_fetch = 0

    @property
    def ready(self):
        return self.position < self._fetched

    def take(self, limit, until=None):
        simulation, end = self._simulation, self._log.stable_end
        if self._fetched < end:
            # A caller that gives `until` waits for the fetch, so it gets everything.
            if until is not None or not simulation.has_faults:
                self._fetched = end
            elif simulation.broker.now >= self._next_fetch:
                delay, self._fetched = simulation.fetch(self._fetched, end)
                self._next_fetch = simulation.broker.now + delay
        stop = self._fetched if until is None else min(until, self._fetched)
        records = []
        while self.position < stop and len(records) < limit:
            if record := self._log.slots[self.position]:
                records.append(record)
            self.position += 1
        return records

    async def close(self):
        self._log = None


class Writer:
    def __init__(self, simulation, connection, name, epoch):
        self._simulation, self._connection = simulation, connection
        self._name, self._epoch = name, epoch

    async def commit(self, records, *, clock_ms=None):
        simulation, broker = self._simulation, self._simulation.broker
        began = broker.now
        fault = await simulation.commit_fault(self._connection, records)
        if broker.epochs[self._name] != self._epoch:
            raise FencedError(f"{self._name} has a newer writer")
        if fault == "crash before commit":
            raise LogError(fault)
        if fault == "crash inside commit":
            broker.transact(records[: simulation.rng.randint(1, len(records))], commit=False)
            raise LogError(fault)
        offsets = broker.transact(records, commit=True)
        positions = {topic: r.position for topic, r in self._connection.readers.items()}
        simulation.checker.committed(records, began, positions)
        if fault == "reply to commit lost":
            raise LogError(fault)
        return offsets

    async def close(self):
        self._epoch = None


def _decode(record):
    if record is None:
        return None
    try:
        body = decode(record.value)
    except ValueError:
        body = None
    key = record.key and record.key.decode()
    return values.Record(record.offset, record.received_ms, key, body)

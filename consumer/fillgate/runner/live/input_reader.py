"""Chooses how far each step reads, and knows when the inputs were last at their end."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from fillgate.log.port import Log, Reader, TopicPartition
from fillgate_core.engine.admission import MAX_WAITING
from fillgate_schemas.records import Record
from fillgate_schemas.times import MILLISECOND
from fillgate_schemas.topics import INPUTS, Topic

SAMPLE_INTERVAL = 500 * MILLISECOND
STEP_RECORDS = 20_000
STEP_CLAIMS = 1_000
"""Lower, because a claim costs more. It bounds how long a flood of claims can delay a fill."""
STEP_COMMANDS = 200
MOST_STEPS_HELD_BACK = 1_000
"""How long a backlog of claims may wait for room in a queue. Heartbeats wait meanwhile."""

_EVIDENCE = (Topic.CONTROL, Topic.PRICES, Topic.FILLS)
_MAX_SAMPLES = 256


class _Sample(NamedTuple):
    """The end offset of each input at one time."""

    at: int
    ends: dict[Topic, int]
    claims_taken: int
    """How many claims had been taken before the ends were asked for."""


class InputReader:
    """Holds each claim back until all that was written before we saw it has been read.

    Kafka gives no order between topics, so a claim can otherwise outrun the fill, halt or policy
    that should have judged it.
    """

    def __init__(self, log: Log, partition: int, clock: Callable[[], int]) -> None:
        self._log, self._clock = log, clock
        self._sources = {topic: TopicPartition.for_engine(topic, partition) for topic in INPUTS}
        self._readers: dict[Topic, Reader] = {}
        self._samples: deque[_Sample] = deque()
        self._held: list[Record] = []
        self._claims_taken = self._steps_held_back = 0
        self._first_claims_end: int | None = None
        self._newest: _Sample | None = None
        self._drained: _Sample | None = None
        self.wake = asyncio.Event()

    async def open(self, offsets: Mapping[Topic, int]) -> None:
        for topic, source in self._sources.items():
            self._readers[topic] = await self._log.reader(source, offsets[topic], self.wake)

    async def close(self) -> None:
        await asyncio.gather(*(reader.close() for reader in self._readers.values()))

    async def read(
        self, sample_by: int | None, longest_queue: int = 0
    ) -> dict[Topic, list[Record]]:
        """The next step's input. The end offsets are fetched again no later than `sample_by`."""
        self.wake.clear()
        claims = self._readers[Topic.CLAIMS].take(
            max(0, self._room(longest_queue) - len(self._held))
        )
        self._held += claims
        self._claims_taken += len(claims)
        if claims or self._clock() >= self.next_sample(sample_by):
            await self._sample()

        inputs = {
            topic: self._readers[topic].take(
                STEP_COMMANDS if topic is Topic.CONTROL else STEP_RECORDS
            )
            for topic in self._readable()
        }
        while self._samples and self._has_reached(self._samples[0], *_EVIDENCE):
            self._drained = self._samples.popleft()
        inputs[Topic.CLAIMS] = self._release_claims()
        return inputs

    def next_sample(self, sample_by: int | None) -> int:
        """When the end offsets are next due to be fetched."""
        if self._newest is None or self._clock() < self._newest.at:
            return 0  # There is no sample yet, or the clock was set back.
        regular = self._newest.at + SAMPLE_INTERVAL
        if sample_by is None or sample_by <= self._newest.at:
            return regular
        return min(regular, sample_by)

    @property
    def has_more(self) -> bool:
        """Whether another `read` would make progress without waiting."""
        readable = list(self._readable())
        if len(self._held) < STEP_CLAIMS:
            readable.append(Topic.CLAIMS)
        return any(self._readers[topic].ready for topic in readable)

    @property
    def drained_at(self) -> int | None:
        return self._drained.at if self._drained else None

    @property
    def has_read_backlog(self) -> bool:
        """Whether the claims that were waiting when we took the partition have all been read."""
        end = self._first_claims_end
        if end is None or self._drained is None:
            return False
        return self._held[0].offset >= end if self._held else self._position(Topic.CLAIMS) >= end

    @property
    def is_idle(self) -> bool:
        drained = self._drained
        return drained is not None and not self._held and self._has_reached(drained, Topic.CLAIMS)

    def positions(self) -> dict[TopicPartition, int]:
        return {source: self._position(topic) for topic, source in self._sources.items()}

    def lag(self) -> dict[Topic, int]:
        ends = self._newest.ends if self._newest else {}
        return {topic: max(0, end - self._position(topic)) for topic, end in ends.items()}

    def _room(self, longest_queue: int) -> int:
        """A backlog was sent slowly, so reading it should not overflow an agent's queue."""
        room = MAX_WAITING - longest_queue
        if room >= STEP_CLAIMS or self.has_read_backlog:
            return STEP_CLAIMS
        self._steps_held_back += 1
        return room if self._steps_held_back <= MOST_STEPS_HELD_BACK else STEP_CLAIMS

    async def _sample(self) -> None:
        at = self._clock()
        ends = await self._log.ends(list(self._sources.values()))
        by_topic = {topic: ends[source] for topic, source in self._sources.items()}
        self._newest = _Sample(at, by_topic, self._claims_taken)
        if len(self._samples) == _MAX_SAMPLES:
            self._samples.pop()  # We are far behind. Keep the oldest, which are reached first.
        self._samples.append(self._newest)
        if self._first_claims_end is None:
            self._first_claims_end = by_topic[Topic.CLAIMS]

    def _release_claims(self) -> list[Record]:
        if self._drained is None:
            return []
        count = max(0, len(self._held) - (self._claims_taken - self._drained.claims_taken))
        released, self._held = self._held[:count], self._held[count:]
        return released

    def _readable(self) -> Iterator[Topic]:
        """Each topic may be taken before the next is asked for."""
        yield Topic.CONTROL
        # Control is read to its end first, or a backlog would be folded under an outdated policy.
        if self._newest is not None and self._has_reached(self._newest, Topic.CONTROL):
            yield Topic.PRICES
            # Fills that outran the prices would be valued again as each old price came.
            if self.lag()[Topic.PRICES] < STEP_RECORDS:
                yield Topic.FILLS

    def _has_reached(self, sample: _Sample, *topics: Topic) -> bool:
        return all(self._position(topic) >= sample.ends[topic] for topic in topics)

    def _position(self, topic: Topic) -> int:
        return self._readers[topic].position

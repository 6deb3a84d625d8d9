"""The log port, on Kafka."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Iterable, Sequence
from itertools import islice

import aiokafka

from fillgate.log.kafka.cluster import Cluster
from fillgate.log.kafka.group import Membership
from fillgate.log.kafka.reader import fetches
from fillgate.log.kafka.topics import count_partitions, create_topics
from fillgate.log.kafka.writer import Appender, KafkaWriter
from fillgate.log.port import Reader, TopicPartition, Writer
from fillgate.log.prefetch import PrefetchingReader
from fillgate.log.settings import LogSettings
from fillgate_schemas.records import Outgoing

_APPENDED_AT_ONCE = 20_000


class KafkaLog:
    """Connects on first use."""

    def __init__(self, servers: Sequence[str], settings: LogSettings) -> None:
        self.cluster = Cluster(servers, settings)
        self._appender = Appender(self.cluster)
        self._readers: set[PrefetchingReader] = set()
        self._writers: set[KafkaWriter] = set()
        self._membership: Membership | None = None

    async def create(self, partitions: int) -> None:
        await create_topics(self.cluster, partitions)

    async def partitions(self) -> int:
        return await count_partitions(self.cluster)

    async def append(self, records: Iterable[Outgoing]) -> list[int]:
        offsets, unsent = [], iter(records)
        while some := list(islice(unsent, _APPENDED_AT_ONCE)):
            offsets += await self._appender.append(some)
        return offsets

    async def ends(self, sources: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        named = {source: self._on_broker(source) for source in sources}
        ends = await self.cluster.ends(named.values())
        return {source: ends[named[source]] for source in sources}

    async def reader(self, source: TopicPartition, offset: int, wake: asyncio.Event) -> Reader:
        named = self._on_broker(source)
        await self.cluster.require([named])
        return PrefetchingReader(fetches(self.cluster, named, offset), offset, wake, self._readers)

    async def writer(self, name: str) -> Writer:
        if self._membership:
            # A starting writer always wins, so an instance that wakes from a long pause would
            # otherwise fence its successor.
            await self._membership.confirm()
        writer = KafkaWriter(self.cluster, name, self._writers)
        await writer.start()
        return writer

    async def assignments(self) -> AsyncGenerator[frozenset[int], None]:
        self._membership = membership = Membership(self.cluster, await self.partitions())
        try:
            async for partitions in membership.assignments():
                yield partitions
        finally:
            self._membership = None
            await membership.close()

    async def prune_gates(self, partition: int, before: int) -> None:
        """Does nothing, since Kafka can delete only the start of a partition."""

    async def report_progress(self, positions: dict[TopicPartition, int]) -> None:
        if self._membership:
            named = {self._on_broker(source): offset for source, offset in positions.items()}
            await self._membership.report_progress(named)

    async def close(self) -> None:
        await asyncio.gather(
            *(reader.close() for reader in self._readers),
            *(writer.close() for writer in self._writers),
        )
        if self._membership:
            await self._membership.close()
        await self._appender.close()
        await self.cluster.close()

    def _on_broker(self, source: TopicPartition) -> aiokafka.TopicPartition:
        return aiokafka.TopicPartition(self.cluster.settings.topic_name(source.topic), source[1])

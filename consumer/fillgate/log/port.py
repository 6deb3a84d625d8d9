"""What fillgate needs from a log. Kafka and the embedded SQLite file both provide it.

Every call has a deadline, and fails only with a `LogError` that names the cause.
"""

import asyncio
from collections.abc import AsyncGenerator, Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from fillgate_schemas.records import Outgoing, Record
from fillgate_schemas.topics import Topic


class TopicPartition(NamedTuple):
    """One partition of one topic."""

    topic: Topic
    partition: int = 0

    @classmethod
    def for_engine(cls, topic: Topic, partition: int) -> "TopicPartition":
        """The partition of `topic` that this engine uses, which is 0 if all engines share it."""
        return cls(topic, partition if topic.partitioned else 0)

    def __str__(self) -> str:
        return f"{self.topic} partition {self.partition}"


class Reader(Protocol):
    """Gives one partition's committed records in order, once each. It fetches a little ahead."""

    @property
    def position(self) -> int:
        """Every committed record below this offset has been taken.

        It also moves past transaction markers and aborted records. So it reaches any offset from
        `Log.ends`, once the transactions that were open at that time have finished.
        """

    def take(self, limit: int, until: int | None = None) -> list[Record]:
        """Up to `limit` records already fetched, all below offset `until`. Never waits.

        Raises the `LogError` that stopped the fetching, once earlier records are taken.
        """

    @property
    def ready(self) -> bool:
        """Whether an unbounded `take` would return records, move `position` or raise."""

    async def close(self) -> None: ...


class Writer(Protocol):
    """A transactional writer. It can't be used after an error: close it and make another."""

    async def commit(
        self, records: Sequence[Outgoing], *, clock_ms: tuple[int, int] | None = None
    ) -> list[int]:
        """Appends all of the records or none, and returns their offsets.

        `clock_ms` is (our time, the skew to tolerate). If the log's timestamp differs from our
        time by more than that skew, allowing for the time spent sending, nothing is committed
        and `ClockError` is raised.
        """

    async def close(self) -> None: ...


class Log(Protocol):
    async def create(self, partitions: int) -> None:
        """Creates whatever topics are missing. Refuses a count other than the existing one."""

    async def partitions(self) -> int:
        """The number of partitions of fills, gates and audit. Each has its own engine."""

    async def append(self, records: Iterable[Outgoing]) -> list[int]:
        """Appends in order and returns the offsets. It uses no transaction: agents have none."""

    async def ends(self, sources: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """The offset past everything written so far, open transactions included."""

    async def reader(self, source: TopicPartition, offset: int, wake: asyncio.Event) -> Reader:
        """Starts at exactly `offset`, or fails with `TruncatedError` (here or from `take`).

        Sets `wake` whenever the reader becomes ready or fetches more; never clears it.
        """

    async def writer(self, name: str) -> Writer:
        """Fences the previous writer of that name, whose open transaction is finished first."""

    def assignments(self) -> AsyncGenerator[frozenset[int], None]:
        """Joins the consumer group, and yields this instance's partitions at each change."""

    async def prune_gates(self, partition: int, before: int) -> None:
        """May delete the heartbeats and repeated states below that offset. Events always stay."""

    async def report_progress(self, positions: dict[TopicPartition, int]) -> None:
        """Publishes our offsets for tools that monitor lag. The gate never resumes from them."""

    async def close(self) -> None: ...

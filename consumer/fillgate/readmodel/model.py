"""The read model of one log. All its files are in one folder, which is safe to delete."""

import shutil
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fillgate.audit.cache_files import CacheError, DatabaseError
from fillgate.audit.index import AuditIndex
from fillgate.audit.listing import ListedRecord, listed
from fillgate.errors import LogError
from fillgate.log.port import Log
from fillgate_schemas.records import partition_for

if TYPE_CHECKING:
    from fillgate.readmodel.replica import Replica


class ReadModel:
    def __init__(self, log: Log, partitions: int, folder: Path, snapshots: Path | None) -> None:
        """`snapshots` are the gate's, which save replaying history if they can be read."""
        self.log, self.partitions = log, partitions
        self._folder, self._snapshots = folder, snapshots
        self.index = AuditIndex(log, folder / "audit.sqlite")
        self._replicas: dict[int, Replica] = {}

    def records(
        self,
        agent: str | None = None,
        types: Collection[str] = (),
        since: int = 0,
        until: int | None = None,
    ) -> Iterator[ListedRecord]:
        """As far as the index has caught up. `until` is exclusive."""
        return map(listed, self.index.find(agent, types, since, until))

    def replica(self, partition: int) -> "Replica":
        if partition not in self._replicas:
            self._replicas[partition] = self.new_replica(partition)
        return self._replicas[partition]

    def new_replica(self, partition: int, at: int | None = None) -> "Replica":
        """With `at`, one that is not past that time. The caller closes it."""
        from fillgate.readmodel.replica import Replica  # the engine is slow to import

        books = self._folder / "books"
        return Replica(self.log, partition, self.partitions, books, self._snapshots, at)

    def replica_of(self, agent: str) -> "Replica":
        return self.replica(partition_for(agent, self.partitions))

    async def aclose(self) -> None:
        self.index.close()
        for replica in self._replicas.values():
            await replica.aclose()


@asynccontextmanager
async def open_read_model(
    log: Log, folder: Path, snapshots: Path | None = None
) -> AsyncIterator[ReadModel]:
    partitions = await log.partitions()
    try:
        async with aclosing(ReadModel(log, partitions, folder, snapshots)) as model:
            yield model
    except DatabaseError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise LogError(
            f"the index in {folder} failed, and was deleted: {error}. Try again"
        ) from None
    except CacheError as error:
        raise LogError(f"{error}. Try again") from None

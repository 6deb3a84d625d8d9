"""The only code that creates an engine or steps it, and so decides where a step runs.

The live gate, replay, what-if and the read model all go through a `Driver`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Self, TypeVar

import structlog

from fillgate.runner.state.snapshots import Position
from fillgate.runner.state.store import Store
from fillgate_core.engine import Engine, EngineState, Inputs, Sealer, StepContext
from fillgate_core.engine.chain import digest
from fillgate_core.engine.state import StoredPolicy
from fillgate_schemas import wire
from fillgate_schemas.policy import Policy
from fillgate_schemas.records import Outgoing
from fillgate_schemas.topics import Topic

T = TypeVar("T")
logger = structlog.get_logger()

_INLINE_RECORDS = 1000
"""A step with no more input than this is too short to be worth handing to a thread."""

# It has one worker, so jobs run in order and a store is never closed under a cancelled step.
_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="engine")


async def on_engine_thread(work: Callable[[], T]) -> T:
    """Runs long work off the event loop, so that the consumer group doesn't think us dead."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work)


class Driver:
    """One partition's engine and its store. Others may read `engine`, but never step it."""

    def __init__(
        self,
        partition: int,
        partitions: int,
        store: Store | None,
        state: EngineState | None = None,
    ) -> None:
        """With no `store`, all evidence stays in memory."""
        self.partition = partition
        self.engine = Engine(partition, partitions, store, state)
        self._store = store

    @classmethod
    def temporary(cls, partition: int, partitions: int, *, policy: Policy | None = None) -> Self:
        """Starts from offset zero, with old evidence in a temporary file until `aclose`.

        `policy` replaces the default policy that an engine starts with.
        """
        state = (
            None if policy is None else EngineState(policies={0: StoredPolicy(wire.encode(policy))})
        )
        return cls(partition, partitions, Store(), state)

    async def step(
        self, context: StepContext, inputs: Inputs, sealer: Sealer | None = None
    ) -> list[Outgoing]:
        """Applies the inputs, and returns the records to write."""
        # A single control record can be slow, since a new policy folds history again.
        may_refold = inputs.get(Topic.CONTROL) or self.engine.partition.is_refolding
        if may_refold or sum(map(len, inputs.values())) > _INLINE_RECORDS:
            return await on_engine_thread(partial(self.engine.step, context, inputs, sealer))
        return self.engine.step(context, inputs, sealer)

    async def finish_work(self, context: StepContext) -> list[Outgoing]:
        """For an engine that commits nothing: steps it until no work is waiting."""
        written = []
        while self.engine.has_work:
            written += await self.step(context, {})
        return written

    @property
    def keeps_snapshots(self) -> bool:
        return self._store is not None and self._store.folder is not None

    async def save_snapshot(
        self, position: Position, audit: Callable[[str], Awaitable[None]] | None = None
    ) -> None:
        """Call it only if `keeps_snapshots`. A folder that can't be written costs only a warning.

        `audit` gets the digest first, so a crash before the save leaves the old snapshot in use.
        """
        store = self._store
        assert store is not None
        draft = None
        with self._warning_of_failure():
            draft = await on_engine_thread(
                partial(store.draft_snapshot, self.engine.state, position)
            )
        if draft is None:
            return
        if audit is not None:
            await audit(digest(draft.content))
        with self._warning_of_failure():
            await on_engine_thread(partial(store.save_snapshot, draft))

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            logger.warning("could not save a snapshot", partition=self.partition, cause=str(error))

    async def aclose(self) -> None:
        if self._store is not None:
            await on_engine_thread(self._store.close)

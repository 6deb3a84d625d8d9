"""The `Reader` of both logs: a bounded buffer that a background task keeps filled."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from operator import attrgetter
from typing import NamedTuple

from fillgate_schemas.records import Record

_AHEAD_RECORDS = 20_000
_AHEAD_BYTES = 16 << 20
_OFFSET = attrgetter("offset")


class Fetched(NamedTuple):
    """Every committed record from the previous fetch's `end` up to this one's."""

    records: list[Record]
    end: int
    size_bytes: int


class PrefetchingReader:
    def __init__(
        self,
        fetches: AsyncGenerator[Fetched, None],
        offset: int,
        wake: asyncio.Event,
        open_readers: set["PrefetchingReader"],
    ) -> None:
        self._position = offset
        self._wake = wake
        self._buffer: deque[Fetched] = deque()
        self._taken_from_first = 0
        self._buffered_records = 0
        self._buffered_bytes = 0
        self._drained = asyncio.Event()
        self._failure: Exception | None = None
        self._task = asyncio.create_task(self._fill(fetches))
        open_readers.add(self)
        self._task.add_done_callback(lambda _: open_readers.discard(self))

    @property
    def position(self) -> int:
        return self._position

    @property
    def ready(self) -> bool:
        return bool(self._buffer) or self._failure is not None

    def take(self, limit: int, until: int | None = None) -> list[Record]:
        if self._failure and not self._buffer and (until is None or self._position < until):
            raise self._failure
        taken: list[Record] = []
        while self._buffer:
            records, end, size_bytes = self._buffer[0]
            first = self._taken_from_first
            stop = min(len(records), first + limit - len(taken))
            if until is not None:
                stop = bisect_left(records, until, first, stop, key=_OFFSET)
            taken += records[first:stop]
            self._taken_from_first = stop
            reached = records[stop].offset if stop < len(records) else end
            self._position = max(self._position, reached if until is None else min(reached, until))
            if self._position < end:
                break
            self._buffer.popleft()
            self._taken_from_first = 0
            self._buffered_records -= len(records)
            self._buffered_bytes -= size_bytes
            self._drained.set()
        return taken

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _fill(self, fetches: AsyncGenerator[Fetched, None]) -> None:
        try:
            async with aclosing(fetches):
                async for fetched in fetches:
                    self._buffer.append(fetched)
                    self._buffered_records += len(fetched.records)
                    self._buffered_bytes += fetched.size_bytes
                    self._wake.set()
                    while (
                        self._buffered_records >= _AHEAD_RECORDS
                        or self._buffered_bytes >= _AHEAD_BYTES
                    ):
                        self._drained.clear()
                        await self._drained.wait()
        except Exception as error:  # `take` raises it, or a failed reader would look idle.
            self._failure = error
            self._wake.set()

"""Finds a partition's last heartbeat without reading its history."""

from contextlib import aclosing

from pydantic import ValidationError

from fillgate.log.port import Log, Shard
from fillgate.log.reading import read_batches
from fillgate_schemas.gates import GATES_RECORD, AuditRef, Heartbeat
from fillgate_schemas.topics import Topic

_FIRST_WINDOW = 32


async def last_heartbeat(log: Log, partition: int) -> tuple[Heartbeat | None, AuditRef | None]:
    """Also gives the newest audit record that it, or an event after it, cites."""
    shard = Shard(Topic.GATES, partition)
    end = (await log.ends([shard]))[shard]
    window, cited = _FIRST_WINDOW, None
    while end > 0:
        start = max(0, end - window)
        async with aclosing(read_batches(log, shard, start, end)) as batches:
            records = [record async for batch in batches for record in batch]
        for record in reversed(records):
            try:
                message = GATES_RECORD.validate_json(record.value or b"")
            except ValidationError:
                continue
            if message.audit is not None and (cited is None or message.audit.seq > cited.seq):
                cited = message.audit
            if isinstance(message, Heartbeat):
                return message, cited
        end, window = start, window * 4
    return None, cited

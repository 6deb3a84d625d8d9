"""Reads one partition's committed records.

Each partition has a consumer of its own. With a shared one, an error in one partition would drop
the records already taken from the others.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka import errors as kafka

from fillgate.log.kafka.clients import DEADLINE_S, Client
from fillgate.log.kafka.cluster import Cluster
from fillgate.log.kafka.errors import UnavailableError, translate
from fillgate.log.kafka.requests import fetch_leniently
from fillgate.log.prefetch import Fetched
from fillgate_schemas.records import Record

_FETCH_BYTES = 1 << 20  # a larger batch is still delivered, on its own
_LONG_POLL_MS = 2000
_RECONNECT_S = 0.25
# `getmany` does not return for a fetch of only transaction markers or aborted records, although
# its position moves. So it is given a time limit, and a short one when such a fetch may be near.
_WAIT_MS, _WAIT_WHILE_BEHIND_MS = 250, 10


async def fetches(
    cluster: Cluster, source: TopicPartition, offset: int
) -> AsyncGenerator[Fetched, None]:
    """Outlasts any outage. A caller that needs to know of one learns of it from `Log.ends`."""
    while True:
        with suppress(UnavailableError):
            async with aclosing(_consume(cluster, source, offset)) as consumed:
                async for fetched in consumed:
                    offset = fetched.end
                    yield fetched
        await asyncio.sleep(_RECONNECT_S)
        with suppress(UnavailableError):
            await cluster.require([source], again=True)


async def _consume(
    cluster: Cluster, source: TopicPartition, offset: int
) -> AsyncGenerator[Fetched, None]:
    """Ends if the broker stops answering or the topic disappears, which aiokafka keeps quiet."""
    client = cluster.connector.client(
        AIOKafkaConsumer,
        isolation_level="read_committed",
        auto_offset_reset="none",  # deleted records must be an error, and not be skipped
        enable_auto_commit=False,
        fetch_max_wait_ms=_LONG_POLL_MS,
        max_partition_fetch_bytes=_FETCH_BYTES,
    )
    consumer = client.api
    consumer.assign([source])
    await client.start(f"read topic {source.topic}")
    try:
        consumer.seek(source, offset)
        heard_at, last_fetch = time.monotonic(), None
        while consumer.partitions_for_topic(source.topic):
            fetched = await _poll(cluster, client, source, offset)
            if fetched.end > offset:
                offset = fetched.end
                yield fetched
            elif consumer.last_poll_timestamp(source) == last_fetch:
                if time.monotonic() > max(heard_at, client.id.throttled_until) + DEADLINE_S:
                    return
                continue
            heard_at, last_fetch = time.monotonic(), consumer.last_poll_timestamp(source)
    finally:
        await client.stop()


async def _poll(
    cluster: Cluster, client: Client[AIOKafkaConsumer], source: TopicPartition, offset: int
) -> Fetched:
    consumer = client.api
    doing = f"read topic {source.topic} partition {source.partition} from offset {offset}"
    stable_end = consumer.last_stable_offset(source)
    is_behind = stable_end is None or offset < stable_end
    try:
        polled = await consumer.getmany(timeout_ms=_WAIT_WHILE_BEHIND_MS if is_behind else _WAIT_MS)
    except (kafka.OffsetOutOfRangeError, kafka.TopicAuthorizationFailedError) as error:
        raise translate(error, doing) from error
    except Exception:  # a batch that aiokafka can't decode; each codec has its own errors
        leader = (await cluster.topic(source.topic)).leaders[source.partition]
        fetched = await cluster.admin.call(
            lambda admin: fetch_leniently(admin, leader, source, offset, _FETCH_BYTES), doing
        )
        consumer.seek(source, fetched.end)
        return fetched
    taken = polled.get(source, ())
    records = [Record(each.offset, each.timestamp, each.key, each.value) for each in taken]
    size_bytes = sum([each.serialized_value_size for each in taken])
    return Fetched(records, await consumer.position(source), size_bytes)

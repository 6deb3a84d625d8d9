"""The least that aiokafka can do.

bare.py fetch SERVERS TOPIC COUNT only reads.
bare.py relay SERVERS PREFIX answers each claim and limit-breaking fill in a transaction.
"""

import asyncio
import json
import sys
import time

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

READING = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
# The gate's own setting. At the default, a transaction that follows another would wait 100 ms.
RETRYING = {"retry_backoff_ms": 25}


async def fetch(servers, topic, count):
    began, seen = None, 0
    async with AIOKafkaConsumer(topic, bootstrap_servers=servers, **READING) as consumer:
        while seen < int(count):
            batches = await consumer.getmany(timeout_ms=1000)
            seen += sum(map(len, batches.values()))
            began = began or (time.monotonic() if seen else None)
        print(json.dumps({"seconds": time.monotonic() - began}))


async def relay(servers, prefix):
    topics, group = [f"{prefix}{name}" for name in ("fills", "prices", "claims")], f"{prefix}relay"
    grouped = {"group_id": group, "enable_auto_commit": False, **READING, **RETRYING}
    async with (
        AIOKafkaConsumer(*topics, bootstrap_servers=servers, **grouped) as consumer,
        AIOKafkaProducer(bootstrap_servers=servers, transactional_id=group, **RETRYING) as producer,
    ):
        offsets = {}
        while True:
            batches = await consumer.getmany(timeout_ms=1000)
            offsets |= {source: batch[-1].offset + 1 for source, batch in batches.items()}
            asked = [r for batch in batches.values() for r in batch if b"probe" in (r.key or b"")]
            if asked:
                async with producer.transaction():
                    for record in asked:
                        await producer.send(f"{prefix}gates", record.value, record.key)
                    await producer.send_offsets_to_transaction(offsets, group)


asyncio.run({"fetch": fetch, "relay": relay}[sys.argv[1]](*sys.argv[2:]))

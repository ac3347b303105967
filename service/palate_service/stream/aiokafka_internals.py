"""The few things that Palate needs from aiokafka and its public interface lacks.

No other file touches aiokafka's private names. Each function has a test that fails if they change.
"""

import asyncio
import random
from collections.abc import Awaitable, Collection
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.metadata import MetadataRequest

CLOSE_SECONDS = 2.0
SILENT_BROKER_SECONDS = 2.0


def forbid_auto_creation(owner: AIOKafkaConsumer | AIOKafkaProducer | AIOKafkaAdminClient) -> None:
    """aiokafka asks the broker to create any missing topic, which then has the wrong settings."""
    client = owner.client if isinstance(owner, AIOKafkaProducer) else owner._client

    async def update_metadata(metadata: Any, topics: Collection[str]) -> bool:
        request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
        brokers = list(metadata.brokers())
        random.shuffle(brokers)
        while brokers:
            broker = brokers.pop()
            with suppress(errors.KafkaError, TimeoutError):
                async with asyncio.timeout(SILENT_BROKER_SECONDS if brokers else None):
                    metadata.update_metadata(await client.send(broker.nodeId, request))
                return True
        return False

    client._metadata_update = update_metadata


async def load_metadata(consumer: AIOKafkaConsumer, topic: str) -> None:
    """Without this, a first request for the topic's offsets fails once and waits 100 ms."""
    await consumer._client.add_topic(topic)


def has_died(consumer: AIOKafkaConsumer) -> bool:
    """A consumer whose fetching task has died raises nothing, and just looks idle."""
    return bool(consumer._fetcher.error_future.done())


async def force_close(client: AIOKafkaConsumer | AIOKafkaProducer | AIOKafkaAdminClient) -> None:
    """`stop` alone waits for a broker that may never answer, and leaks if it is cut short."""
    if isinstance(client, AIOKafkaAdminClient):
        await close_quietly(client.close())
        return
    if isinstance(client, AIOKafkaProducer):
        # What is still queued was never promised, and must not arrive later.
        client._message_accumulator.fail_all(errors.ProducerClosed())
        await close_quietly(client._sender.close())
        await close_quietly(client.stop())
        return
    await close_quietly(client.stop())
    for part in (client._fetcher, client._client):
        if part is not None:
            await close_quietly(part.close())
    for name in ("_coordination_task", "_heartbeat_task", "_commit_refresh_task"):
        if task := getattr(client._coordinator, name, None):
            task.cancel()


async def close_quietly(closing: Awaitable[object]) -> None:
    """Give a clean-up a short time, and ignore its errors. A broken client's may hang or raise."""
    task = asyncio.ensure_future(closing)
    await asyncio.wait([task], timeout=CLOSE_SECONDS)
    task.cancel()
    with suppress(asyncio.CancelledError, asyncio.InvalidStateError):
        task.exception()

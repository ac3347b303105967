"""Writing to Kafka in batches, and waiting for its acknowledgements."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from aiokafka import AIOKafkaProducer, errors

from palate_service.errors import Outage
from palate_service.stream.aiokafka_internals import forbid_auto_creation, force_close
from palate_service.stream.cluster import Cluster
from palate_service.stream.records import Outgoing, now_ms

MAX_BATCH_BYTES = 900_000  # under the broker's default limit on a batch
MIN_BATCH_BYTES = 256
SHRUNK_SECONDS = 60

ByPartition = Mapping[int, Sequence[Outgoing]]


class Publisher:
    """Connects on first use, and again after a failure. It publishes one call at a time."""

    def __init__(self, cluster: Cluster) -> None:
        self.batch_bytes = MAX_BATCH_BYTES
        """How many bytes a batch may hold. It shrinks for a while if Kafka refuses the size."""
        self._shrunk_until = 0.0
        self._cluster, self._connection = cluster, cluster.connection
        self._producer: AIOKafkaProducer | None = None
        self._lock = asyncio.Lock()

    async def publish(self, topic: str, records: ByPartition) -> None:
        await self.publish_together({topic: records})

    async def publish_together(self, topics: Mapping[str, ByPartition]) -> None:
        """Return once Kafka has every partition's records, in order.

        On an `Outage`, each partition may have received a first part of its records.
        """
        topics = {topic: records for topic, records in topics.items() if any(records.values())}
        if not topics:
            return
        async with self._lock:
            try:
                await self._publish(topics)
            except BaseException as failure:
                if isinstance(failure.__cause__, errors.MessageSizeTooLargeError):
                    self.batch_bytes = max(MIN_BATCH_BYTES, self.batch_bytes // 4)
                    self._shrunk_until = time.monotonic() + SHRUNK_SECONDS
                await self.close()
                raise
            if self.batch_bytes < MAX_BATCH_BYTES and time.monotonic() > self._shrunk_until:
                self.batch_bytes = MAX_BATCH_BYTES
                await self.close()

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            await force_close(producer)

    async def _publish(self, topics: Mapping[str, ByPartition]) -> None:
        purpose = f"take records for {' and '.join(topics)}"
        if self._producer is None:
            options = await self._cluster.aiokafka_options()
            self._producer = AIOKafkaProducer(
                enable_idempotence=True, max_batch_size=self.batch_bytes, **options
            )
            forbid_auto_creation(self._producer)
            async with self._connection.attempt(purpose):
                await self._producer.start()
        producer = self._producer
        topic_partitions = [
            (topic, partition) for topic, records in topics.items() for partition in records
        ]
        # One batch per partition at a time, so that none can overtake one that fails.
        for wave in zip_longest(*(_batches(producer, topics[t][p]) for t, p in topic_partitions)):
            async with self._connection.attempt(purpose):
                for topic, records in topics.items():
                    if not await producer.partitions_for(topic) >= records.keys():
                        raise Outage(f"The partitions of {topic} have changed.")
                deliveries = [
                    await producer.send_batch(batch, topic, partition=partition)
                    for (topic, partition), batch in zip(topic_partitions, wave, strict=True)
                    if batch is not None
                ]
                await asyncio.gather(*deliveries)


def _batches(producer: AIOKafkaProducer, records: Sequence[Outgoing]) -> Iterator[Any]:
    now = now_ms()
    batch = producer.create_batch()
    for key, value, headers in records:
        while batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
            yield batch
            batch = producer.create_batch()
    if records:
        yield batch

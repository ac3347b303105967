"""Reading partitions directly, outside any consumer group."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition

from palate_service.errors import Outage
from palate_service.stream.cluster import Cluster
from palate_service.stream.connection import (
    TIMEOUT_SECONDS,
    Connection,
    close_consumer,
    next_records,
)
from palate_service.stream.records import Incoming

WAIT_MS = 200
MAX_RECORDS = 2000


class Reader:
    def __init__(
        self,
        connection: Connection,
        consumer: AIOKafkaConsumer,
        topic: str,
        starts: Mapping[int, int],
    ) -> None:
        self.positions = dict(starts)
        """The next offset to be read on each partition."""
        self._connection = connection
        self._consumer = consumer
        self._topic = topic

    async def read(self) -> list[Incoming]:
        """The next records, or none if a short wait brings none."""
        async with self._connection.attempt(f"give the records of {self._topic}"):
            fetched = await next_records(self._consumer, WAIT_MS, MAX_RECORDS)
            for partition in self._consumer.assignment():
                self.positions[partition.partition] = await self._consumer.position(partition)
        return [record for records in fetched.values() for record in records]

    async def until(self, ends: Mapping[int, int]) -> AsyncIterator[Incoming]:
        """The records below these offsets. The reader is spent afterwards."""
        idle_reads = 0
        while any(self.positions[partition] < end for partition, end in ends.items()):
            records = await self.read()
            for record in records:
                if record.offset < ends[record.partition]:
                    yield record
            await asyncio.sleep(0)  # fetched records come without a pause
            idle_reads = 0 if records else idle_reads + 1
            if idle_reads * WAIT_MS > TIMEOUT_SECONDS * 1000:
                raise Outage(f"Kafka stopped giving the records of {self._topic}.")


@asynccontextmanager
async def reading(
    connection: Connection, topic: str, starts: Mapping[int, int]
) -> AsyncIterator[Reader]:
    """Read from these offsets, or from a partition's earliest if the offset is gone."""
    consumer = connection.consumer(fetch_max_wait_ms=WAIT_MS, max_partition_fetch_bytes=4 << 20)
    try:
        async with connection.attempt(f"give the records of {topic}"):
            await consumer.start()
            consumer.assign([TopicPartition(topic, partition) for partition in starts])
            for partition, offset in starts.items():
                consumer.seek(TopicPartition(topic, partition), offset)
        yield Reader(connection, consumer, topic, starts)
    finally:
        await close_consumer(consumer)


async def whole_topic(cluster: Cluster, name: str) -> AsyncIterator[Incoming]:
    """Every record that a one-partition topic holds now."""
    earliest, end = (await cluster.spans(await cluster.topic(name)))[0]
    async with reading(cluster.connection, name, {0: earliest}) as reader:
        async for record in reader.until({0: end}):
            yield record

"""Reading a topic's partitions from known offsets, a bounded amount at a time."""

import asyncio
import heapq
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Mapping
from contextlib import aclosing, asynccontextmanager, closing, suppress
from math import inf
from typing import Any

import confluent_kafka
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition, errors

from palate_service.errors import Outage
from palate_service.stream.aiokafka_internals import forbid_auto_creation, force_close, has_died
from palate_service.stream.cluster import Cluster
from palate_service.stream.connection import TIMEOUT_SECONDS, Connection
from palate_service.stream.records import Incoming

WAIT_MS = 200
MAX_RECORDS = 4000
# A small compressed fetch can expand to gigabytes, so records are expanded a few at a time.
MAX_BYTES = 16 << 20
RECORDS_PER_STEP = 32
LOOKUP_BYTES = 64 << 10  # of one fetch, when only a few of its records may be wanted

Fetched = dict[int, list[Incoming]]


async def new_consumer(cluster: Cluster, **options: Any) -> AIOKafkaConsumer:
    """A started consumer, to be closed by `force_close`."""
    consumer = AIOKafkaConsumer(
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        **await cluster.aiokafka_options(),
        **options,
    )
    forbid_auto_creation(consumer)
    try:
        async with cluster.connection.attempt("accept a consumer"):
            await consumer.start()
    except BaseException:
        await force_close(consumer)
        raise
    return consumer


class Reader:
    def __init__(self, connection: Connection, consumer: AIOKafkaConsumer, topic: str) -> None:
        self.positions: dict[int, int] = {}
        """The next offset to be read on each partition."""
        self._connection, self._consumer, self._topic = connection, consumer, topic

    def seek(self, offsets: Mapping[int, int]) -> None:
        self.positions = dict(offsets)
        for tp in self._consumer.assignment():
            if tp.partition in offsets:
                self._consumer.seek(tp, offsets[tp.partition])

    async def read(self, wait_ms: int = WAIT_MS, only: Collection[int] = ()) -> Fetched:
        """The next records, of all partitions or `only` these. Empty after a quiet wait."""
        async with self._connection.attempt(f"give the records of {self._topic}"):
            try:
                fetched = await self._fetch(wait_ms, [self._topic_partition(n) for n in only])
            except UnicodeDecodeError:
                return await self._read_past_bad_header()
            # Positions also move past aborted transactions, which bring no records.
            for number in fetched or self.positions:
                tp = self._topic_partition(number)
                self.positions[number] = await self._consumer.position(tp)
        return fetched

    async def until(self, ends: Mapping[int, int]) -> AsyncIterator[Incoming]:
        """The records below these offsets. The reader is spent afterwards."""
        while unfinished := [n for n, end in ends.items() if self.positions[n] < end]:
            for number, records in (await self._read_some(unfinished)).items():
                for record in records:
                    if record.offset < ends[number]:
                        yield record

    async def at(self, partition: int, offsets: Collection[int]) -> AsyncIterator[Incoming]:
        """The records at these offsets, less any that compaction has removed."""
        for offset in sorted(offsets):
            if self.positions[partition] < offset:
                self.seek({partition: offset})
            while self.positions[partition] <= offset:
                for record in (await self._read_some([partition])).get(partition, []):
                    if record.offset in offsets:
                        yield record

    async def in_time_order(self, ends: Mapping[int, int]) -> AsyncIterator[Incoming]:
        """As `until`, but with the partitions merged by their records' timestamps."""
        queues: dict[int, deque[Incoming]] = {number: deque() for number in ends}
        fronts = [(-inf, number) for number in sorted(ends)]  # a heap of each queue's first time
        while fronts:
            number = fronts[0][1]
            if queue := queues[number]:
                yield queue.popleft()
            while not queue and self.positions[number] < ends[number]:
                records = (await self._read_some([number])).get(number, [])
                queue.extend(record for record in records if record.offset < ends[number])
            if queue:
                heapq.heapreplace(fronts, (queue[0].timestamp, number))
            else:
                heapq.heappop(fronts)

    async def _read_some(self, partitions: Collection[int]) -> Fetched:
        """Read partitions that are known to hold more."""
        await asyncio.sleep(0)  # fetched records come without a pause, and others need the loop
        before = dict(self.positions)
        for _ in range(round(TIMEOUT_SECONDS * 1000 / WAIT_MS)):
            fetched = await self.read(only=partitions)
            if self.positions != before:
                return fetched
        raise Outage(f"Kafka stopped giving the records of {self._topic}.")

    async def _fetch(self, wait_ms: int, topic_partitions: list[TopicPartition]) -> Fetched:
        if has_died(self._consumer):
            raise errors.ConsumerStoppedError
        fetched: Fetched = defaultdict(list)
        size = 0
        for _ in range(MAX_RECORDS // RECORDS_PER_STEP):
            step = await self._consumer.getmany(
                *topic_partitions,
                timeout_ms=0 if fetched else wait_ms,
                max_records=RECORDS_PER_STEP,
            )
            for tp, records in step.items():
                fetched[tp.partition] += records
                size += sum(map(size_of, records))
            if size > MAX_BYTES or sum(map(len, step.values())) < RECORDS_PER_STEP:
                break
        return dict(fetched)

    async def _read_past_bad_header(self) -> Fetched:
        """Kafka accepts a header name that is not UTF-8, and aiokafka cannot get past one."""
        options = self._connection.confluent_options
        fetched = await asyncio.to_thread(_read_by_librdkafka, options, self._topic, self.positions)
        self.seek(self.positions | {n: records[-1].offset + 1 for n, records in fetched.items()})
        return fetched

    def _topic_partition(self, partition: int) -> TopicPartition:
        return TopicPartition(self._topic, partition)


def size_of(record: Incoming) -> int:
    size = len(record.key or b"") + len(record.value or b"")
    for name, value in record.headers:
        size += len(name) + len(value or b"")
    return size


def _read_by_librdkafka(options: dict[str, Any], topic: str, starts: dict[int, int]) -> Fetched:
    """Some records from these offsets on. One with a bad header name loses its headers."""
    own = {"group.id": topic, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    own |= {"max.partition.fetch.bytes": 32 << 10, "queued.max.messages.kbytes": MAX_BYTES >> 10}
    fetched: Fetched = defaultdict(list)
    size = 0
    with closing(confluent_kafka.Consumer(options | own | {"fetch.wait.max.ms": 10})) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(topic, *start) for start in starts.items()])
        for _ in range(MAX_RECORDS):
            message: Any = consumer.poll(0.05 if fetched else TIMEOUT_SECONDS / 2)
            if message is None or size > MAX_BYTES:
                break
            if not message.error():
                headers: Any = []
                with suppress(UnicodeDecodeError, SystemError):
                    headers = message.headers() or []
                tp, (kind, at) = (message.partition(), message.offset()), message.timestamp()
                content = message.key(), message.value(), None, 0, len(message), headers
                fetched[tp[0]].append(ConsumerRecord(topic, *tp, at, kind - 1, *content))
                size += len(message)
    return dict(fetched)


@asynccontextmanager
async def reading(
    cluster: Cluster,
    topic: str,
    starts: Mapping[int, int],
    fetch_bytes: int = 4 << 20,
    fetch_wait_ms: int = WAIT_MS,
) -> AsyncIterator[Reader]:
    """Read outside any group, from these offsets, or from the earliest if they are gone."""
    consumer = await new_consumer(
        cluster, fetch_max_wait_ms=fetch_wait_ms, max_partition_fetch_bytes=fetch_bytes
    )
    try:
        consumer.assign([TopicPartition(topic, partition) for partition in starts])
        reader = Reader(cluster.connection, consumer, topic)
        reader.seek(starts)
        yield reader
    finally:
        await force_close(consumer)


async def read_range(
    cluster: Cluster, topic: str, ranges: Mapping[int, tuple[int, int]]
) -> AsyncGenerator[Incoming]:
    """Each partition's records from its first offset up to, but not including, its second."""
    ranges = {number: (start, end) for number, (start, end) in ranges.items() if start < end}
    if ranges:
        starts = {n: start for n, (start, _) in ranges.items()}
        async with reading(cluster, topic, starts) as reader:
            async for record in reader.until({n: end for n, (_, end) in ranges.items()}):
                yield record


async def read_offsets(
    cluster: Cluster, topic: str, offsets: Collection[int]
) -> AsyncGenerator[Incoming]:
    """The records at these offsets of a one-partition topic, less any that it no longer has."""
    if offsets:
        async with reading(cluster, topic, {0: min(offsets)}, LOOKUP_BYTES) as reader:
            async for record in reader.at(0, offsets):
                yield record


async def read_topic(
    cluster: Cluster, name: str, partitions: Collection[int] | None = None, last: int | None = None
) -> AsyncGenerator[Incoming]:
    """What a topic holds now, or only these partitions, or only the `last` so many of each."""
    held = await cluster.offset_ranges(await cluster.topic(name))
    ranges = {
        number: (earliest if last is None else max(earliest, end - last), end)
        for number, (earliest, end) in enumerate(held)
        if partitions is None or number in partitions
    }
    async with aclosing(read_range(cluster, name, ranges)) as records:
        async for record in records:
            yield record

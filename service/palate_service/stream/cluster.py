"""Questions for Kafka about topics and groups."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, Self

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.admin import CreateTopicsRequest
from aiokafka.protocol.commit import OffsetFetchRequest

from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers
from palate_service.stream.connection import Connection, close_consumer, quietly
from palate_service.stream.topic_metadata import TopicMetadataRequest
from palate_service.topics import TopicPlan

MAX_REPLICAS = 3
# A new or restarted Kafka answers with these for a moment.
COORDINATOR_STARTING = (
    errors.GroupCoordinatorNotAvailableError,
    errors.GroupLoadInProgressError,
    errors.NotCoordinatorForGroupError,
)
COORDINATOR_RETRY_SECONDS = 0.1


class Topic(NamedTuple):
    name: str
    id: str
    partitions: int


class Span(NamedTuple):
    """The offsets that a partition holds."""

    earliest: int
    end: int


class NoSuchTopic(Outage):
    def __init__(self, name: str) -> None:
        super().__init__(f"Kafka has no topic {name}. A starting worker creates Palate's own.")


class Cluster:
    """Connects on first use, and again after a failure."""

    def __init__(self, servers: Servers) -> None:
        self.connection = Connection(servers)
        self._clients: tuple[AIOKafkaAdminClient, AIOKafkaConsumer] | None = None
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def topic(self, name: str) -> Topic:
        async with self._asking(f"describe {name}") as (admin, _):
            try:
                response = await admin._send_request(TopicMetadataRequest(name))
            except NotImplementedError:
                raise UserError("Palate needs Kafka 2.8 or later, for its topic ids.") from None
        code, _, high, low, _, partitions, *_ = response.topics[0]
        if code == errors.UnknownTopicOrPartitionError.errno:
            raise NoSuchTopic(name)
        if code:
            raise Outage(f"Kafka would not describe {name}: {errors.for_code(code).__name__}.")
        return Topic(name, f"{high % 2**64:016x}{low % 2**64:016x}", len(partitions))

    async def create(self, plan: TopicPlan) -> None:
        async with self._asking(f"create {plan.name}") as (admin, _):
            replicas = min(MAX_REPLICAS, len(admin._client.cluster.brokers()))
            topic: Any = (plan.name, plan.partitions, replicas, [], list(plan.config.items()))
            response = await admin._send_request(CreateTopicsRequest([topic], 5000, False))
        code = response.topic_errors[0][1]
        if code not in (0, errors.TopicAlreadyExistsError.errno):
            raise Outage(
                f"Kafka would not create {plan.name}: {errors.for_code(code).__name__}. "
                "Have an administrator create the topics that `palate topics` lists."
            )

    async def spans(self, topic: Topic) -> list[Span]:
        partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
        async with self._asking(f"give the offsets of {topic.name}") as (_, consumer):
            await consumer._client.add_topic(topic.name)  # or it fails once, and waits 100 ms
            earliest = await consumer.beginning_offsets(partitions)
            ends = await consumer.end_offsets(partitions)
        return [Span(earliest[partition], ends[partition]) for partition in partitions]

    async def offset_at(self, topic: Topic, partition: int, seconds: float) -> int | None:
        """The offset of the first record from this time on."""
        wanted = TopicPartition(topic.name, partition)
        async with self._asking(f"give the offsets of {topic.name}") as (_, consumer):
            found = (await consumer.offsets_for_times({wanted: round(seconds * 1000)}))[wanted]
        return found.offset if found else None

    async def commits(self, group: str, topic: Topic) -> dict[int, tuple[int, str]]:
        """The group's offset and note on each partition, unless made on an earlier topic."""
        request = OffsetFetchRequest(group, [(topic.name, list(range(topic.partitions)))])
        async with self._asking(f"give the offsets of group {group}") as (admin, _):
            found = await _committed_offsets(admin, group, request)
        commits = {}
        for partition, offset, metadata, _ in found:
            topic_id, _, note = (metadata or "").partition(" ")
            # Kafka's own tools, resetting a group, write no id.
            if offset >= 0 and topic_id in (topic.id, ""):
                commits[partition] = offset, note
        return commits

    @asynccontextmanager
    async def _asking(self, purpose: str) -> AsyncIterator[tuple[Any, Any]]:
        clients = self._clients
        try:
            async with self.connection.attempt(purpose):
                clients = clients or await self._connect()
                yield clients
        except Outage:
            if clients is self._clients:
                await self.close()
            raise

    async def _connect(self) -> tuple[Any, Any]:
        async with self._connecting:
            if self._clients is None:
                clients = AIOKafkaAdminClient(**self.connection.options), self.connection.consumer()
                try:
                    for client in clients:
                        await client.start()
                except BaseException:
                    await _close(*clients)
                    raise
                self._clients = clients
            return self._clients

    async def close(self) -> None:
        clients, self._clients = self._clients, None
        if clients:
            await _close(*clients)


async def _committed_offsets(admin: Any, group: str, request: OffsetFetchRequest) -> list[Any]:
    while True:
        with suppress(*COORDINATOR_STARTING):
            response = await admin._send_request(request, await admin.find_coordinator(group))
            found = [row for _, rows in response.topics for row in rows]
            # aiokafka's own call would read a refusal as a group that has committed nothing.
            for code in filter(None, [response.error_code, *(row[-1] for row in found)]):
                raise errors.for_code(code)
            return found
        await asyncio.sleep(COORDINATOR_RETRY_SECONDS)


async def _close(admin: AIOKafkaAdminClient, consumer: AIOKafkaConsumer) -> None:
    await asyncio.gather(quietly(admin.close()), close_consumer(consumer))

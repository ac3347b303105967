"""One stay in a consumer group."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, TopicPartition, errors

from palate_service.errors import Outage
from palate_service.stream.agent import Claim, Pace
from palate_service.stream.cluster import Topic
from palate_service.stream.connection import Connection, close_consumer, hold_fetches, next_records
from palate_service.stream.records import Incoming
from palate_service.topics import Subscription

SESSION_MS = 8000  # how long a dead worker's partitions wait
REBALANCE_MS = 15_000
JOIN_SECONDS = 30
MAX_RECORDS = 4000


class Membership(ConsumerRebalanceListener):
    def __init__(
        self,
        connection: Connection,
        subscription: Subscription,
        pace: Pace,
        hand_over: Callable[[], Awaitable[None]],
    ) -> None:
        self.generation = 0
        """Rises whenever the partitions are taken away or given."""
        self._connection, self._pace, self._hand_over = connection, pace, hand_over
        self._group, self._topic = subscription.group, subscription.topic
        self._assigned = asyncio.Event()
        self._committed: dict[int, tuple[int, str]] = {}
        self._consumer = connection.consumer(
            group_id=self._group,
            session_timeout_ms=SESSION_MS,
            heartbeat_interval_ms=1000,
            rebalance_timeout_ms=REBALANCE_MS,
            max_partition_fetch_bytes=pace.partition_bytes,
            fetch_max_bytes=pace.batch_bytes,
            fetch_min_bytes=pace.least_bytes,
            fetch_max_wait_ms=pace.wait_ms,
        )

    async def join(self) -> None:
        async with self._connection.attempt(f"admit a member to {self._group}"):
            await self._consumer.start()
            self._wants_records = hold_fetches(self._consumer)
            self._consumer.subscribe([self._topic], listener=self)

    async def leave(self) -> None:
        await close_consumer(self._consumer)

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        if self._assigned.is_set():
            self._assigned.clear()
            self.generation += 1
            await self._hand_over()

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._committed = {}
        self.generation += 1
        self._assigned.set()

    async def assignment(self) -> list[int]:
        """The partitions given to this member, paused until `start_at`."""
        for _ in range(JOIN_SECONDS):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._assigned.wait(), 1)
            if self._assigned.is_set():
                assigned = self._consumer.assignment()
                self._consumer.pause(*assigned)
                return sorted(partition.partition for partition in assigned)
            async with self._connection.attempt(f"admit a member to {self._group}"):
                self._consumer._coordinator.check_errors()
        raise Outage(f"Kafka did not finish rebalancing {self._group}.")

    def start_at(self, claims: Mapping[int, Claim]) -> None:
        for partition in self._consumer.assignment():
            if claim := claims.get(partition.partition):
                self._consumer.seek(partition, claim.position)
                self._consumer.resume(partition)

    async def fetch(self, claims: Mapping[int, Claim]) -> dict[int, list[Incoming]]:
        """The next records, with the claims moved past them. Void if `generation` has changed."""
        generation = self.generation
        self._wants_records.set()
        try:
            return await self._fetch(claims)
        except Outage:
            # A slow rebalance holds the fetch up. Leaving now would start another.
            if generation == self.generation:
                raise
            return {}

    async def _fetch(self, claims: Mapping[int, Claim]) -> dict[int, list[Incoming]]:
        async with self._connection.attempt(f"give the records of {self._topic}"):
            fetched = await next_records(self._consumer, self._pace.wait_ms, MAX_RECORDS)
            left = sum(self._records_from(p, some[-1].offset + 1) for p, some in fetched.items())
            if fetched and not left:
                self._wants_records.clear()  # in a backlog, fetching ahead makes nothing staler
            # Positions also move past aborted transactions, which bring no records.
            for partition in fetched or self._consumer.assignment():
                if self._assigned.is_set() and partition.partition in claims:
                    claims[partition.partition].position = await self._consumer.position(partition)
        return {partition.partition: records for partition, records in fetched.items()}

    async def commit(self, topic: Topic, claims: Mapping[int, Claim]) -> None:
        wanted = {
            partition: (claim.acknowledged, f"{topic.id} {claim.note}")
            for partition, claim in claims.items()
        }
        changed = {
            TopicPartition(topic.name, partition): commit
            for partition, commit in wanted.items()
            if commit != self._committed.get(partition)
        }
        if changed:
            self._wants_records.set()  # the next batch can be on its way meanwhile
            async with self._connection.attempt(f"commit the offsets of {self._group}"):
                # Either means a rebalance, after which the new owner repeats a little.
                with suppress(errors.CommitFailedError, errors.IllegalStateError):
                    await self._consumer.commit(changed)
                    self._committed = wanted

    def lag(self, claims: Mapping[int, Claim]) -> int:
        return sum(
            self._records_from(partition, claim.acknowledged)
            for partition in self._consumer.assignment()
            if (claim := claims.get(partition.partition))
        )

    def _records_from(self, partition: TopicPartition, offset: int) -> int:
        return max(0, int(self._consumer.last_stable_offset(partition) or 0) - offset)

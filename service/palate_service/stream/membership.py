"""Membership of a consumer group, from joining it to leaving it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import chain
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from palate_service.errors import Outage
from palate_service.stream.agent import Agent
from palate_service.stream.aiokafka_internals import force_close
from palate_service.stream.cluster import Cluster, Commit, Topic
from palate_service.stream.reader import Fetched, Reader, new_consumer, size_of

SESSION_MS = 8000  # how long a dead worker's partitions wait
REBALANCE_MS = 15_000
JOIN_SECONDS = 30

log = logging.getLogger("palate")


class MembershipLost(Outage):
    """The consumer has failed, and only a new one will do."""


class Membership(ConsumerRebalanceListener):
    def __init__(
        self,
        cluster: Cluster,
        consumer: AIOKafkaConsumer,
        agent: Agent,
        topic: Topic,
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        self.topic = topic
        self.generation = 0
        """Rises whenever the partitions are taken away or given."""
        self.reader = Reader(cluster.connection, consumer, topic.name)
        self._connection, self._consumer = cluster.connection, consumer
        self._on_revoked = on_revoked
        self._group, self._options = agent.group, agent.fetch_options
        self._assigned = asyncio.Event()
        self._committed: Mapping[int, Commit] = {}
        consumer.subscribe([topic.name], listener=self)

    @classmethod
    async def join(
        cls, cluster: Cluster, agent: Agent, on_revoked: Callable[[], Awaitable[None]]
    ) -> Self:
        topic, options = await cluster.topic(agent.topic), agent.fetch_options
        consumer = await new_consumer(
            cluster,
            group_id=agent.group,
            session_timeout_ms=SESSION_MS,
            heartbeat_interval_ms=1000,
            rebalance_timeout_ms=REBALANCE_MS,
            max_partition_fetch_bytes=options.partition_bytes,
            fetch_max_bytes=options.batch_bytes,
            fetch_min_bytes=options.min_bytes,
            fetch_max_wait_ms=options.wait_ms,
        )
        return cls(cluster, consumer, agent, topic, on_revoked)

    async def leave(self) -> None:
        await force_close(self._consumer)

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        if self._assigned.is_set():
            self._assigned.clear()
            self.generation += 1
            await self._on_revoked()

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        log.debug(
            "%s has been assigned partitions %s.",
            self._group,
            sorted(p.partition for p in assigned),
        )
        self._consumer.pause(*assigned)  # until the agent has said where to read them
        self._committed = {}
        self.generation += 1
        self._assigned.set()

    async def partitions(self) -> list[int]:
        """This member's partitions, once the group has given it its share."""
        for _ in range(JOIN_SECONDS):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._assigned.wait(), 1)
            if self._assigned.is_set():
                return sorted(tp.partition for tp in self._consumer.assignment())
            try:
                async with self._connection.attempt(f"admit a member to {self._group}"):
                    with suppress(TimeoutError):  # a poll is what raises the group's errors
                        await asyncio.wait_for(self._consumer.getmany(), 0.01)
            except Outage as outage:
                raise MembershipLost(str(outage)) from outage
        raise MembershipLost(f"Kafka did not finish rebalancing {self._group}.")

    async def fetch(self) -> Fetched:
        """The next records. They are void if `generation` has changed meanwhile."""
        generation = self.generation
        self._consumer.resume(*self._consumer.assignment())
        try:
            records = await self._read(generation)
        except Outage as outage:
            # A slow rebalance holds the fetch up. Leaving now would start another.
            if generation == self.generation:
                raise MembershipLost(str(outage)) from outage
            return {}
        # Fetching ahead would make the next batch stale by the time it is wanted, unless there is
        # a backlog anyway.
        if records and not self._has_more(records):
            self._consumer.pause(*self._consumer.assignment())
        return records

    async def commit(self, commits: Mapping[int, Commit]) -> None:
        changed = {
            TopicPartition(self.topic.name, n): (
                commit.offset,
                f"{self.topic.id} {commit.metadata}",
            )
            for n, commit in commits.items()
            if commit != self._committed.get(n)
        }
        if changed:
            async with self._connection.attempt(f"commit the offsets of {self._group}"):
                # Either means a rebalance, after which the new owner repeats a little.
                with suppress(errors.CommitFailedError, errors.IllegalStateError):
                    await self._consumer.commit(changed)
                    self._committed = commits

    def lag(self, offsets: Mapping[int, int]) -> int:
        """How many records lay past these offsets at the last fetch."""
        return sum(
            max(0, int(self._consumer.last_stable_offset(tp) or 0) - offsets[tp.partition])
            for tp in self._consumer.assignment()
            if tp.partition in offsets
        )

    async def _read(self, generation: int) -> Fetched:
        records = latest = await self.reader.read(self._options.wait_ms)
        room = self._options.backlog_bytes
        while room > 0 and generation == self.generation and self._has_more(latest):
            if (room := room - sum(map(size_of, chain(*latest.values())))) > 0:
                latest = await self.reader.read(self._options.wait_ms)
                records = {n: records.get(n, []) + latest.get(n, []) for n in records | latest}
        return records

    def _has_more(self, records: Fetched) -> bool:
        """Whether their partitions held more at the last fetch."""
        return self.lag({n: self.reader.positions[n] for n in records}) > 0

"""An agent's share of a topic, fetched in batches and committed only when they are done."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from palate_service.errors import Outage
from palate_service.health import Health
from palate_service.metrics import Metrics
from palate_service.stream.agent import Agent, Batch, Claim
from palate_service.stream.claims import claim_partitions
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.membership import Membership

COMMIT_SECONDS = 0.2
HANDOVER_SECONDS = 4.0


class Feed:
    def __init__(self, agent: Agent, cluster: Cluster, health: Health, metrics: Metrics) -> None:
        self._subscription, self._pace = agent.subscription, agent.pace
        self._cluster, self._health = cluster, health
        self._lag = metrics.lag.labels(self._subscription.group)
        self._membership: Membership | None = None
        self._topic: Topic | None = None
        self._first_topic_id: str | None = None
        self._topic_checked_at = self._committed_at = self._next_turn_at = 0.0
        self._claims: dict[int, Claim] | None = None
        self._generation = 0
        self._finished = False
        self._busy = asyncio.Lock()
        health.report(self._subscription.group, "Joining the consumer groups.", logging.DEBUG)

    async def next_batch(self) -> Batch:
        if (early := self._next_turn_at - time.monotonic()) > 0:
            await asyncio.sleep(early)
        while not self._finished:
            try:
                if (batch := await self._fetch()) and not self._finished:
                    return batch
            except Outage as outage:
                self._health.report(self._subscription.group, str(outage))
                await self.leave()
                await self._health.suffer(self._subscription.group, outage)
        raise StopAsyncIteration

    @asynccontextmanager
    async def acknowledging(self, batch: Batch) -> AsyncIterator[None]:
        """Acknowledge the batch if the block succeeds. After an `Outage`, it will come again."""
        try:
            async with self._busy:
                yield
                if batch.claims is self._claims:
                    await self._acknowledge(batch)
        except Outage as outage:
            self._claims = None
            await self._health.suffer(self._subscription.group, outage)

    async def finish(self) -> None:
        """Give no more batches, and commit the last."""
        self._finished = True
        await self._hand_over()

    async def _fetch(self) -> Batch | None:
        if self._membership is None or self._topic is None:
            self._topic = await self._cluster.topic(self._subscription.topic)
            self._first_topic_id = self._first_topic_id or self._topic.id
            self._membership = Membership(
                self._cluster.connection, self._subscription, self._pace, self._hand_over
            )
            await self._membership.join()
        membership, topic = self._membership, self._topic

        if self._claims is None or self._generation != membership.generation:
            partitions = await membership.assignment()
            self._generation = membership.generation
            if max(partitions, default=0) >= topic.partitions:  # it has just gained some
                await self.leave()
                return None
            is_new = topic.id != self._first_topic_id
            self._claims = await claim_partitions(
                self._cluster, self._subscription, topic, partitions, from_earliest=is_new
            )
            batch = Batch(topic, self._claims, {}, is_takeover=True)
        else:
            claims = self._claims
            batch = Batch(topic, claims, await membership.fetch(claims))
            if batch.records:
                self._next_turn_at = time.monotonic() + self._pace.least_turn_seconds

        # Checked after the fetch, so that it vouches for the records in hand.
        if not await self._topic_is_unchanged():
            await self.leave()
            return None
        is_current = batch.claims is self._claims and self._generation == membership.generation
        return batch if is_current else None

    async def _topic_is_unchanged(self) -> bool:
        now = time.monotonic()
        if now - self._topic_checked_at < self._pace.topic_check_seconds:
            return True
        self._topic_checked_at = now
        return await self._cluster.topic(self._subscription.topic) == self._topic

    async def _acknowledge(self, batch: Batch) -> None:
        assert self._membership
        if batch.is_takeover:
            if self._generation == self._membership.generation:
                self._membership.start_at(batch.claims)
        else:
            for claim in batch.claims.values():
                if not claim.held:
                    claim.acknowledged = max(claim.acknowledged, claim.position)
            if batch.shows_health:
                self._health.clear(self._subscription.group)
        if time.monotonic() - self._committed_at > COMMIT_SECONDS:
            await self._commit()

    async def _commit(self) -> None:
        membership, claims = self._membership, self._claims  # either may go while Kafka answers
        if membership and self._topic and claims is not None:
            self._lag.set(membership.lag(claims))
            await membership.commit(self._topic, claims)
            self._committed_at = time.monotonic()

    async def _hand_over(self) -> None:
        """Let the batch in hand finish and commit it, so that the next owner need not repeat it."""
        with suppress(Outage, TimeoutError):
            async with asyncio.timeout(HANDOVER_SECONDS), self._busy:
                await self._commit()
        self._claims = None

    async def leave(self) -> None:
        membership, self._membership, self._claims = self._membership, None, None
        if membership:
            await membership.leave()

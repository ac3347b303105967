"""An agent's share of a topic, fetched in batches and committed only when they are done."""

import asyncio
import logging
import time
from contextlib import suppress

from prometheus_client import Gauge

from palate_service.errors import Outage
from palate_service.monitoring.health import Health
from palate_service.stream.agent import Agent, Assignment, Batch
from palate_service.stream.cluster import Cluster, Commit, NoSuchTopic
from palate_service.stream.membership import SESSION_MS, Membership, MembershipLost

COMMIT_SECONDS = 0.2
HANDOVER_SECONDS = 4.0

log = logging.getLogger("palate")


class Feed:
    """Call `next_batch` and `process` in turn."""

    def __init__(self, agent: Agent, cluster: Cluster, health: Health, lag: Gauge) -> None:
        self.agent = agent
        self._cluster, self._health, self._lag = cluster, health, lag
        self._member: Membership | None = None
        self._generation: int | None = None  # of the assignment that the agent has taken over
        self._commits: dict[int, Commit] = {}
        self._failed_at: dict[int, int] = {}  # the positions after the batch that last failed
        self._topic_checked_at = self._committed_at = self._next_fetch_at = 0.0
        self._is_finished = False
        self._processing = asyncio.Lock()
        health.report(agent.group, "Joining the consumer groups.", logging.DEBUG)

    async def next_batch(self) -> Batch:
        if (early := self._next_fetch_at - time.monotonic()) > 0:
            await asyncio.sleep(early)
        while not self._is_finished:
            try:
                if (batch := await self._fetch()) and not self._is_finished:
                    return batch
            except Outage as outage:
                await self._recover(outage)
        raise StopAsyncIteration

    async def process(self, batch: Batch) -> None:
        """Have the agent process the batch, and commit it. After an `Outage` it will come again."""
        try:
            async with self._processing:
                await self.agent.process(batch)
                self._note_progress(batch.positions)
                if time.monotonic() - self._committed_at > COMMIT_SECONDS:
                    await self._commit()
        except Outage as outage:
            self._failed_at = batch.positions
            await self._recover(outage)
            return
        # A retry may be cut into several batches, and only the last shows that the trouble is over.
        if all(batch.positions.get(n, end) >= end for n, end in self._failed_at.items()):
            self._failed_at = {}
            self._health.clear(self.agent.group)

    async def finish(self) -> None:
        """Give no more batches, commit the last, and leave the group."""
        self._is_finished = True
        await self._hand_over()
        await self._leave()

    async def _fetch(self) -> Batch | None:
        """The next batch, or None if the group or the topic has changed."""
        if self._member is None:
            self._member = await Membership.join(self._cluster, self.agent, self._hand_over)
        member, options = self._member, self.agent.fetch_options
        if self._generation != member.generation:
            await self._take_over(member)
            return None
        records = await member.fetch()
        if records:
            self._next_fetch_at = time.monotonic() + options.min_interval_seconds
        # Checked after the fetch, so that it vouches for the records in hand.
        if time.monotonic() - self._topic_checked_at > options.topic_check_seconds:
            await self._check_topic(member)
        is_current = member is self._member and self._generation == member.generation
        return Batch(member.topic, records, dict(member.reader.positions)) if is_current else None

    async def _take_over(self, member: Membership) -> None:
        self._commits = {}
        partitions, generation = await member.partitions(), member.generation
        await self._check_topic(member)
        if member is not self._member or max(partitions, default=0) >= member.topic.partitions:
            await self._leave()
            return
        commits = await self._cluster.commits(self.agent.group, member.topic)
        ranges = await self._cluster.offset_ranges(member.topic)
        assignment = Assignment(member.topic, {n: ranges[n] for n in partitions}, commits)
        self._report_expired(assignment)
        starts = await self.agent.take_over(assignment)
        if generation == member.generation:
            member.reader.seek(starts)
            self._generation = generation
            self._failed_at = {
                n: min(at, ranges[n].end) for n, at in self._failed_at.items() if n in starts
            }
            self._note_progress(starts)
            await self._commit()

    def _report_expired(self, assignment: Assignment) -> None:
        for number, held in assignment.ranges.items():
            if (commit := assignment.commit(number)) and commit.offset < held.earliest:
                log.error(
                    "Kafka dropped offsets %d to %d of %s, partition %d, before %s had read them.",
                    *(commit.offset, held.earliest - 1, self.agent.topic, number, self.agent.group),
                )

    async def _check_topic(self, member: Membership) -> None:
        """Leave the group if the topic was re-created or has gained partitions."""
        topic = await self._cluster.topic(self.agent.topic)
        self._topic_checked_at = time.monotonic()
        if topic != member.topic:
            await self._leave()

    def _note_progress(self, positions: dict[int, int]) -> None:
        self._commits = {n: self.agent.commit_for(n, at) for n, at in positions.items()}

    async def _commit(self) -> None:
        if (member := self._member) and self._generation is not None:
            await self.agent.before_commit()
            self._lag.set(member.lag({n: commit.offset for n, commit in self._commits.items()}))
            await member.commit(self._commits)
            self._committed_at = time.monotonic()

    async def _hand_over(self) -> None:
        """Let the batch in hand finish and commit it, so that the next owner need not repeat it."""
        with suppress(Outage, TimeoutError):
            async with asyncio.timeout(HANDOVER_SECONDS), self._processing:
                await self._commit()
        self._generation = None

    async def _recover(self, outage: Outage) -> None:
        """Stay in the group if that is possible, since leaving pauses every worker."""
        self._generation = None
        has_expired = time.monotonic() - self._topic_checked_at > 2 * SESSION_MS / 1000
        must_leave = has_expired or isinstance(outage, MembershipLost | NoSuchTopic)
        # Side by side, so that a slow leave does not hold up the report.
        await asyncio.gather(
            self._health.wait_out(self.agent.group, outage),
            *([self._leave()] if must_leave else []),
        )

    async def _leave(self) -> None:
        member, self._member, self._generation = self._member, None, None
        if member:
            await member.leave()

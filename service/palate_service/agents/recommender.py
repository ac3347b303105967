"""Events to lists: load the users, update their profiles, rank, save, publish.

Saving comes before publishing, and Kafka is acknowledged last. A failure at any point replays the
batch: Redis's offset keeps its events from applying twice, and its lists are published again.
"""

import asyncio
import time
from typing import NamedTuple

from palate.records import InvalidRecord
from palate_service import event_log
from palate_service.agents import takeover
from palate_service.agents.base import PalateAgent
from palate_service.agents.partition import Partition, Users
from palate_service.context import Context
from palate_service.dead_letters import Refusal
from palate_service.event_log import LogRecord
from palate_service.lists import ListMaker, list_records
from palate_service.replicas.blend import Likes
from palate_service.stream.agent import Batch, Pace
from palate_service.stream.publisher import ByPartition
from palate_service.stream.records import Incoming

IDLE_CHECK_SECONDS = 1.0


class Decoded(NamedTuple):
    raw: Incoming
    record: LogRecord


class RecommenderAgent(PalateAgent):
    # About 2,000 events: enough to share a turn's fixed cost, and soon done with any catalog.
    pace = Pace(partition_bytes=32 << 10, batch_bytes=64 << 10)

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.topics.recommender)
        self.partitions: dict[int, Partition] = {}
        self.busy = asyncio.Lock()
        self._lists = ListMaker(context.recommender, context.settings)
        self._all_checked_at = 0.0

    async def take_over(self, batch: Batch) -> None:
        self.partitions = await takeover.take_over(self.context, batch)

    async def process(self, batch: Batch) -> None:
        if batch.records:
            await self.context.items.fit_for_ranking()
        async with self.busy:
            decoded = await self._decode(batch)
            users = await self._load(decoded)
            likes = self._update(batch, decoded, users)
            due = {n: p for n in decoded if (p := self.partitions[n]).is_caught_up and p.owed}
            lists = await self._lists.rank(
                {u: user for n, p in due.items() for u in p.owed if (user := users[n][u])}
            )
            await self.context.profiles.save(
                {n: self.partitions[n].change(users[n]) for n in decoded if decoded[n] or n in due}
            )
            await self._publish(
                {n: list_records(p.owed, users[n], lists, p.version) for n, p in due.items()}, likes
            )
            self._delivered(decoded)

    async def _decode(self, batch: Batch) -> dict[int, list[Decoded]]:
        decoded: dict[int, list[Decoded]] = {number: [] for number in batch.records}
        # Idle partitions are loaded now and then too, to notice if Redis has lost them.
        if time.monotonic() - self._all_checked_at > IDLE_CHECK_SECONDS:
            self._all_checked_at = time.monotonic()
            decoded = {number: [] for number in self.partitions}
        refusals: list[Refusal] = []
        for raw in batch.all_records():
            try:
                record = event_log.decode(raw)
            except InvalidRecord as error:
                record = event_log.empty_record(batch.topic)
                if raw.offset >= batch.claims[raw.partition].acknowledged:
                    refusals.append((raw, str(error)))
            takeover.check_partition_count(batch.topic, record.partitions)
            decoded[raw.partition].append(Decoded(raw, record))
        await self.dead_letters.send(refusals)
        return decoded

    async def _load(self, decoded: dict[int, list[Decoded]]) -> dict[int, Users]:
        wanted = {}
        for number, records in decoded.items():
            partition = self.partitions[number]
            user_ids = {entry.user_id for _, record in records for entry in record.entries}
            if partition.is_caught_up:
                user_ids |= partition.owed
            wanted[number] = partition.stored, user_ids
        return await self.context.profiles.load(wanted) if wanted else {}

    def _update(
        self, batch: Batch, decoded: dict[int, list[Decoded]], users: dict[int, Users]
    ) -> list[Likes]:
        new_likes = []
        for number, records in decoded.items():
            partition = self.partitions[number]
            for raw, record in records:
                if raw.offset > (expected := partition.head.offset):
                    takeover.report_gone(self.context, batch.topic, number, expected, raw.offset)
                likes = partition.apply(record, raw.offset, raw.timestamp, users[number])
                if likes and raw.offset >= partition.head.horizon:
                    new_likes.append(Likes(f"{batch.topic.id} {number}", raw.offset, likes))
        return new_likes

    async def _publish(self, lists: ByPartition, likes: list[Likes]) -> None:
        topics, learning = self.context.topics, self.context.learning
        lessons = list(learning.lessons(likes, time.time())) if learning else []
        await self.publisher.publish_together(
            {topics.recommendations: lists, topics.lessons: {0: lessons}}
        )

    def _delivered(self, decoded: dict[int, list[Decoded]]) -> None:
        metrics, now = self.context.metrics, time.time()
        for number, records in decoded.items():
            partition = self.partitions[number]
            if partition.is_caught_up:
                metrics.lists.inc(len(partition.owed))
                partition.owed.clear()
                partition.claim.held = False
                for raw, record in records:
                    if record.oldest > 0 and raw.offset >= partition.head.horizon:
                        metrics.latency.observe(max(0, now - record.oldest / 1000))

"""Events to lists: load the users, update their profiles, rank, save, publish.

Saving comes before publishing, and the batch is committed last. A failure at any point replays the
batch: Redis's offset keeps its events from applying twice, and its lists are published again.
What a merge passes to other users, and what reports count, goes to Kafka before saving, so that it
is never lost.
"""

import asyncio
import logging
import time
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.recommend.users.applying import Users
from palate.recommend.users.events import Delivery, WeighedEvent
from palate.records import InvalidRecord
from palate_service.agents.base import PalateAgent
from palate_service.agents.recommender import takeover
from palate_service.agents.recommender.lists import ListMaker
from palate_service.agents.recommender.partition import Partition
from palate_service.agents.recommender.sweeper import Owned
from palate_service.agents.recommender.training import HeldLikes
from palate_service.agents.recommender.unsaved import UnsavedUsers
from palate_service.context import Context
from palate_service.stream.agent import Assignment, Batch, FetchOptions
from palate_service.stream.cluster import Commit, Topic
from palate_service.stream.publisher import ByPartition
from palate_service.stream.reader import read_range
from palate_service.stream.records import Incoming, Outgoing
from palate_service.topics import event_log
from palate_service.topics.dead_letters import Refusal
from palate_service.topics.event_log import LogRecord
from palate_service.topics.outcomes import outcome_record
from palate_service.topics.training import Likes, partition_name, training_records

IDLE_CHECK_SECONDS = 1.0
CLOCK_SKEW_MS = 60_000  # the most that a worker's clock is taken to differ from Kafka's
MAX_OVERDUE_USERS = 5000  # in one batch; after a long replay, every user may be due
HEALING = "healing"


class Decoded(NamedTuple):
    raw: Incoming
    record: LogRecord


class RecommenderAgent(PalateAgent):
    # About 2,000 events: enough to share a batch's fixed cost, and soon done with any catalog.
    fetch_options = FetchOptions(partition_bytes=40 << 10, batch_bytes=80 << 10)

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.topics.recommender)
        self.generation = 0
        self.live_event_at = 0.0
        self._partitions: dict[int, Partition] = {}
        self._busy = asyncio.Lock()
        self.lists = ListMaker(context)
        self._all_checked_at = 0.0
        self._likes = HeldLikes(0)
        self._unsaved = UnsavedUsers(context.settings.max_met_items, 0)

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        self._partitions = await takeover.take_over(self.context, assignment)
        self._likes = HeldLikes(len(self._partitions) / assignment.topic.partitions)
        self._unsaved = UnsavedUsers(self.context.settings.max_met_items, len(self._partitions))
        self.generation += 1
        self._report_healing()
        return {number: partition.position for number, partition in self._partitions.items()}

    async def before_commit(self) -> None:
        if likes := self._likes.take():
            await self.context.ready_to_rank()
            await self._publish({}, self._training_records(likes))

    def commit_for(self, partition: int, position: int) -> Commit:
        return Commit(self._partitions[partition].committed)

    async def process(self, batch: Batch) -> None:
        if batch.records:
            await self.context.ready_to_rank()
        async with self._busy:
            for number, position in batch.positions.items():
                self._partitions[number].position = position
            decoded = await self._decode(batch)
            wanted = self._wanted_users(decoded)
            users = await self._load(wanted)
            likes, forwarded, outcomes = await self._update(batch.topic, decoded, users)
            # In this order, so that a merged user's later outcomes cannot overtake these.
            await self.publisher.publish(self.context.topics.outcomes, {0: outcomes})
            await self.context.log.append(self.publisher, forwarded, batch.topic.id)
            due = {
                n: {u: users[n].users[u] for u in wanted[n] if u in p.due_users}
                for n in decoded
                if (p := self._partitions[n]).is_healed
            }
            lists = await self.lists.make(due, self._partitions)
            await self._save(users)
            training = self._training_records(self._likes.exchange(likes))
            default = self._publish(lists.get(DEFAULT_SCENARIO, {}), training)
            if not await self.lists.publish_beside(default, lists, due, self._partitions):
                await self._save(users)
            for number, some in due.items():
                self._partitions[number].note_published(some)
                self._note_latency(self._partitions[number], decoded[number])
            self._report_healing()

    async def owned(self) -> Owned | None:
        """For the sweeper, once the batch in hand is saved. None while any partition is healing."""
        async with self._busy:
            if not all(partition.is_healed for partition in self._partitions.values()):
                return None
            lacking = [n for n, p in self._partitions.items() if p.checkpoint.may_lack_users]
            return Owned(self.generation, self._partitions, lacking)

    async def _decode(self, batch: Batch) -> dict[int, list[Decoded]]:
        decoded: dict[int, list[Decoded]] = {
            n: [] for n, p in self._partitions.items() if n in batch.records or p.due_users
        }
        # Idle partitions are loaded now and then too, to notice if Redis has lost them.
        if time.monotonic() - self._all_checked_at > IDLE_CHECK_SECONDS:
            self._all_checked_at = time.monotonic()
            decoded = {number: [] for number in self._partitions}
        refusals: list[Refusal] = []
        for raw in batch.all_records():
            try:
                record = event_log.decode(raw)
                event_log.check_partition_count(batch.topic, record.partitions)
            except InvalidRecord as error:
                record = event_log.EMPTY
                if raw.offset >= self._partitions[raw.partition].committed:
                    refusals.append((raw, error))
            decoded[raw.partition].append(Decoded(raw, record))
        await self.dead_letters.send(refusals)
        return decoded

    def _wanted_users(self, decoded: dict[int, list[Decoded]]) -> dict[int, set[str]]:
        """Those of the batch's events, and some whose lists are overdue."""
        wanted = {}
        for number, records in decoded.items():
            partition = self._partitions[number]
            user_ids = {event.user_id for _, record in records for event in record.events}
            if partition.is_healed:
                user_ids.update(islice(partition.due_users, MAX_OVERDUE_USERS // len(decoded)))
            wanted[number] = user_ids
        return wanted

    async def _load(self, by_partition: dict[int, set[str]]) -> dict[int, Users]:
        wanted = {}
        for number, user_ids in by_partition.items():
            partition, unsaved = self._partitions[number], self._unsaved.user_ids(number)
            wanted[number] = partition.stored_checkpoint, [u for u in user_ids if u not in unsaved]
        loaded = await self.context.profiles.load(wanted) if wanted else {}
        return {number: self._unsaved.joined(number, found) for number, found in loaded.items()}

    async def _update(
        self, log: Topic, decoded: dict[int, list[Decoded]], users: dict[int, Users]
    ) -> tuple[list[Likes], list[WeighedEvent], list[Outgoing]]:
        """The likes, the events for other users and the outcomes, less any met again in healing."""
        new_likes, forwarded, outcomes = [], list[WeighedEvent](), []
        for number, records in decoded.items():
            partition = self._partitions[number]
            for raw, record in records:
                takeover.note_lost_records(
                    self.context, log, number, partition.checkpoint, raw.offset
                )
                if users[number].needs_replay and record.source_id == record.log_id:
                    await self._replay_since_forget(log, number, users[number])  # it may move them
                likes = partition.apply(record, raw.offset, raw.timestamp, users[number])
                passed_on = users[number].take_forwarded()
                counted, showings = users[number].take_feedback()
                if raw.offset < partition.checkpoint.heal_until:
                    continue
                name = partition_name(log, number)
                if likes or showings:
                    new_likes.append(Likes(name, raw.offset, likes, showings))
                if record.log_id == log.id:  # what a copied record passed on was copied with it
                    forwarded += event_log.numbered(passed_on, number, raw.offset)
                    if counted:
                        outcomes.append(outcome_record(name, raw.offset, counted))
            if users[number].needs_replay:
                await self._replay_since_forget(log, number, users[number])
        return new_likes, forwarded, outcomes

    async def _replay_since_forget(self, log: Topic, partition: int, users: Users) -> None:
        """Give back the events that overtook a `forget`, by reading them from the log again."""
        since = min(users.markers[user_id].time for user_id in users.needs_replay) - CLOCK_SKEW_MS
        start = (await self.context.cluster.offsets_at(log, since))[partition]
        end, marks = self._partitions[partition].checkpoint.offset, event_log.HighWaterMarks()
        by_user: dict[str, list[Delivery]] = defaultdict(list)
        ranges = {partition: (end if start is None else start, end)}
        async for raw in read_range(self.context.cluster, log.name, ranges):
            for delivery in event_log.decode_or_empty(raw).deliveries(marks, raw.timestamp):
                if delivery.event.user_id in users.needs_replay:
                    by_user[delivery.event.user_id].append(delivery)
        for user_id, deliveries in by_user.items():
            users.replay(user_id, deliveries)
        users.needs_replay.clear()

    async def _save(self, users: dict[int, Users]) -> None:
        changes = {}
        for number, some in users.items():
            partition = self._partitions[number]
            is_held = self._unsaved.hold(number, some, partition.is_healed)
            if not is_held and (some.users or partition.is_dirty):
                changes[number] = partition.change(some)
        await self.context.profiles.save(changes)

    def _training_records(self, likes: list[Likes]) -> ByPartition:
        replica = self.context.blend_replica
        return {0: list(training_records(replica.blend, likes, time.time()))} if replica else {}

    async def _publish(self, lists: ByPartition, training: ByPartition) -> None:
        topics = self.context.topics
        await self.publisher.publish_together(
            {topics.recommendations: lists, topics.training_batches: training}
        )

    def _note_latency(self, partition: Partition, records: list[Decoded]) -> None:
        metrics, now = self.context.metrics, time.time()
        for raw, record in records:
            if record.oldest > 0 and raw.offset >= partition.checkpoint.heal_until:
                metrics.latency.observe(max(0, now - record.oldest / 1000))
                self.live_event_at = now

    def _report_healing(self) -> None:
        if all(p.checkpoint.offset >= p.checkpoint.heal_until for p in self._partitions.values()):
            self.context.health.clear(HEALING)
        else:
            self.context.health.report(HEALING, "Catching up with the event log.", logging.DEBUG)

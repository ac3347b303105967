"""Teaching the blend, from the event log, what the expired training batches would have."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import aclosing
from typing import TypeVar

from palate.recommend.blend import Blend
from palate.recommend.users.applying import Like, Users
from palate.recommend.users.impressions import Showing
from palate_service.store.snapshots import Progress
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.reader import read_topic, reading
from palate_service.stream.records import Incoming
from palate_service.topics import Topics, event_log, training

T = TypeVar("T")

# Past this many, the longest idle are dropped. One who returns then teaches as a new user would.
MAX_USERS = 200_000
# A large batch is cheaper, but its examples see older trends. The ranker learns most from the log's
# first likes and its last, so a batch is this share of the events from the nearer end.
BATCH_SHARE, MIN_BATCH, MAX_BATCH = 0.001, 64, 2000
EVENTS_BETWEEN_PAUSES = 1000
FETCH_BYTES = 256 << 10  # that much of every partition is held at once


async def learn_from_log(
    blend: Blend, progress: Progress, cluster: Cluster, topics: Topics, max_met_items: int
) -> dict[str, int]:
    """Learn the likes that come after `progress` and before the training batches that remain.

    Returns the new high-water marks. Profiles are rebuilt on the way, from the log's beginning.
    """
    log = await cluster.topic(topics.log)
    ranges = await cluster.offset_ranges(log)
    firsts = await _first_offsets_in_batches(cluster, topics.training_batches, log)
    names = [training.partition_name(log, number) for number in range(log.partitions)]
    starts = {n: held.earliest for n, held in enumerate(ranges)}
    ends = {n: min(held.end, firsts.get(names[n], held.end)) for n, held in enumerate(ranges)}
    learned = progress.high_water_marks

    replay = Replay(blend, max_met_items, sum(max(0, ends[n] - starts[n]) for n in ends))
    paused_at = 0
    async with reading(cluster, log.name, starts, FETCH_BYTES) as reader:
        async for raw in reader.in_time_order(ends):
            # Offsets mean nothing in a log that was copied from another cluster.
            mark = learned.get(names[raw.partition])
            is_new = raw.timestamp > progress.saved_at if mark is None else raw.offset > mark
            replay.apply(raw, is_new)
            if replay.events - paused_at >= EVENTS_BETWEEN_PAUSES:
                paused_at = replay.events
                await asyncio.sleep(0)  # the lease is renewed meanwhile
    replay.teach()
    return learned | {names[n]: max(end - 1, learned.get(names[n], -1)) for n, end in ends.items()}


class Replay:
    """Applies the log's records to a bounded number of users, and teaches the blend their likes."""

    def __init__(self, blend: Blend, max_met_items: int, records: int) -> None:
        self.users, self.events = Users(max_met_items), 0
        self._blend, self._records, self._applied = blend, records, 0
        self._marks: dict[int, event_log.HighWaterMarks] = defaultdict(dict)
        self._likes: list[Like] = []
        self._showings: list[Showing] = []
        self._now = 0.0

    def apply(self, raw: Incoming, teaches: bool) -> None:
        users, record = self.users, event_log.decode_or_empty(raw)
        deliveries = record.deliveries(self._marks[raw.partition], raw.timestamp)
        likes = [like for delivery in deliveries if (like := users.apply(*delivery))]
        users.take_forwarded()  # the log has them already
        users.needs_replay.clear()
        showings = users.take_feedback().showings
        self.events, self._applied = self.events + len(record.events), self._applied + 1
        self._now = raw.timestamp / 1000
        if teaches:
            self._likes += likes
            self._showings += showings
            held = len(self._likes) + len(self._showings)
            if held >= MIN_BATCH and held >= self._batch_size():
                self.teach()
        if len(users.users) > MAX_USERS:
            _drop_oldest(users.users, lambda user: user.seen_at if user else 0)
        if len(users.markers) > MAX_USERS:
            _drop_oldest(users.markers, lambda marker: marker.applied_at)

    def teach(self) -> None:
        if self._likes or self._showings:
            blend = self._blend
            blend.learn([blend.build_training_batch(self._likes, self._now, self._showings)])
            self._likes, self._showings = [], []

    def _batch_size(self) -> float:
        events_left = self.events / self._applied * (self._records - self._applied)
        return min(MAX_BATCH, BATCH_SHARE * min(self.events, events_left))


def _drop_oldest(by_user: dict[str, T], time_of: Callable[[T], int]) -> None:
    for user_id in sorted(by_user, key=lambda name: time_of(by_user[name]))[: len(by_user) // 4]:
        del by_user[user_id]


async def _first_offsets_in_batches(cluster: Cluster, topic: str, log: Topic) -> dict[str, int]:
    firsts: dict[str, int] = {}
    async with aclosing(read_topic(cluster, topic)) as records:
        async for raw in records:
            if record := training.decode(raw):
                own = {
                    name: span[0] for name, span in record.spans.items() if name.startswith(log.id)
                }
                firsts = own | firsts
            if len(firsts) == log.partitions:
                break
    return firsts

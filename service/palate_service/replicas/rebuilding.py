"""Teaching the blend, from the event log, what the expired training batches would have."""

import asyncio
from contextlib import aclosing
from itertools import islice

from palate.recommend.blend import Blend
from palate.recommend.users import Like, Users
from palate_service.store.snapshots import Progress
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.reader import read_topic, reading
from palate_service.topics import Topics, event_log, training

# Past this many, the earliest users are dropped. One who returns then teaches as a new user would.
MAX_USERS = 200_000
LIKES_PER_BATCH = 64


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
    ends = {n: min(held.end, firsts.get(names[n], held.end)) for n, held in enumerate(ranges)}
    learned = progress.high_water_marks

    users, likes = Users(max_met_items), list[Like]()
    marks: dict[int, event_log.HighWaterMarks] = {number: {} for number in ends}
    async with reading(cluster, log.name, {n: ranges[n].earliest for n in ends}) as reader:
        async for raw in reader.in_time_order(ends):
            deliveries = event_log.decode_or_empty(raw).deliveries(
                marks[raw.partition], raw.timestamp
            )
            found = [like for delivery in deliveries if (like := users.apply(*delivery))]
            users.take_forwarded()  # the log has them already
            users.take_feedback()
            # Offsets mean nothing in a log that was copied from another cluster.
            mark = learned.get(names[raw.partition])
            if raw.timestamp > progress.saved_at if mark is None else raw.offset > mark:
                likes += found
            if len(likes) >= LIKES_PER_BATCH:
                blend.learn([blend.build_training_batch(likes, raw.timestamp / 1000)])
                likes = []
            await asyncio.sleep(0)  # the lease is renewed meanwhile
            if len(users.users) > MAX_USERS:
                for user_id in list(islice(users.users, MAX_USERS // 4)):
                    del users.users[user_id]
    if likes:
        blend.learn([blend.build_training_batch(likes, raw.timestamp / 1000)])
    return learned | {names[n]: max(end - 1, learned.get(names[n], -1)) for n, end in ends.items()}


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

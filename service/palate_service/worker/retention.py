"""Seeing that erased data leaves the disks in the documented time, even with no other traffic."""

import asyncio
import logging
from contextlib import suppress

from palate.times import DAY_MS, DAY_SECONDS
from palate_service.context import Context
from palate_service.errors import Outage
from palate_service.store.leases import REWRITE_REDIS_FILES
from palate_service.stream.cluster import Refused
from palate_service.stream.reader import read_topic
from palate_service.stream.records import Outgoing, header, now_ms

CHECK_SECONDS = 10
MIN_MARKER_MS = 30 * DAY_MS
ROLLS_SEGMENT = "rolls-segment"  # a header on a record written only to close a segment
NO_LABEL = b":"  # a key that no label can have

log = logging.getLogger("palate")


class Retention:
    def __init__(self, context: Context) -> None:
        self._context, self._cluster = context, context.cluster
        self._publisher = context.publisher()
        self._rolled_at: dict[tuple[str, int], int] = {}  # by topic id and partition, its end then

    async def run(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS / 5)
            with suppress(Outage):  # the agents report it
                if await self._context.schedule.claim("retention", CHECK_SECONDS):
                    await self._check()

    async def _check(self) -> None:
        schedule, topics = self._context.schedule, self._context.topics
        lists = map(topics.lists, self._context.list_topics.targets)
        for name in (*lists, topics.labels, topics.label_history):
            with suppress(Outage):  # one topic's trouble must not keep data on the others
                await self._roll_quiet_segments(name)
        async with schedule.if_requested(REWRITE_REDIS_FILES, DAY_SECONDS) as is_due:
            if is_due and not await self._context.redis.rewrite_files():
                log.warning(
                    "Redis would not rewrite its files, which may still name erased users. "
                    "Grant its user +info +bgrewriteaof, or have BGREWRITEAOF run daily."
                )
        if await schedule.claim("drop-markers", DAY_SECONDS):
            before = now_ms() - await self._marker_lifetime_ms()
            for partition in range(await self._context.log.partitions()):
                await self._context.profiles.drop_markers(partition, before)

    async def _roll_quiet_segments(self, name: str) -> None:
        """Kafka never compacts a partition's open segment, and closes it only at the next write."""
        topics, topic = self._context.topics, await self._cluster.topic(name)
        ages = await self._milliseconds(name, "segment.ms", "max.compaction.lag.ms")
        since = now_ms() - min(ages, default=DAY_MS)
        ends, newer = await self._cluster.ends(topic), await self._cluster.offsets_at(topic, since)
        quiet = [
            number
            for number, offset in enumerate(newer)
            if offset is None and self._rolled_at.get((topic.id, number)) != ends[number]
        ]
        if not quiet:
            return
        fillers: dict[int, list[Outgoing]] = {}
        # The very last offsets may hold no record, but only the end of a transaction.
        lasts = {r.partition: r async for r in read_topic(self._cluster, name, quiet, last=100)}
        for last in lasts.values():
            if last.timestamp < since and header(last, ROLLS_SEGMENT) is None:
                # A duplicate list is harmless. A duplicate label could overwrite a newer one.
                is_list = name not in (topics.labels, topics.label_history)
                key, value = (last.key, last.value) if is_list else (NO_LABEL, None)
                headers = [(field, data or b"") for field, data in last.headers if is_list]
                fillers[last.partition] = [(key, value, [*headers, (ROLLS_SEGMENT, b"")])]
        await self._publisher.publish(name, fillers)
        self._rolled_at |= {(topic.id, number): ends[number] for number in quiet}

    async def _marker_lifetime_ms(self) -> float:
        """For this long, an event from before a `forget` can still come, or be sent again."""
        topics = self._context.topics

        async def kept_ms(name: str) -> float:
            times = await self._milliseconds(name, "retention.ms", "segment.ms")
            is_unknown_source = not times and name not in (topics.events, topics.dead_letters)
            return float("inf") if is_unknown_source or -1 in times else sum(times)

        inputs = max([await kept_ms(subscription.topic) for subscription in topics.intakes])
        return max(MIN_MARKER_MS, inputs + await kept_ms(topics.dead_letters))

    async def _milliseconds(self, topic: str, *keys: str) -> list[int]:
        """Those of these settings that Kafka will show."""
        try:
            config = await self._cluster.config(topic)
        except Refused:
            return []
        return [int(config[key].value) for key in keys if key in config]

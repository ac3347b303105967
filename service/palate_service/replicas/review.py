"""The review queue, kept in step with the end of the review topic. The text stays in Kafka."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from math import inf

import msgspec
from msgspec import Struct

from palate.moderation.history import History
from palate.moderation.queue import Queued, ReviewQueue
from palate.records import Review, Tag
from palate_service.errors import Outage
from palate_service.monitoring.health import Health
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower, Replica
from palate_service.stream.reader import read_offsets
from palate_service.stream.records import Incoming

MAX_QUEUED = 200_000  # of the topic's last records. It bounds memory, and the time to start
EXPIRY_SECONDS = 10
LINGER_SECONDS = 0.04


class _Tagged(Struct):
    tag: Tag


_decode_tagged = msgspec.json.Decoder(_Tagged).decode
_NOT_A_REVIEW = (msgspec.MsgspecError, UnicodeError, RecursionError)


class ReviewReplica(Replica):
    def __init__(
        self, cluster: Cluster, health: Health, topic: str, sample: float, history: History
    ) -> None:
        self.queue = ReviewQueue(sample, history.is_labelled)
        history.on_change = self.queue.recheck
        self.follower = Follower(cluster, health, topic, self, LINGER_SECONDS)
        self._cluster = cluster

    async def start_over(self, topic: Topic) -> int:
        self.queue.drop_before(inf)
        return (await self._cluster.ends(topic))[0] - MAX_QUEUED

    def apply(self, records: list[Incoming]) -> None:
        for record in records:
            with suppress(*_NOT_A_REVIEW):
                self.queue.put(_decode_tagged(record.value or b"").tag, record.offset)
        self.queue.drop_before(records[-1].offset + 1 - MAX_QUEUED)

    async def maintain(self) -> None:
        while True:
            await asyncio.sleep(EXPIRY_SECONDS)
            with suppress(Outage):  # the follower reports it
                topic = await self._cluster.topic(self.follower.name)
                self.queue.drop_before((await self._cluster.offset_ranges(topic))[0].earliest)

    async def reviews(self, queued: Iterable[Queued]) -> AsyncIterator[Review]:
        """These messages, oldest first, less any that have just expired."""
        offsets = {message.offset for message in queued}
        async for record in read_offsets(self._cluster, self.follower.name, offsets):
            try:
                review = msgspec.json.decode(record.value or b"", type=Review)
            except _NOT_A_REVIEW:
                continue
            yield review

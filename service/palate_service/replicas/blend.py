"""What the blend has learned, kept in step with the lessons topic.

The owner of a user turns their likes into anonymous lessons, and every worker learns them all.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct

from palate.recommend.blend.ranking import Blend
from palate.recommend.profile import Profile
from palate_service.errors import Outage, UserError
from palate_service.health import Health
from palate_service.store.snapshots import Bookmark, Snapshot, SnapshotStore
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower
from palate_service.stream.records import Incoming, Outgoing

SNAPSHOT_SECONDS = 60
PAUSE_PER_PIECE_SECONDS = 0.05
MAX_LIKES = 500  # keeps a lesson within a Kafka record


class Likes(NamedTuple):
    """The likes in one log record, each with the profile as it was just before."""

    partition: str  # the log's id and the partition's number
    offset: int
    likes: list[tuple[Profile, int]]


class Lesson(Struct, array_like=True):
    spans: dict[str, tuple[int, int]]  # the first and last log offsets studied, by partition
    content: bytes  # carries its own format version


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Lesson).decode


class BlendReplica:
    def __init__(
        self, blend: Blend, cluster: Cluster, health: Health, topic: str, store: SnapshotStore
    ) -> None:
        self.blend = blend
        self.follower = Follower(cluster, health, topic, self)
        self._store = store
        self._topic_id = ""
        self._marks: dict[str, int] = {}
        self._next_offset = self._saved_offset = 0

    def lessons(self, records: Iterable[Likes], now: float) -> Iterator[Outgoing]:
        for group in _grouped(records):
            spans: dict[str, tuple[int, int]] = {}
            for partition, offset, _ in group:
                spans[partition] = spans.get(partition, (offset,))[0], offset
            if content := self.blend.study([like for part in group for like in part.likes], now):
                yield None, _encode(Lesson(spans, content)), []

    async def start_over(self, topic: Topic) -> int:
        """Resume from the snapshot. What was learned outlives a re-created topic."""
        snapshot = None if self._topic_id else await self._store.load()
        self._topic_id, self._next_offset = topic.id, 0
        if snapshot:
            with _readable():
                self.blend.restore(snapshot.blend)
            self._marks = snapshot.bookmark.marks
            if snapshot.bookmark.lessons_id == topic.id:
                self._next_offset = self._saved_offset = snapshot.bookmark.offset
        return self._next_offset

    def apply(self, records: list[Incoming]) -> None:
        fresh = []
        for record in records:
            with suppress(msgspec.MsgspecError):  # not written by a worker
                lesson = _decode(record.value or b"")
                # One that overlaps an earlier lesson comes from a replay, and is dropped whole.
                if all(first > self._marks.get(p, -1) for p, (first, _) in lesson.spans.items()):
                    self._marks |= {p: last for p, (_, last) in lesson.spans.items()}
                    fresh.append(lesson.content)
        with _readable():
            self.blend.learn(fresh)
        self._next_offset = records[-1].offset + 1

    async def caught_up(self) -> None:
        pass

    async def maintain(self) -> None:
        while True:
            await asyncio.sleep(SNAPSHOT_SECONDS)
            await self.save(PAUSE_PER_PIECE_SECONDS)

    async def save(self, pause_seconds: float = 0) -> None:
        """Best effort: without a snapshot, a starting worker reads more lessons."""
        offset = self._next_offset
        with suppress(Outage):
            if offset and (offset != self._saved_offset or not await self._store.exists()):
                bookmark = Bookmark(self._topic_id, self._next_offset, dict(self._marks))
                await self._store.save(Snapshot(bookmark, self.blend.snapshot()), pause_seconds)
                self._saved_offset = bookmark.offset


def _grouped(records: Iterable[Likes]) -> Iterator[list[Likes]]:
    group: list[Likes] = []
    size = 0
    for record in records:
        if group and size + len(record.likes) > MAX_LIKES:
            yield group
            group, size = [], 0
        group.append(record)
        size += len(record.likes)
    if group:
        yield group


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UserError(f"Cannot read what the blend has learned: {error}") from None

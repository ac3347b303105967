"""The records of the `lessons` topic: anonymous training batches for the blend.

The owner of a user turns their likes into these, and every worker learns them all, in order.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from palate.recommend.blend import Blend
from palate.recommend.users.applying import Like
from palate.recommend.users.impressions import Showing
from palate_service.stream.cluster import Topic
from palate_service.stream.records import Incoming, Outgoing

MAX_LIKES = 500  # keeps a batch within a Kafka record


class Likes(NamedTuple):
    """The likes and impressions in one record of the event log."""

    partition: str  # as `partition_name` gives it
    offset: int
    likes: list[Like]
    showings: Sequence[Showing] = ()


class TrainingRecord(Struct, array_like=True):
    spans: dict[str, tuple[int, int]]  # by partition, the first and last log offsets that it covers
    batch: bytes  # carries its own format version


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(TrainingRecord).decode


def partition_name(log: Topic, partition: int) -> str:
    return f"{log.id} {partition}"


def training_records(blend: Blend, records: Iterable[Likes], now: float) -> Iterator[Outgoing]:
    for group in _grouped(records):
        spans: dict[str, tuple[int, int]] = {}
        for partition, offset, *_ in group:
            spans[partition] = spans.get(partition, (offset,))[0], offset
        likes = [like for part in group for like in part.likes]
        showings = [showing for part in group for showing in part.showings]
        if batch := blend.build_training_batch(likes, now, showings):
            yield None, _encode(TrainingRecord(spans, batch)), []


def decode(record: Incoming) -> TrainingRecord | None:
    """None if no worker wrote it."""
    try:
        return _decode(record.value or b"")
    except msgspec.MsgspecError:
        return None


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

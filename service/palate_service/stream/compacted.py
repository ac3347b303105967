"""Correcting a compacted topic while others write to it."""

from collections.abc import Callable, Mapping

from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.publisher import Publisher
from palate_service.stream.reader import read_range
from palate_service.stream.records import Headers, Incoming, header

CORRECTION = "correction"
_AS_CORRECTION = [(CORRECTION, b"")]


async def correct(
    cluster: Cluster,
    publisher: Publisher,
    topic_name: str,
    visit: Callable[[Incoming], None],
    corrections: Callable[[], Mapping[bytes, bytes | None]],
) -> None:
    """Call `visit` on every record, then write the values that `corrections` asks for."""
    topic = await cluster.topic(topic_name)
    end = (await cluster.ends(topic))[0]
    async for record in read_range(cluster, topic.name, {0: (0, end)}):
        visit(record)
    await write_unless_overtaken(cluster, publisher, topic, end, corrections(), _AS_CORRECTION)


async def write_unless_overtaken(
    cluster: Cluster,
    publisher: Publisher,
    topic: Topic,
    position: int,
    values: Mapping[bytes, bytes | None],
    headers: Headers,
    is_stale: Callable[[Incoming], bool] = lambda _: False,
) -> None:
    """Write values that were worked out from the records below `position`.

    Kafka has no compare-and-set, so a value may land on top of a newer record for its key.
    That is noticed by reading on, and the newer record is written again, unless it `is_stale`.
    """
    while values:
        await publisher.publish(topic.name, {0: [(*pair, headers) for pair in values.items()]})
        end = (await cluster.ends(topic))[0]
        values = {
            key: record.value
            async for record in read_range(cluster, topic.name, {0: (position, end)})
            if (key := record.key) and key in values
            if _outranks(record, values[key]) and not is_stale(record)
        }
        position, headers = end, _AS_CORRECTION


def is_correction(record: Incoming) -> bool:
    return header(record, CORRECTION) is not None


def _outranks(record: Incoming, correction: bytes | None) -> bool:
    """Anyone else's record does, and so does an erasure that a restored value would undo."""
    return not is_correction(record) or (record.value is None and correction is not None)

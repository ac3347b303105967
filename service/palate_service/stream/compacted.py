"""Correcting a compacted topic while others write to it."""

from collections.abc import Callable, Mapping

from palate_service.stream.cluster import Cluster
from palate_service.stream.publisher import Publisher
from palate_service.stream.reader import read_range
from palate_service.stream.records import Incoming, header

CORRECTION = "correction"


async def correct(
    cluster: Cluster,
    publisher: Publisher,
    topic_name: str,
    visit: Callable[[Incoming], None],
    corrections: Callable[[], Mapping[bytes, bytes | None]],
) -> None:
    """Call `visit` on every record, then write the values that `corrections` asks for.

    Kafka has no compare-and-set, so a correction may land on top of a newer record for its key.
    That is noticed by reading on, and the newer record is written again.
    """
    topic = await cluster.topic(topic_name)
    position = 0
    wanted: Mapping[bytes, bytes | None] | None = None
    while wanted is None or wanted:
        end = (await cluster.ends(topic))[0]
        newer: dict[bytes, bytes | None] = {}
        async for record in read_range(cluster, topic.name, {0: (position, end)}):
            if wanted is None:
                visit(record)
            elif (key := record.key) and key in wanted and _outranks(record, wanted[key]):
                newer[key] = record.value
        position, wanted = end, corrections() if wanted is None else newer
        marked = [(key, value, [(CORRECTION, b"")]) for key, value in wanted.items()]
        await publisher.publish(topic.name, {0: marked})


def is_correction(record: Incoming) -> bool:
    return header(record, CORRECTION) is not None


def _outranks(record: Incoming, correction: bytes | None) -> bool:
    """Anyone else's record does, and so does an erasure that a restored value would undo."""
    return not is_correction(record) or (record.value is None and correction is not None)

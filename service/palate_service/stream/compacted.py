"""Correcting a compacted topic while others write to it."""

from collections.abc import Callable, Mapping

from palate_service.stream.cluster import Cluster
from palate_service.stream.publisher import Publisher
from palate_service.stream.reader import reading
from palate_service.stream.records import Incoming, header

CORRECTION = "correction"


async def correct(
    cluster: Cluster,
    publisher: Publisher,
    topic_name: str,
    see: Callable[[Incoming], None],
    corrections: Callable[[], Mapping[bytes, bytes | None]],
) -> None:
    """Show `see` the whole topic, then write the values that `corrections` asks for.

    Kafka has no compare-and-set, so a correction may land on top of a newer record for its key.
    That is noticed by reading on, and the newer record is written again.
    """
    topic = await cluster.topic(topic_name)
    position = 0
    wanted: Mapping[bytes, bytes | None] | None = None
    while wanted is None or wanted:
        end = (await cluster.spans(topic))[0].end
        newer: dict[bytes, bytes | None] = {}
        async with reading(cluster.connection, topic.name, {0: position}) as reader:
            async for record in reader.until({0: end}):
                if wanted is None:
                    see(record)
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

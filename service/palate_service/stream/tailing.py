"""The end of a topic."""

from collections.abc import AsyncIterator
from itertools import chain

from palate_service.stream.cluster import Cluster
from palate_service.stream.reader import read_range, reading
from palate_service.stream.records import Incoming


async def last_records(
    cluster: Cluster, name: str, count: int, follow: bool = False
) -> AsyncIterator[Incoming]:
    """The newest records, oldest first, and then if asked every new one."""
    held = dict(enumerate(await cluster.offset_ranges(await cluster.topic(name))))
    ranges = {n: (max(earliest, end - count), end) for n, (earliest, end) in held.items()}
    records = [record async for record in read_range(cluster, name, ranges)]
    records.sort(key=lambda record: (record.timestamp, record.offset))
    for record in records[max(0, len(records) - count) :]:
        yield record
    if follow:
        async with reading(cluster, name, {n: end for n, (_, end) in held.items()}) as reader:
            while True:
                for record in chain(*(await reader.read()).values()):
                    yield record

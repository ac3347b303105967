"""The end of a topic."""

from collections.abc import AsyncIterator

from palate_service.stream.cluster import Cluster
from palate_service.stream.reader import reading
from palate_service.stream.records import Incoming


async def last_records(
    cluster: Cluster, name: str, count: int, follow: bool = False
) -> AsyncIterator[Incoming]:
    """The newest records, oldest first, and then if asked every new one."""
    spans = await cluster.spans(await cluster.topic(name))
    ends = {partition: span.end for partition, span in enumerate(spans)}
    starts = {partition: max(s.earliest, s.end - count) for partition, s in enumerate(spans)}
    async with reading(cluster.connection, name, starts) as reader:
        records = [record async for record in reader.until(ends)]
    records.sort(key=lambda record: (record.timestamp, record.offset))
    for record in records[max(0, len(records) - count) :]:
        yield record
    if follow:
        async with reading(cluster.connection, name, ends) as reader:
            while True:
                for record in await reader.read():
                    yield record

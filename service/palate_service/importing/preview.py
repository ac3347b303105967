"""What importing a file would do."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from palate.decoding import RecordDecoder
from palate.records import Event, InputRecord, InvalidRecord
from palate_service.client import Client
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow
from palate_service.stream.cluster import NoSuchTopic
from palate_service.stream.reader import read_topic

SAMPLES = 5


class Preview(Struct):
    rows: int = 0
    samples: list[InputRecord] = []
    with_item: int = 0
    in_catalog: int | None = None  # None if there was no catalog to compare with
    unknown_items: list[str] = []


def preview(file: RecordFile, known: set[str] | None, on_bad: Callable[[BadRow], None]) -> Preview:
    found, matches = Preview(), 0
    for row in file:
        if isinstance(row, BadRow):
            on_bad(row)
            continue
        found.rows += 1
        if len(found.samples) < SAMPLES:
            found.samples.append(row.record)
        if known is not None and isinstance(row.record, Event) and (item := row.record.item_id):
            found.with_item += 1
            if item in known:
                matches += 1
            elif len(found.unknown_items) < SAMPLES and item not in found.unknown_items:
                found.unknown_items.append(item)
    found.in_catalog = None if known is None else matches
    return found


async def has_items(client: Client) -> bool:
    try:
        topic = await client.cluster.topic(client.topics.items)
    except NoSuchTopic:
        return False
    return (await client.cluster.offset_ranges(topic))[0].end > 0


async def catalog_ids(client: Client) -> set[str]:
    decoder, ids = RecordDecoder(client.settings.limits), set()
    async for record in read_topic(client.cluster, client.topics.items):
        with suppress(InvalidRecord):
            item_id, item = decoder.keyed_item(record.key, record.value)
            if item:
                ids.add(item_id)
            else:
                ids.discard(item_id)
    return ids

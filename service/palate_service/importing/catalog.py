"""Comparing a file of items with the catalog, so as to send only what would change it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from xxhash import xxh3_128_digest

from palate.inputs.decoding import RecordDecoder, ignore_quietly
from palate.inputs.mapping import encode_json
from palate.records import InvalidRecord, Item
from palate_service.client import Client
from palate_service.errors import UserError
from palate_service.files.columns import FROM_CONTENT
from palate_service.files.reader import RecordFile
from palate_service.files.rows import Row
from palate_service.process import in_background
from palate_service.stream.cluster import NoSuchTopic
from palate_service.stream.reader import read_topic
from palate_service.stream.records import Incoming, Outgoing, header

MODEL_HEADER = "embedding-model"  # on an item whose embedding the importer computed


async def catalog_records(client: Client) -> AsyncIterator[tuple[str, Item | None, Incoming]]:
    """Each change to the catalog, as a worker reads it."""
    decoder = RecordDecoder(client.settings.limits, ignore_quietly)
    with suppress(NoSuchTopic):
        async for record in read_topic(client.cluster, client.topics.items):
            with suppress(InvalidRecord):
                yield *decoder.keyed_item(record.key, record.value), record


async def catalog_ids(client: Client) -> set[str]:
    exists = {item_id: item is not None async for item_id, item, _ in catalog_records(client)}
    return {item_id for item_id in exists if exists[item_id]}


class CatalogChanges:
    """Until `compare` is called, every item counts as new and none as missing."""

    def __init__(self, file: RecordFile, model: str | None, *, sync: bool, force: bool) -> None:
        if sync and file.mapping.fields["item_id"] == FROM_CONTENT:
            raise UserError("--sync needs the items' own ids: pass --map item_id=COLUMN.")
        self.sync, self.model, self.force, self._file = sync, (model or "").encode(), force, file
        self.headers = [(MODEL_HEADER, self.model)] if model else []
        self.unchanged: set[str] = set()
        self.hiding: list[Outgoing] = []
        if model:
            from palate_service.importing.embedding import Embedder

            self._embedder = Embedder(model)

    async def compare(self, client: Client, again: bool) -> None:
        digests, is_whole = await in_background(self._digests)
        same: dict[str, bool] = {}  # for each item that both have
        missing: dict[str, bytes] = {}
        async for item_id, item, record in catalog_records(client):
            same.pop(item_id, None)
            missing.pop(item_id, None)
            if item and item_id in digests:
                same[item_id] = digests[item_id] == _digest(item, header(record, MODEL_HEADER))
            elif item and item.available and self.sync and record.value:
                missing[item_id] = record.value
        self.unchanged = {item_id for item_id, is_same in same.items() if is_same and not again}
        if missing and not is_whole:
            self._file.mapping.note("--sync hid nothing, since a bad row may be any of the items")
        elif 3 * len(missing) > len(missing) + len(same) and not self.force:
            raise UserError(
                f"--sync would hide {len(missing):,} of {len(missing) + len(same):,} items, which "
                "is over a third, so nothing was sent. If the file is whole, add --force."
            )
        else:
            self.hiding = [(key.encode(), _hidden(value), []) for key, value in missing.items()]

    async def new(self, items: Sequence[Any]) -> Sequence[Any]:
        """Those to send, with their embeddings."""
        items = [x for x in items if x.item_id not in self.unchanged] if self.unchanged else items
        if self.model:
            await in_background(lambda: self._embedder.embed(items))
        return items

    def _digests(self) -> tuple[dict[str, bytes], bool]:
        digests, is_whole = {}, True
        for row in self._file:
            if isinstance(row, Row):
                digests[row.record.item_id] = _digest(row.record, self.model)
            else:
                is_whole = False
        return digests, is_whole


def _digest(item: Item, model: bytes | None) -> bytes:
    """A model's name stands for its embedding, which then need not be computed to compare."""
    content = msgspec.structs.replace(item, embedding=None) if model else item
    return xxh3_128_digest(msgspec.json.encode(content, order="sorted") + (model or b""))


def _hidden(value: bytes) -> bytes:
    """Every other key stays as it was written, even one that Palate does not know."""
    fields = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    return encode_json({**fields, "available": False})

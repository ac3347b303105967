"""One item of the catalog: reading it whole, and changing a part of it."""

import msgspec

from palate.inputs.patching import ItemPatch, patched
from palate.records import Item
from palate_service.web import schemas
from palate_service.web.backend import Backend
from palate_service.web.schemas import Accepted, HttpError


async def get_item(backend: Backend, request: schemas.OneItem) -> Item:
    """The whole item, as Kafka holds it."""
    await backend.recommender()  # which refuses at once if the catalog is still loading
    _, records = await backend.context.items.records([request.item_id])
    if request.item_id not in records:
        raise _unknown(request.item_id)
    return backend.context.items.decoder.item(records[request.item_id].value)


async def patch_item(backend: Backend, request: schemas.OneItem, patch: ItemPatch) -> Accepted:
    """Change only the fields and attributes given. A null removes one."""
    context, item_id = backend.context, request.item_id
    patched(msgspec.json.encode(Item(item_id)), patch, context.settings.limits)  # to check it
    if item_id not in (await backend.recommender()).catalog:
        await context.items.follower.catch_up()  # it may have been sent just now
        if item_id not in context.items.catalog:
            raise _unknown(item_id)
    context.items.catalog.embeddings.check_sizes([patch.embedding or None])
    await backend.batcher.send(context.topics.item_patches, [(item_id, patch)])
    return Accepted(1)


def _unknown(item_id: str) -> HttpError:
    return HttpError(404, f"The catalog has no item {item_id!r}.")

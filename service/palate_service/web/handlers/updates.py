"""Changes. Each goes through Kafka, as any producer's would."""

import asyncio
from collections.abc import Callable
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from palate.recommend.users.betas import FORGET
from palate.records import Event, InvalidRecord, Item, Label
from palate_service.client.inputs import Keyed, keyed
from palate_service.web import schemas
from palate_service.web.backend import Backend
from palate_service.web.handlers import teaching
from palate_service.web.handlers.teaching import GivenLabel
from palate_service.web.schemas import Accepted

MAX_RECORDS = 10_000
YIELD_EVERY = 500  # records checked before other work may use the event loop

R = TypeVar("R", Event, Item, Label)
Events = Event | Annotated[list[Event], Meta(max_length=MAX_RECORDS)]
Items = Item | Annotated[list[Item], Meta(max_length=MAX_RECORDS)]
Labels = GivenLabel | Annotated[list[GivenLabel], Meta(max_length=MAX_RECORDS)]


async def post_events(backend: Backend, events: Events) -> Accepted:
    """Send one event or an array of them. If any is invalid, none is sent."""
    context = backend.context

    def check(value: bytes) -> None:
        context.settings.betas.beta(backend.decoder.event(value))

    return await _send(backend, context.topics.events, await _checked(events, check))


async def post_items(backend: Backend, items: Items) -> Accepted:
    """Add or replace one item or an array of them. If any is invalid, none is sent."""
    records = await _checked(items, backend.decoder.item)
    every = items if isinstance(items, list) else [items]
    backend.context.items.catalog.embeddings.check_sizes(item.embedding for item in every)
    return await _send(backend, backend.context.topics.items, records)


async def post_labels(backend: Backend, labels: Labels) -> Accepted:
    """Teach one label or an array of them. If any is invalid or does not fit, none is sent."""
    given = labels if isinstance(labels, list) else [labels]
    whole = await teaching.completed(backend, given)
    records = await _checked(whole if given is labels else whole[0], backend.decoder.label)
    await teaching.check_fit(backend, whole, any(label.allow_similar for label in given))
    return await _send(backend, backend.context.topics.labels, records)


async def forget_user(backend: Backend, user: schemas.OneUser) -> Accepted:
    """Erase a user's profile, list and labels, by sending a `forget` event."""
    return await post_events(backend, Event(user.user_id, FORGET))


async def erase_item(backend: Backend, item: schemas.OneItem) -> Accepted:
    """Erase an item. It leaves every list and stops shaping profiles."""
    return await _send(backend, backend.context.topics.items, [(item.item_id, None)])


async def unlearn_label(backend: Backend, label: schemas.OneLabel) -> Accepted:
    """Unlearn a message, and erase the labels that its label replaced."""
    key = f"{label.model}:{label.message_id}"
    return await _send(backend, backend.context.topics.labels, [(key, None)])


async def _checked(given: R | list[R], check: Callable[[bytes], object]) -> list[Keyed]:
    """Each record is checked as the bytes that Kafka will hold, by the agents' own rules."""
    records = given if isinstance(given, list) else [given]
    checked = []
    for position, record in enumerate(records):
        try:
            check(msgspec.json.encode(record))
        except InvalidRecord as error:
            place = f" - at `$[{position}]`" if given is records else ""
            raise InvalidRecord(f"{error}{place}") from None
        checked.append(keyed(record))
        if not len(checked) % YIELD_EVERY:
            await asyncio.sleep(0)
    return checked


async def _send(backend: Backend, topic: str, records: list[Keyed]) -> Accepted:
    await backend.batcher.send(topic, records)
    return Accepted(len(records))

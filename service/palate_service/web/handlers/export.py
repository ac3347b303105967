"""Everything that is held about one user, from Redis and from the topics."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from palate.recommend.catalog import Catalog
from palate.recommend.profile import DISLIKED, LIKED, Profile
from palate.recommend.ranking import NO_ROW
from palate.recommend.users import impressions
from palate.recommend.users.events import Action, WeighedEvent
from palate.recommend.users.markers import ErasureMarker
from palate.recommend.users.user import User
from palate.records import Filters, InvalidRecord, Label
from palate.reports.attribution import Attribution
from palate.times import iso_time
from palate_service.context import Context
from palate_service.stream.reader import read_topic
from palate_service.stream.records import partition_of
from palate_service.topics import event_log
from palate_service.web import schemas
from palate_service.web.backend import Backend
from palate_service.web.schemas import HttpError

ItemId = Annotated[str | None, Meta(description="Null if the catalog lacks the item")]
Opinion = Literal["liked", "disliked", "neutral"]
_OPINIONS: dict[int, Opinion] = {LIKED: "liked", DISLIKED: "disliked"}
_SHOWN_ACTIONS = (Action.UPDATE, Action.NOTE, Action.MERGE, Action.IMPRESSION)


class ExportedItem(Struct):
    """An item that the user has met. The time and the opinion are of the latest event."""

    item_id: ItemId
    weight: float
    opinion: Opinion
    time: str | None
    event_types: list[str]
    visits: Annotated[int, Meta(description="In how many the item was liked")]


class ExportedEvent(Struct, omit_defaults=True):
    """An event as the log holds it."""

    type: str
    time: str | None
    item_id: ItemId = None
    beta: float | None = None
    event_id: str | None = None
    from_user_id: str | None = None
    filters: Filters | None = None
    item_ids: list[ItemId] | None = None
    value: float | None = None
    scenario: Annotated[str | None, Meta(description="Of its `list_id`")] = None


class ExportedImpression(Struct):
    """One of the last items that the user was shown."""

    item_id: ItemId
    time: str | None
    position: int
    ignored: bool


class ExportedExposure(Struct):
    """What reports have credited to the user in one variant of a scenario's revision."""

    scenario: Annotated[str | None, Meta(description="Null for lists with no known id")]
    revision: int
    variant: str | None
    clicks: int
    purchases: int
    revenue: float


class UserExport(Struct):
    user_id: str
    last_seen_at: str | None
    merged_from: Annotated[list[str], Meta(description="Ids whose histories moved to this one")]
    merged_into: Annotated[list[str], Meta(description="Ids that this one's history moved to")]
    items: list[ExportedItem]
    impressions: list[ExportedImpression]
    exposures: list[ExportedExposure]
    events: list[ExportedEvent]
    labels: list[Label]
    lists: Annotated[dict[str, Any], Meta(description="The published lists, by topic")]


async def export_user(backend: Backend, request: schemas.OneUser) -> UserExport:
    """Everything held about a user: their profile, events, labels and published lists."""
    context, user_id = backend.context, request.user_id
    async with backend.export_lock:  # each reads whole partitions
        stored = await backend.user(user_id)
        marker = (await context.profiles.markers([user_id], backend.partitions)).get(user_id)
        user, partition = stored or User(), partition_of(user_id.encode(), backend.partitions)
        events = [event async for event in _events(context, user_id, partition, marker)]
        labels = await _labels(context, user_id, user)
        lists = await _lists(context, user_id, partition)
    if not (stored or events or labels or lists):
        raise HttpError(404, f"Nothing is held about the user {user_id!r}.")
    catalog = (await backend.recommender()).catalog
    item_ids = _item_ids(catalog, [event.item_key for event in events])
    exposures = (user.attribution or Attribution()).exposures.values()
    return UserExport(
        user_id=user_id,
        last_seen_at=_time(user.seen_at / 1000),
        merged_from=[merge.user_id for merge in user.merged],
        merged_into=[merge.user_id for merge in marker.merged_into] if marker else [],
        items=_met_items(catalog, user.profile),
        impressions=_impressions(catalog, user.profile),
        exposures=[
            ExportedExposure(arm.scenario or None, arm.revision, arm.variant, *earned)
            for arm, earned in ((e.arm, e.earned) for e in exposures)
            if earned
        ],
        events=[_exported(catalog, *pair) for pair in zip(events, item_ids, strict=True)],
        labels=labels,
        lists=lists,
    )


async def _events(
    context: Context, user_id: str, partition: int, marker: ErasureMarker | None
) -> AsyncIterator[WeighedEvent]:
    """Those since the user was last forgotten."""
    marks, needle = event_log.HighWaterMarks(), user_id.encode()
    async for record in read_topic(context.cluster, context.topics.log, [partition]):
        if needle not in (record.value or b""):
            continue
        for event, source, *_ in event_log.decode_or_empty(record).deliveries(marks, 0):
            is_own = event.user_id == user_id and event.action in _SHOWN_ACTIONS
            if is_own and not (marker and marker.erases(event.position(source))):
                yield event
        await asyncio.sleep(0)


async def _labels(context: Context, user_id: str, user: User) -> list[Label]:
    """Those that a `forget` would erase, replaced ones included."""
    until = {merge.user_id: float(merge.follows_until) for merge in user.merged} | {user_id: np.inf}
    replica = context.label_history
    labels = []
    async for _, value in replica.values((await replica.current()).given_by(until)):
        with suppress(InvalidRecord):
            labels.append(context.models.decoder.label(value))
    return labels


async def _lists(context: Context, user_id: str, partition: int) -> dict[str, Any]:
    lists, key = {}, user_id.encode()
    for topic in map(context.topics.lists, context.list_topics.targets):
        async for record in read_topic(context.cluster, topic, [partition]):
            if record.key == key:
                lists[topic] = record.value
    return {topic: msgspec.json.decode(value) for topic, value in lists.items() if value}


def _met_items(catalog: Catalog, profile: Profile) -> list[ExportedItem]:
    bits = {name: profile.type_bit(name) for name in profile.types}
    entries = profile.met[["weight", "opinion", "time", "types", "visits"]].tolist()
    item_ids = _item_ids(catalog, profile.met["key"].tolist())
    return [
        ExportedItem(
            item_id=item_id,
            weight=round(weight, 6),
            opinion=_OPINIONS.get(opinion, "neutral"),
            time=_time(time),
            event_types=[name for name, bit in bits.items() if types & bit],
            visits=visits,
        )
        for item_id, (weight, opinion, time, types, visits) in zip(item_ids, entries, strict=True)
    ]


def _impressions(catalog: Catalog, profile: Profile) -> list[ExportedImpression]:
    shown = impressions.entries(profile.shown)
    item_ids, rest = _item_ids(catalog, shown["key"].tolist()), ["time", "position", "ignored"]
    return [
        ExportedImpression(item_id, _time(time), position, ignored)
        for item_id, (time, position, ignored) in zip(item_ids, shown[rest].tolist(), strict=True)
    ]


def _exported(catalog: Catalog, event: WeighedEvent, item_id: str | None) -> ExportedEvent:
    time = _time(event.happened_at(0))
    exported = ExportedEvent("refresh", time, event_id=event.event_id, filters=event.filters)
    exported.scenario = (event.arm and event.arm.scenario) or None
    if event.item_key:
        exported.type, exported.item_id, exported.value = event.type, item_id, event.revenue or None
        exported.beta = event.beta if event.action is Action.UPDATE else None
    elif event.action is Action.IMPRESSION:
        keys = np.frombuffer(event.item_keys, "<i8").tolist()
        exported.type, exported.item_ids = event.type, _item_ids(catalog, keys)
    elif event.action is Action.MERGE:
        exported.type, exported.from_user_id = "merge", event.other_user_id
    return exported


def _item_ids(catalog: Catalog, keys: list[int]) -> list[str | None]:
    rows = catalog.rows_of(np.array(keys, np.int64)).tolist()
    return [None if row == NO_ROW else catalog.ids[row] for row in rows]


def _time(seconds: float) -> str | None:
    """0 stands for a time that is not known."""
    return iso_time(seconds) if seconds else None

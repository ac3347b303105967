"""Managing labels: finding them, seeing who gave them, and undoing them."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from palate.moderation.history import Entry, Selection
from palate.moderation.listing import Sources, holds_words, sources
from palate.records import DEFAULT_MODEL, Id, InvalidRecord, Label, ModelName
from palate_service.web.backend import Backend
from palate_service.web.handlers.models import OneModel
from palate_service.web.schemas import Accepted, Count, Request

# What one page may read from Kafka.
MAX_SEARCHED, MAX_PAGE_BYTES = 5000, 4_000_000

Cursor = Annotated[int, Meta(ge=0)] | None


class LabelSearch(Request, frozen=True):
    model: ModelName = DEFAULT_MODEL
    message_id: str | None = None
    user_id: str | None = None
    import_id: str | None = None
    label: str | None = None
    q: Annotated[str, Meta(max_length=500, description="Words of the text or the fields")] = ""
    replaced: Annotated[bool, Meta(description="Also give labels that are not in force")] = False
    k: Count = 50
    before: Annotated[Cursor, Meta(description="The last page's `next`")] = None
    after: Annotated[Cursor, Meta(description="The same, to go oldest first. Start at 0")] = None


class ListedLabel(Label, kw_only=True):
    """A label as it was given. It is a valid label record."""

    given_at: Annotated[float, Meta(description="In epoch seconds")]
    replaced: bool = False


class LabelPage(Struct):
    """A page may be short, or even empty, and still have a `next`."""

    labels: list[ListedLabel]
    next: int | None


class TopSources(Request, frozen=True):
    model: ModelName = DEFAULT_MODEL
    k: Count = 50


class ToUndo(Request, frozen=True):
    """One message's label in force, or all the labels of a user or an import."""

    model: Annotated[
        ModelName | None, Meta(description="By default `default` for a message, and else all")
    ] = None
    message_id: Id | None = None
    user_id: Id | None = None
    import_id: Id | None = None


async def list_labels(backend: Backend, search: LabelSearch) -> LabelPage:
    """A model's labels, newest first."""
    if search.before is not None and search.after is not None:
        raise InvalidRecord("give `before` or `after`, and not both")
    history, oldest_first = await backend.current_label_history(), search.after is not None
    selection = Selection(*(getattr(search, name) for name in Selection._fields))
    low, high = search.after or 0, float("inf") if search.before is None else search.before
    candidates, has_more = _first(
        (
            entry
            for entry in history.select(selection, oldest_first, low, high)
            if search.replaced or history.is_in_force(entry)
        ),
        MAX_SEARCHED if search.q else search.k,
    )
    found: dict[int, ListedLabel] = {}
    async for entry, value in backend.context.label_history.values(candidates):
        with suppress(InvalidRecord):  # the limits have been lowered since
            label = backend.context.models.decoder.label(value)
            if holds_words(label, search.q):
                given_at, replaced = entry.time / 1000, not history.is_in_force(entry)
                found[entry.offset] = ListedLabel(
                    **asdict(label), given_at=given_at, replaced=replaced
                )
            if search.q and label.format != "text":
                await asyncio.sleep(0)  # a large mail takes a while to parse
    offsets = sorted(found, reverse=not oldest_first)[: search.k]
    labels = [found[offset] for offset in offsets]
    if len(found) > search.k:
        return LabelPage(labels, offsets[-1])
    return LabelPage(labels, candidates[-1].offset if has_more else None)


async def label_sources(backend: Backend, request: TopSources) -> Sources:
    """Who gave how many of a model's labels, replaced ones included, the largest first."""
    history = (await backend.current_label_history()).of(request.model)
    summary = backend.tagger().models().get(request.model)
    return sources(history, request.k, summary.ignored_users if summary else ())


async def undo_labels(backend: Backend, request: ToUndo) -> Accepted:
    """Undo a label, a user or an import, and bring back the labels that they replaced."""
    given = request.message_id, request.user_id, request.import_id
    if given == (None, None, None):
        raise InvalidRecord("say what to undo: a `message_id`, a `user_id` or an `import_id`")
    model = request.model or (None if request.message_id is None else DEFAULT_MODEL)
    return await _undo(backend, Selection(model, *(x if x is None else str(x) for x in given)))


async def empty_model(backend: Backend, model: OneModel) -> Accepted:
    """Erase all of a model's labels and their history, for good. Its settings stay."""
    return await _undo(backend, Selection(model.name))


async def _undo(backend: Backend, selection: Selection) -> Accepted:
    entries = (await backend.current_label_history()).to_undo(selection)
    await backend.context.label_history.undo(backend.undo_publisher, entries)
    return Accepted(len(entries))


def _first(entries: Iterable[Entry], most: int) -> tuple[list[Entry], bool]:
    """As many as one page may read, and whether there are more."""
    first: list[Entry] = []
    size = 0
    for entry in entries:
        if len(first) == most or size > MAX_PAGE_BYTES:
            return first, True
        first.append(entry)
        size += entry.size
    return first, False

"""The review queue."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from palate.classify.features.formats import readable
from palate.moderation.queue import for_review
from palate.records import DEFAULT_MODEL, Message, ModelName, Review, Tag
from palate_service.stream.publisher import MAX_BATCH_BYTES
from palate_service.web.backend import Backend
from palate_service.web.schemas import Request

MAX_SHOWN_CHARACTERS = 100_000


class NextToReview(Request, frozen=True):
    model: ModelName = DEFAULT_MODEL
    k: Annotated[int, Meta(ge=1, le=100, description="Most messages to give")] = 20
    offset: Annotated[int, Meta(ge=0, le=10_000, description="Places to skip")] = 0


class ToReview(Struct):
    waiting: int
    messages: list[Review]


async def offer_for_review(backend: Backend, message: Message, tag: Tag) -> None:
    """As the tagger agent does with a topic's messages: queue it if it is unsure or sampled."""
    context = backend.context
    for review in for_review([message], [tag], context.settings.review_sample, MAX_BATCH_BYTES):
        await backend.batcher.send(context.topics.review, [(review.key, review)])
    context.quality.count([tag])


async def review_queue(backend: Backend, request: NextToReview) -> ToReview:
    """A model's unlabelled messages, most useful first, as the text and fields that it read."""
    queue, model = backend.review_queue(), request.model
    labelled = len(backend.label_history().of(model).stacks)
    waiting = queue.waiting(model)
    first = queue.first(model, labelled, request.offset + request.k)[request.offset :]
    shown = {}
    async for review in backend.context.review.reviews(first):
        text, fields = readable(review.text, review.fields, review.format)
        text = text[:MAX_SHOWN_CHARACTERS]
        shown[review.message_id] = Review(review.message_id, model, text, review.tag, fields)
        await asyncio.sleep(0)  # a large mail takes a while to parse
    return ToReview(waiting, [shown[q.message_id] for q in first if q.message_id in shown])

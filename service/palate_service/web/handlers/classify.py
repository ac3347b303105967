"""Tagging one message, now."""

import msgspec

from palate.inputs.mapping import content_id
from palate.records import Message, Tag
from palate_service.web.backend import Backend
from palate_service.web.handlers.review import offer_for_review
from palate_service.web.schemas import ToClassify


async def classify(backend: Backend, request: ToClassify) -> Tag:
    """A message's tag. Nothing is stored unless `review` is set."""
    message_id = request.message_id
    if message_id is None:
        # The same message gets the same id, so a second correction replaces the first.
        message_id = content_id({"text": request.text, "fields": request.fields})
    message = Message(message_id, request.text, request.fields, request.model, request.format)
    [tag] = backend.tagger().tag([backend.decoder.message(msgspec.json.encode(message))])
    if request.review:
        await offer_for_review(backend, message, tag)
    return tag

"""Tagging one message, now."""

import msgspec

from palate.mapping import content_id
from palate.records import Message, Tag
from palate_service.web.backend import Backend
from palate_service.web.questions import ToClassify


async def classify(backend: Backend, question: ToClassify) -> Tag:
    """A message's tag. Nothing is stored or published."""
    message_id = question.message_id
    if message_id is None:
        # The same message gets the same id, so a second correction replaces the first.
        message_id = content_id({"text": question.text, "fields": question.fields})
    message = Message(message_id, question.text, question.fields, question.model)
    return backend.tagger().tag([backend.context.decoder.message(msgspec.json.encode(message))])[0]

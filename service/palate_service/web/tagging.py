"""Tagging one message, now."""

import msgspec
from xxhash import xxh3_128_hexdigest

from palate.records import Message, Tag
from palate_service.web.backend import Backend
from palate_service.web.questions import ToClassify


async def classify(backend: Backend, question: ToClassify) -> Tag:
    """A message's tag. Nothing is stored or published."""
    message_id = question.message_id
    if message_id is None:
        # The same message gets the same id, so a second correction replaces the first.
        content = msgspec.json.encode([question.text, question.fields], order="sorted")
        message_id = xxh3_128_hexdigest(content)
    message = Message(message_id, question.text, question.fields, question.model)
    return backend.tagger().tag([backend.context.decoder.message(msgspec.json.encode(message))])[0]

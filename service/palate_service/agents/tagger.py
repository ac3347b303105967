"""Messages in, tags out."""

from collections import defaultdict
from zlib import crc32

import msgspec

from palate.records import InvalidRecord, Message, Review, Tag
from palate_service.agents.base import InputAgent
from palate_service.stream.agent import Assignment, Batch, FetchOptions
from palate_service.stream.records import Incoming, Outgoing, partition_of

MAX_KEY_BYTES = 10_000  # a tag repeats its message's key, and must fit in a record

_encode = msgspec.json.Encoder().encode


class TaggerAgent(InputAgent):
    fetch_options = FetchOptions(partition_bytes=64 << 10, min_interval_seconds=0.015)

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        self._partitions = (await self.context.cluster.topic(self.context.topics.tags)).partitions
        return await super().take_over(assignment)

    async def process(self, batch: Batch) -> None:
        await self.context.models.follower.ready.wait()
        keyed, refusals = await self.read_each(batch, self._keyed_message)
        keys, messages = [key for key, _ in keyed], [message for _, message in keyed]

        tags = self.context.models.tagger.tag(messages) if messages else []
        outgoing: dict[int, list[Outgoing]] = defaultdict(list)
        for key, tag in zip(keys, tags, strict=True):
            partition = partition_of(key or tag.message_id.encode(), self._partitions)
            outgoing[partition].append((key, _encode(tag), []))
        await self.publisher.publish(self.context.topics.tags, outgoing)
        if self.context.settings.review:
            await self._send_for_review(messages, tags)
        await self.dead_letters.send(refusals)
        self.context.metrics.tags.inc(len(tags))

    def _keyed_message(self, record: Incoming) -> tuple[bytes | None, Message] | None:
        if record.key and len(record.key) > MAX_KEY_BYTES:
            raise InvalidRecord(f"the key is over {MAX_KEY_BYTES} bytes", "bad_key")
        value = self.translated_value(record)
        return None if value is None else (record.key, self.context.decoder.message(value))

    async def _send_for_review(self, messages: list[Message], tags: list[Tag]) -> None:
        # Sampled by id, so that a replay picks the same messages.
        threshold = self.context.settings.review_sample * 2**32
        reviews = [
            self._review(message, tag)
            for message, tag in zip(messages, tags, strict=True)
            if not tag.sure or crc32(message.message_id.encode()) < threshold
        ]
        await self.publisher.publish(self.context.topics.review, {0: reviews})

    def _review(self, message: Message, tag: Tag) -> Outgoing:
        review = Review(message.message_id, message.model, message.text, tag, message.fields)
        while len(value := _encode(review)) > self.publisher.batch_bytes and (
            review.text or review.fields
        ):
            review.text = review.text[: len(review.text) // 2]
            review.fields = review.fields if review.text else None
        return f"{message.model}:{message.message_id}".encode(), value, []

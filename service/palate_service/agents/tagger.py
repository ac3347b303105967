"""Messages in, tags out."""

from collections import defaultdict

import msgspec

from palate.moderation.queue import for_review
from palate.records import InvalidRecord, Message, Tag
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
        self.context.quality.count(tags)

    def _keyed_message(self, record: Incoming) -> tuple[bytes | None, Message] | None:
        if record.key and len(record.key) > MAX_KEY_BYTES:
            raise InvalidRecord(f"the key is over {MAX_KEY_BYTES} bytes", "bad_key")
        value = self.translated_value(record)
        return None if value is None else (record.key, self.context.decoder.message(value))

    async def _send_for_review(self, messages: list[Message], tags: list[Tag]) -> None:
        sample, max_bytes = self.context.settings.review_sample, self.publisher.batch_bytes
        reviews = for_review(messages, tags, sample, max_bytes)
        records: list[Outgoing] = [(r.key.encode(), _encode(r), []) for r in reviews]
        await self.publisher.publish(self.context.topics.review, {0: records})

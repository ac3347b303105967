"""The one way in: writing the contract's records to Palate's input topics."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from palate.records import Event, InputRecord, Item, Label, Message
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.publisher import Publisher
from palate_service.stream.records import Headers, Outgoing, partition_of
from palate_service.topics import Topics

Keyed = tuple[str, InputRecord | None]  # None erases an item or unlearns a label

_encode = msgspec.json.Encoder().encode


def keyed(record: InputRecord) -> Keyed:
    match record:
        case Event():
            return record.user_id, record
        case Item():
            return record.item_id, record
        case Label():
            return record.key, record
        case Message():
            return record.message_id, record


class Inputs:
    def __init__(self, cluster: Cluster, publisher: Publisher, topics: Topics) -> None:
        self._cluster, self._publisher, self._topics = cluster, publisher, topics

    async def send(self, topic: str, records: Iterable[Keyed]) -> None:
        """Return once Kafka has the records, which must already be valid."""
        await self._publisher.publish(topic, self.partitioned(await self.topic(topic), records, []))

    async def topic(self, name: str) -> Topic:
        topic = await self._cluster.topic(name)
        # Workers read these from one partition, whatever the demo's in-memory cluster creates.
        is_single = name in (self._topics.items, self._topics.labels)
        return topic._replace(partitions=1) if is_single else topic

    @staticmethod
    def partitioned(
        topic: Topic, records: Iterable[Keyed], headers: Headers
    ) -> dict[int, list[Outgoing]]:
        outgoing: dict[int, list[Outgoing]] = defaultdict(list)
        for name, record in records:
            key, value = name.encode(), None if record is None else _encode(record)
            outgoing[partition_of(key, topic.partitions)].append((key, value, headers))
        return outgoing

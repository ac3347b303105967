"""The one way in: writing the contract's records to Palate's input topics."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from palate.inputs.sources import Withdrawal
from palate.recommend.users.betas import FORGET
from palate.records import Event, InputRecord, Item, Label, Message
from palate_service.stream.cluster import Cluster, NoSuchTopic, Topic
from palate_service.stream.publisher import Publisher
from palate_service.stream.records import Headers, Incoming, Outgoing, header, partition_of
from palate_service.topics import WITHDRAWN_BY, Topics

Keyed = tuple[str, Struct | None]  # None erases an item or unlearns a label

# A header on a `forget`: where every source of events ended just before it was sent.
SOURCE_ENDS = "source-ends"
# A header on a patch: where the items topic ended just before it was sent.
ITEMS_END = "items-end"

_KEY_OF = {
    Event: attrgetter("user_id"),
    Item: attrgetter("item_id"),
    Label: attrgetter("key"),
    Message: attrgetter("message_id"),
}
_encode = msgspec.json.Encoder().encode
_decode_ends = msgspec.json.Decoder(
    dict[Annotated[int, Meta(ge=0, lt=2**32)], Annotated[int, Meta(ge=0, lt=2**62)]]
).decode


def source_ends(record: Incoming) -> dict[int, int]:
    try:
        return _decode_ends(header(record, SOURCE_ENDS) or b"{}")
    except (msgspec.MsgspecError, UnicodeError):
        return {}


def keyed(record: InputRecord) -> Keyed:
    return _KEY_OF[type(record)](record), record


class Inputs:
    def __init__(self, cluster: Cluster, publisher: Publisher, topics: Topics) -> None:
        self._cluster, self._publisher, self._topics = cluster, publisher, topics

    async def send(self, topic: str, records: Iterable[Keyed]) -> None:
        """Return once Kafka has the records, which must already be valid."""
        records = list(records)
        forgets = [isinstance(record, Event) and record.type == FORGET for _, record in records]
        ends = [(SOURCE_ENDS, _encode(await self._source_ends()))] if any(forgets) else []
        headers = [ends if is_forget else [] for is_forget in forgets]
        if topic == self._topics.item_patches:
            [items_end] = await self._cluster.ends(await self.topic(self._topics.items))
            headers = [[(ITEMS_END, b"%d" % items_end)]] * len(records)
        found = self._as_written(await self._cluster.recent_topic(topic))
        await self._publisher.publish(topic, self.partitioned(found, records, headers))

    async def topic(self, name: str) -> Topic:
        return self._as_written(await self._cluster.topic(name))

    def _as_written(self, topic: Topic) -> Topic:
        # Workers read these from one partition, whatever the demo's in-memory cluster creates.
        return topic._replace(partitions=1) if topic.name in self._topics.single else topic

    @staticmethod
    def partitioned(
        topic: Topic, records: Iterable[Keyed], headers: Iterable[Headers]
    ) -> dict[int, list[Outgoing]]:
        """The records by partition, each with its own headers."""
        outgoing: dict[int, list[Outgoing]] = defaultdict(list)
        for (name, record), own_headers in zip(records, headers, strict=False):
            if type(record) is Withdrawal:
                own_headers, record = [*own_headers, (WITHDRAWN_BY, record.user_id.encode())], None
            key, value = name.encode(), None if record is None else _encode(record)
            outgoing[partition_of(key, topic.partitions)].append((key, value, own_headers))
        return outgoing

    async def _source_ends(self) -> dict[int, int]:
        from palate.recommend.users.events import source_key  # It loads numpy.

        ends = {}
        for subscription in self._topics.intakes:
            with suppress(NoSuchTopic):
                topic = await self._cluster.topic(subscription.topic)
                for number, end in enumerate(await self._cluster.ends(topic, committed_only=False)):
                    ends[source_key(topic.id, number)] = end
        return ends

"""Listing dead letters, and sending them again once their cause is mended."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from functools import cache

from msgspec import Struct, field

from palate.inputs.decoding import RecordDecoder, ignore_quietly
from palate.recommend.users.events import Action
from palate.records import Event, InvalidRecord, Label
from palate.times import DAY_MS
from palate_service.client import Client
from palate_service.client.inputs import Inputs, Keyed, keyed
from palate_service.client.sources import SourceReader
from palate_service.store.resent import ResentStore
from palate_service.stream.reader import read_range, read_topic
from palate_service.stream.records import Incoming, header, number_in_header
from palate_service.topics import event_log
from palate_service.topics.dead_letters import CUT, FIRST_WRITTEN

ROUND_LETTERS, ROUND_BYTES = 500, 16 << 20


class DeadLetter(Struct):
    number: int  # its offset among the dead letters
    time: int  # epoch milliseconds
    topic: str
    partition: str
    offset: str
    reason: str
    key: bytes | None
    value: bytes | None
    cut: bool
    first_written_at: int | None  # of the refused record; format 1 lacks it

    @classmethod
    def of(cls, record: Incoming) -> "DeadLetter":
        def text(name: str) -> str:
            return (header(record, name) or b"").decode(errors="replace")

        return cls(
            number=record.offset,
            time=record.timestamp,
            topic=text("topic"),
            partition=text("partition"),
            offset=text("offset"),
            reason=text("reason"),
            key=record.key,
            value=record.value,
            cut=header(record, CUT) is not None,
            first_written_at=number_in_header(record, FIRST_WRITTEN),
        )


class Resent(Struct):
    sent: int = 0
    skipped: Counter[str] = field(default_factory=Counter)


async def dead_letters(
    client: Client, wanted: Callable[[DeadLetter], bool]
) -> AsyncIterator[DeadLetter]:
    async for record in read_topic(client.cluster, client.topics.dead_letters):
        if wanted(letter := DeadLetter.of(record)):
            yield letter


class Resender:
    """Sends each refused record at most once, and only if today's settings accept it."""

    def __init__(self, client: Client) -> None:
        self._client, self._topics = client, client.topics
        self._decoder = RecordDecoder(client.settings.limits, ignore_quietly)
        self._sources = {source.topic: source for source in client.settings.sources}
        self._reader = cache(
            lambda topic: SourceReader(self._sources[topic], client.settings.servers, self._decoder)
        )
        self._publisher, self._outcome = client.publisher(), Resent()
        self._forgotten: set[str] | None = None

    async def run(self, wanted: Callable[[DeadLetter], bool]) -> Resent:
        topic = await self._client.cluster.topic(self._topics.dead_letters)
        store = ResentStore(self._client.redis, self._client.settings.prefix, topic.id)
        waiting: list[DeadLetter] = []
        size = 0
        async for letter in dead_letters(self._client, wanted):
            waiting.append(letter)
            size += len(letter.value or b"")
            if len(waiting) == ROUND_LETTERS or size > ROUND_BYTES:
                await self._resend(waiting, store)
                waiting, size = [], 0
        await self._resend(waiting, store)
        return self._outcome

    async def _resend(self, letters: list[DeadLetter], store: ResentStore) -> None:
        # A replay can dead-letter one record twice, so letters are told apart by their origin.
        by_origin = {
            f"{letter.topic} {letter.partition} {letter.offset}": letter for letter in letters
        }
        by_topic: dict[str, list[tuple[str, Keyed]]] = {}
        for origin, is_sent in (await store.are_sent(list(by_origin))).items():
            try:
                if is_sent:
                    raise InvalidRecord("already sent again")
                topic, accepted = self._accepted(by_origin[origin])
                await self._refuse_if_forgotten(accepted[-1][1], by_origin[origin])
                by_topic.setdefault(topic, []).extend((origin, record) for record in accepted)
            except InvalidRecord as error:
                self._outcome.skipped[str(error)] += 1
        for topic, records in by_topic.items():
            written = [by_origin[o].first_written_at or by_origin[o].time for o, _ in records]
            times = [[(FIRST_WRITTEN, b"%d" % time)] for time in written]
            outgoing = Inputs.partitioned(
                await self._client.inputs.topic(topic), (record for _, record in records), times
            )
            await self._publisher.publish(topic, outgoing)
            await store.mark_sent([origin for origin, _ in records])
            self._outcome.sent += len(records)

    async def _refuse_if_forgotten(self, record: object, letter: DeadLetter) -> None:
        """A `forget` that is still on its way erases the record later, by its first time."""
        if isinstance(record, Event | Label) and record.user_id is not None:
            if letter.first_written_at is None:
                is_forgotten = record.user_id in await self._forgotten_around(letter.time)
            else:
                partitions = await self._client.log.partitions()
                markers = await self._client.profiles.markers([record.user_id], partitions)
                is_forgotten = any(letter.first_written_at <= m.time for m in markers.values())
            if is_forgotten:
                raise InvalidRecord("its user has been forgotten since")

    async def _forgotten_around(self, time: int) -> set[str]:
        """Format 1 left no markers, so the log is read once, from a week before this time."""
        if self._forgotten is None:
            cluster = self._client.cluster
            log = await cluster.topic(self._topics.log)
            starts, ends = await cluster.offsets_at(log, time - 7 * DAY_MS), await cluster.ends(log)
            ranges = {n: (start, ends[n]) for n, start in enumerate(starts) if start is not None}
            self._forgotten = {
                event.user_id
                async for record in read_range(cluster, log.name, ranges)
                if header(record, event_log.ERASES) is not None
                for event in event_log.decode_or_empty(record).events
                if event.action is Action.FORGET
            }
        return self._forgotten

    def _accepted(self, letter: DeadLetter) -> tuple[str, list[Keyed]]:
        """A record from someone else's topic goes to Palate's own, translated."""
        topic, value, topics, decoder = letter.topic, letter.value, self._topics, self._decoder
        if letter.cut:
            raise InvalidRecord("the dead letter holds only a part of the record")
        if source := self._sources.get(topic):
            topic, reader = getattr(topics, source.kind), self._reader(topic)
            if source.kind in ("items", "labels"):
                if changes := reader.changes(letter.key, value):
                    return topic, changes
                raise InvalidRecord("it is now ignored")
            if (value := reader.translate(value)) is None:
                raise InvalidRecord("its type is now ignored")
        if topic == topics.events:
            event = decoder.event(value)
            self._client.settings.betas.beta(event)
            return topic, [keyed(event)]
        if topic == topics.messages:
            return topic, [keyed(decoder.message(value))]
        if topic == topics.items:
            return topic, [decoder.keyed_item(letter.key, value)]
        if topic == topics.labels:
            return topic, [decoder.keyed_label(letter.key, value)]
        raise InvalidRecord(f"{topic} is not one of the input topics")

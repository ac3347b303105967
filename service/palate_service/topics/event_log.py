"""The internal log: weighed events, partitioned by user, many to a record."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from palate.recommend.users.events import NO_SOURCE, Action, Delivery, WeighedEvent, source_key
from palate.records import InvalidRecord
from palate_service.errors import UserError
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.publisher import Publisher
from palate_service.stream.records import Incoming, Outgoing, partition_of

FORMAT = 2  # format 1 lacks the last fields of an event, and has a time only on FORGET and EXPIRE
MAX_EVENTS = 500
ERASES = "forget"  # a header, so that the eraser need not decode every record
FORGETS = (Action.FORGET, Action.FORGET_MERGED)
FORWARDS_PER_RECORD = 1 << 24  # more than the events of one record can pass on
# A record with an earlier log's id passes nothing on. This is less than re-creating a log takes.
ID_CHECK_SECONDS = 0.05

# By topic id and partition, the offset of the last event that was applied.
HighWaterMarks = dict[str, dict[int, int]]


class LogRecord(Struct, array_like=True, gc=False):
    format: int
    partitions: int  # of the log, which decides who owns a user
    source_id: str  # of the topic that the events came from; the log's own, if users passed them on
    alpha: float
    oldest: int  # Kafka's timestamp on the oldest event, or 0
    events: list[WeighedEvent]
    log_id: str = ""  # when it was written, which tells a record that was copied from another log

    def deliveries(self, marks: HighWaterMarks, now: int) -> Iterator[Delivery]:
        """The events that are past the marks, which are moved up.

        An intake or a recommender that failed before it could commit forwards its events again.
        """
        applied, topic_key = marks.setdefault(self.source_id, {}), source_key(self.source_id, 0)
        for event in self.events:
            partition = event.source_partition
            if forwarding := event.forwarding:
                if forwarding.number > applied.get(forwarding.partition, -1):
                    applied[forwarding.partition] = forwarding.number
                    yield Delivery(event, forwarding.source, forwarding.alpha, now)
            elif partition == NO_SOURCE or event.source_offset > applied.get(partition, -1):
                applied[partition] = event.source_offset
                yield Delivery(event, topic_key + partition, self.alpha, now)


EMPTY = LogRecord(FORMAT, 0, "", 1.0, 0, [])


class _AnyFormat(Struct, array_like=True):
    format: int


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(LogRecord).decode
_decode_format = msgspec.msgpack.Decoder(_AnyFormat).decode


class EventLog:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name, self._cluster = name, cluster
        self.known_partitions = 0

    async def partitions(self) -> int:
        """Asked once, because it must never change."""
        if not self.known_partitions:
            self.known_partitions = (await self._cluster.topic(self.name)).partitions
        return self.known_partitions

    async def append(
        self,
        publisher: Publisher,
        events: Iterable[WeighedEvent],
        source_id: str = "",
        alpha: float = 1.0,
        oldest: int = 0,
    ) -> None:
        """Write events to their users' partitions, in order."""
        partitions = await self.partitions()
        by_partition: dict[int, list[WeighedEvent]] = defaultdict(list)
        for event in events:
            by_partition[partition_of(event.user_id.encode(), partitions)].append(event)
        if not by_partition:
            return
        log_id = (await self._cluster.recent_topic(self.name, ID_CHECK_SECONDS)).id

        def packed(events: list[WeighedEvent]) -> Iterator[Outgoing]:
            record = LogRecord(FORMAT, partitions, source_id, alpha, oldest, events, log_id)
            value = _encode(record)
            is_too_large = len(events) > MAX_EVENTS or len(value) > publisher.batch_bytes
            if is_too_large and (middle := len(events) // 2):
                yield from packed(events[:middle])
                yield from packed(events[middle:])
            else:
                erases = {*FORGETS, Action.EXPIRE} & {event.action for event in events}
                yield None, value, [(ERASES, b"")] if erases else []

        await publisher.publish(self.name, {p: list(packed(e)) for p, e in by_partition.items()})


def numbered(forwarded: Iterable[Delivery], partition: int, offset: int) -> Iterator[WeighedEvent]:
    """What the record at this offset passed on, with the same numbers whoever applies it."""
    for number, (event, *_) in enumerate(forwarded, offset * FORWARDS_PER_RECORD):
        assert event.forwarding
        event.forwarding.partition, event.forwarding.number = partition, number
        yield event


def decode(record: Incoming) -> LogRecord:
    try:
        if _decode_format(record.value or b"").format > FORMAT:
            raise UserError(f"A newer Palate wrote to {record.topic}. Upgrade this worker.")
        return _decode(record.value or b"")
    except msgspec.MsgspecError as error:
        raise InvalidRecord(f"only Palate's workers may write to this topic: {error}") from None


def decode_or_empty(record: Incoming) -> LogRecord:
    """For all but the recommender agent, which reports a foreign record."""
    try:
        return decode(record)
    except InvalidRecord:
        return EMPTY


def check_partition_count(log: Topic, expected: int) -> None:
    if log.partitions != expected:
        raise UserError(
            f"{log.name} has {log.partitions} partitions, but users are spread over "
            f"{expected}. Re-create it with {expected}: the profiles in Redis are kept."
        )

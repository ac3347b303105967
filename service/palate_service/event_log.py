"""The internal log: valid, weighed events, partitioned by user.

Its records outlive the release that wrote them. Add fields at the end, and renumber nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum

import msgspec
from msgspec import Struct

from palate.records import Filters, InvalidRecord
from palate_service.errors import UserError
from palate_service.stream.cluster import Topic
from palate_service.stream.publisher import Publisher
from palate_service.stream.records import Incoming, Outgoing, partition_of

FORMAT = 1
MAX_ENTRIES = 500
HOLDS_FORGET = "forget"  # a header, so that the eraser need not decode every record
NO_SOURCE = -1


class Action(IntEnum):
    UPDATE = 0  # apply the beta
    NOTE = 1  # an event with no beta
    FORGET = 2
    REPUBLISH = 3  # Palate's own: the published list is out of date
    EXPIRE = 4  # Palate's own: forget the user, if idle since `time`


class Entry(Struct, array_like=True, omit_defaults=True, gc=False):
    action: Action
    user_id: str
    source_partition: int = NO_SOURCE
    source_offset: int = 0
    item_key: int = 0
    beta: float = 0.0
    liked: bool = False
    event_id: str | None = None
    filters: Filters | None = None
    time: int = 0  # epoch milliseconds, for FORGET and EXPIRE


class LogRecord(Struct, array_like=True, gc=False):
    format: int
    partitions: int  # of the log, which decides who owns a user
    source_id: str  # of the topic that the events came from
    alpha: float
    oldest: int  # Kafka's timestamp on the oldest event, or 0
    entries: list[Entry]


class _AnyFormat(Struct, array_like=True):
    format: int


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(LogRecord).decode
_decode_format = msgspec.msgpack.Decoder(_AnyFormat).decode


async def append(
    publisher: Publisher,
    log: Topic,
    entries: Iterable[Entry],
    source_id: str = "",
    alpha: float = 1.0,
    oldest: int = 0,
) -> None:
    """Write entries to their users' partitions, in order."""
    by_partition: dict[int, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_partition[partition_of(entry.user_id.encode(), log.partitions)].append(entry)

    def packed(entries: list[Entry]) -> Iterator[Outgoing]:
        value = _encode(LogRecord(FORMAT, log.partitions, source_id, alpha, oldest, entries))
        if len(entries) > 1 and (len(entries) > MAX_ENTRIES or len(value) > publisher.room):
            middle = len(entries) // 2
            yield from packed(entries[:middle])
            yield from packed(entries[middle:])
        else:
            forgets = Action.FORGET in [entry.action for entry in entries]
            yield None, value, [(HOLDS_FORGET, b"")] if forgets else []

    await publisher.publish(log.name, {p: list(packed(part)) for p, part in by_partition.items()})


def decode(record: Incoming) -> LogRecord:
    try:
        if _decode_format(record.value or b"").format > FORMAT:
            raise UserError(f"A newer Palate wrote to {record.topic}. Upgrade this worker.")
        return _decode(record.value or b"")
    except msgspec.MsgspecError as error:
        raise InvalidRecord(f"only Palate's workers may write to this topic: {error}") from None


def empty_record(log: Topic) -> LogRecord:
    return LogRecord(FORMAT, log.partitions, "", 1.0, 0, [])

"""Users in Redis, each log partition in one hash with the offset that they reflect.

One key per partition means that Redis cannot lose or evict users without losing their offset too,
which is how the loss is noticed.
"""

from collections.abc import AsyncIterator, Collection, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct

from palate.records import Filters
from palate_service.errors import Outage, UserError
from palate_service.store.connection import Command, RedisConnection
from palate_service.stream.records import partition_of

FORMAT = 1
HEAD = ""  # the one field that cannot be a user's id

# The first line makes a full Redis refuse the script whole, before any of its writes.
_SAVE = """#!lua
if (redis.call('HGET', KEYS[1], '') or '') ~= ARGV[1] then return 0 end
local first_write = 3 + tonumber(ARGV[2])
for i = 3, first_write - 1 do redis.call('HDEL', KEYS[1], ARGV[i]) end
for i = first_write, #ARGV, 2000 do
  redis.call('HSET', KEYS[1], unpack(ARGV, i, math.min(i + 1999, #ARGV)))
end
return 1
"""


class User(Struct, array_like=True, omit_defaults=True, gc=False):
    profile: bytes = b""
    seen_at: int = 0  # epoch milliseconds
    listed: bytes | None = None  # the item keys of the published list; None if not known
    event_id: str | None = None  # of the newest event
    recent_events: bytes = b""  # hashes of the last event ids
    filters: Filters | None = None  # of the newest event


class Head(Struct):
    """How far a partition's users have come."""

    log_id: str
    partitions: int
    offset: int = 0  # the next log record to apply
    horizon: int = 0  # below this offset the partition is healing, and its users are out of date
    marks: dict[str, dict[int, int]] = {}  # the last offset applied, by source topic and partition
    format: int = FORMAT


class Change(NamedTuple):
    expected: bytes  # the head as it was read
    head: bytes
    users: Mapping[str, User | None]


class Conflict(Outage):
    def __init__(self, partition: int) -> None:
        super().__init__(
            f"Redis lost data, or another worker took over (partition {partition} and maybe "
            "others). Catching up from the event log."
        )


class _AnyFormat(Struct):
    format: int


encode_head = msgspec.json.Encoder().encode
_encode_user = msgspec.msgpack.Encoder().encode
_decode_user = msgspec.msgpack.Decoder(User).decode


def decode_head(stored: bytes) -> Head | None:
    if not stored:
        return None
    found = msgspec.json.decode(stored, type=_AnyFormat).format
    if found > FORMAT:
        raise UserError(
            f"Redis holds data in format {found}, and this Palate reads up to format {FORMAT}. "
            "Upgrade Palate, or use another prefix."
        )
    return msgspec.json.decode(stored, type=Head)


class ProfileStore:
    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        self._redis, self._prefix = redis, prefix

    async def heads(self, partitions: Collection[int]) -> dict[int, bytes]:
        heads = await self._redis.pipeline([("HGET", self._key(p), HEAD) for p in partitions])
        return {partition: head or b"" for partition, head in zip(partitions, heads, strict=True)}

    async def load(
        self, wanted: Mapping[int, tuple[bytes, Collection[str]]]
    ) -> dict[int, dict[str, User | None]]:
        """Each partition's users, provided that its head is the expected one."""
        replies = await self._redis.pipeline(
            [("HMGET", self._key(p), HEAD, *user_ids) for p, (_, user_ids) in wanted.items()]
        )
        loaded = {}
        for (partition, (expected, user_ids)), reply in zip(wanted.items(), replies, strict=True):
            if reply[0] != expected:
                raise Conflict(partition)
            users = [stored and _decode_user(stored) for stored in reply[1:]]
            loaded[partition] = dict(zip(user_ids, users, strict=True))
        return loaded

    async def save(self, changes: Mapping[int, Change]) -> None:
        """Write each partition's users and head atomically, unless its head has changed."""
        saved = await self._redis.pipeline([self._saving(p, c) for p, c in changes.items()])
        for partition, was_saved in zip(changes, saved, strict=True):
            if not was_saved:
                raise Conflict(partition)

    async def user(self, user_id: str, partitions: int) -> User | None:
        """One user, for any worker to read."""
        key = self._key(partition_of(user_id.encode(), partitions))
        stored_head, stored = await self._redis.run("HMGET", key, HEAD, user_id)
        head = decode_head(stored_head)
        if head is None or head.offset < head.horizon:
            raise Outage("This user's partition is catching up from the event log. Try again soon.")
        return _decode_user(stored) if stored and user_id != HEAD else None

    async def count(self, partitions: int) -> int:
        sizes = await self._redis.pipeline([("HLEN", self._key(p)) for p in range(partitions)])
        return sum(size - 1 for size in sizes if size)

    async def scan(self, partition: int, page: int = 500) -> AsyncIterator[dict[str, User]]:
        """Every user of a partition, a page at a time. One may come twice."""
        cursor = None
        while cursor != 0:
            key = self._key(partition)
            cursor, found = await self._redis.run("HSCAN", key, cursor or 0, "COUNT", page)
            yield {field.decode(): _decode_user(stored) for field, stored in found.items() if field}

    def _saving(self, partition: int, change: Change) -> Command:
        erased = [user_id for user_id, user in change.users.items() if user is None]
        command: list[str | bytes | int] = ["EVAL", _SAVE, 1, self._key(partition), change.expected]
        command += [len(erased), *erased, HEAD, change.head]
        for user_id, user in change.users.items():
            if user is not None:
                command += (user_id, _encode_user(user))
        return command

    def _key(self, partition: int) -> str:
        return f"{self._prefix}:users:{partition}"

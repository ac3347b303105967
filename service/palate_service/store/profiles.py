"""Users in Redis, each log partition in one hash with the offset that they reflect.

One key per partition means that Redis cannot lose or evict users without losing their offset too,
which is how the loss is noticed.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec
from cramjam import lz4
from msgspec import Struct, field
from xxhash import xxh3_128_digest

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.recommend.profile import Profile
from palate.recommend.users.markers import ErasureMarker
from palate.recommend.users.user import User
from palate_service.errors import Outage, UserError
from palate_service.store.checkpointed import CHECKPOINT, MARKER, PAGE, saving
from palate_service.store.connection import Command, RedisConnection
from palate_service.stream.records import partition_of

FORMAT = 2  # format 1 has no markers, and fewer fields in a met item, a user and a checkpoint
COMPRESSED = b"\x02"  # starts a user. One in format 1 is a plain MessagePack array

_DROP_MARKER = r"""#!lua
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('HDEL', KEYS[1], ARGV[1])
return redis.call('HINCRBY', KEYS[1], '\255', -1)
"""


class Checkpoint(Struct):
    """How far a partition's users have come."""

    log_id: str
    partitions: int
    offset: int = 0  # the next log record to apply
    # Below this offset Redis is being healed, and its users are out of date.
    heal_until: int = field(default=0, name="horizon")
    high_water_marks: dict[str, dict[int, int]] = field(default_factory=dict, name="marks")
    format: int = FORMAT
    may_lack_users: bool = False  # whose lists are still published, and must be withdrawn


class Loaded(NamedTuple):
    users: dict[str, User | None]
    markers: dict[str, ErasureMarker]


class Change(NamedTuple):
    expected: bytes  # the checkpoint as it was read
    checkpoint: bytes
    users: Mapping[str, User | None]
    markers: Mapping[str, ErasureMarker]


class Conflict(Outage):
    def __init__(self, partition: int) -> None:
        super().__init__(
            f"Redis lost data, or another worker took over (partition {partition} and maybe "
            "others). Catching up from the event log."
        )


class _AnyFormat(Struct):
    format: int


encode_checkpoint = msgspec.json.Encoder().encode
_encode = msgspec.msgpack.Encoder().encode
_decode_user = msgspec.msgpack.Decoder(User).decode
_decode_marker = msgspec.msgpack.Decoder(ErasureMarker).decode


def encode_user(user: User) -> bytes:
    """Met items and impressions repeat most of their fields, so LZ4 saves a sixth or more."""
    return b"".join([COMPRESSED, lz4.compress_block(_encode(user))])


def decode_user(stored: bytes) -> User:
    if stored.startswith(COMPRESSED):
        return _decode_user(lz4.decompress_block(stored[1:]))
    return _decode_format_1(stored)


def _decode_format_1(stored: bytes) -> User:
    """There, a profile and a list are only bytes."""
    packed, *rest = msgspec.msgpack.decode(stored)
    rest[1:2] = [None if keys is None else {DEFAULT_SCENARIO: [keys]} for keys in rest[1:2]]
    user = msgspec.convert([[], *rest], User)
    user.profile = Profile.from_format_1(packed)
    return user


def decode_checkpoint(stored: bytes) -> Checkpoint | None:
    if not stored:
        return None
    found = msgspec.json.decode(stored, type=_AnyFormat).format
    if found > FORMAT:
        raise UserError(
            f"Redis holds data in format {found}, and this Palate reads up to format {FORMAT}. "
            "Upgrade Palate, or use another prefix."
        )
    return msgspec.structs.replace(msgspec.json.decode(stored, type=Checkpoint), format=FORMAT)


class ProfileStore:
    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        self._redis, self._prefix = redis, prefix

    async def checkpoints(self, partitions: Collection[int]) -> dict[int, bytes]:
        checkpoints = await self._redis.pipeline(
            [("HGET", self._key(p), CHECKPOINT) for p in partitions]
        )
        return {
            partition: checkpoint or b""
            for partition, checkpoint in zip(partitions, checkpoints, strict=True)
        }

    async def load(self, wanted: Mapping[int, tuple[bytes, Collection[str]]]) -> dict[int, Loaded]:
        """Each partition's users and markers, if its checkpoint is the expected one."""
        replies = await self._redis.pipeline(
            [
                ("HMGET", self._key(p), CHECKPOINT, *user_ids, *map(_marker_field, user_ids))
                for p, (_, user_ids) in wanted.items()
            ]
        )
        loaded = {}
        for (partition, (expected, user_ids)), reply in zip(wanted.items(), replies, strict=True):
            if reply[0] != expected:
                raise Conflict(partition)
            users = zip(user_ids, reply[1:], strict=False)
            markers = zip(user_ids, reply[1 + len(user_ids) :], strict=True)
            loaded[partition] = Loaded(
                {user_id: stored and decode_user(stored) for user_id, stored in users},
                {user_id: _decode_marker(stored) for user_id, stored in markers if stored},
            )
        return loaded

    async def save(self, changes: Mapping[int, Change]) -> None:
        """Write each partition's users and checkpoint atomically, unless that has changed."""
        saved = await self._redis.pipeline([self._saving(p, c) for p, c in changes.items()])
        for partition, was_saved in zip(changes, saved, strict=True):
            if not was_saved:
                raise Conflict(partition)

    async def users(self, user_ids: list[str], partitions: int) -> list[User | Outage | None]:
        """For any worker to read. A user whose partition is healing has that error instead."""
        by_partition: dict[int, list[str]] = defaultdict(list)
        for user_id in user_ids:
            by_partition[partition_of(user_id.encode(), partitions)].append(user_id)
        replies = await self._redis.pipeline(
            [("HMGET", self._key(p), CHECKPOINT, *own) for p, own in by_partition.items()]
        )
        found: dict[str, User | Outage] = {}
        for own, (checkpoint, *users) in zip(by_partition.values(), replies, strict=True):
            try:
                _refuse_if_healing(checkpoint)
                found |= {u: decode_user(s) for u, s in zip(own, users, strict=True) if s and u}
            except Outage as healing:
                found |= dict.fromkeys(own, healing)
        return [found.get(user_id) for user_id in user_ids]

    async def markers(self, user_ids: Iterable[str], partitions: int) -> dict[str, ErasureMarker]:
        found = await self._read({u: _marker_field(u) for u in user_ids}, partitions)
        return {user_id: _decode_marker(stored) for user_id, stored in found.items()}

    async def count(self, partitions: int) -> int:
        return await self.count_in(range(partitions))

    async def count_in(self, partitions: Iterable[int]) -> int:
        keys = [self._key(partition) for partition in partitions]
        replies = await self._redis.pipeline(
            [command for key in keys for command in (("HLEN", key), ("HGET", key, MARKER))]
        )
        fields = sum(size - 1 for size in replies[::2] if size)
        return int(fields - sum(1 + int(markers) for markers in replies[1::2] if markers))

    async def missing(self, partition: int, user_ids: list[str]) -> list[str]:
        found = await self._redis.pipeline([("HEXISTS", self._key(partition), u) for u in user_ids])
        return [user_id for user_id, exists in zip(user_ids, found, strict=True) if not exists]

    async def scan(self, partition: int, size: int = PAGE) -> AsyncIterator[dict[str, User]]:
        """Every user of a partition, a page at a time. One may come twice."""
        async for page in self._scan(partition, b"[^\xff]*", size):
            yield {name.decode(): decode_user(stored) for name, stored in page.items() if name}

    async def drop_markers(self, partition: int, before: float) -> None:
        """Drop those that were made before this time, in epoch milliseconds."""
        # Healing makes old markers again, and needs them for the records that follow.
        _refuse_if_healing((await self.checkpoints([partition]))[partition])
        async for page in self._scan(partition, MARKER + b"?*", PAGE):
            await self._redis.pipeline(
                [
                    ("EVAL", _DROP_MARKER, 1, self._key(partition), name, stored)
                    for name, stored in page.items()
                    if _decode_marker(stored).applied_at < before
                ]
            )

    async def _scan(
        self, partition: int, pattern: bytes, size: int
    ) -> AsyncIterator[dict[bytes, bytes]]:
        cursor = None
        while cursor != 0:
            cursor, page = await self._redis.run(
                "HSCAN", self._key(partition), cursor or 0, "MATCH", pattern, "COUNT", size
            )
            yield page

    async def _read(self, fields: dict[str, bytes], partitions: int) -> dict[str, bytes]:
        """A field for each of these users, where it exists."""
        replies = await self._redis.pipeline(
            [
                ("HMGET", self._key(partition_of(user_id.encode(), partitions)), CHECKPOINT, name)
                for user_id, name in fields.items()
            ]
        )
        for stored_checkpoint in {stored_checkpoint for stored_checkpoint, _ in replies}:
            _refuse_if_healing(stored_checkpoint)
        return {u: stored for u, (_, stored) in zip(fields, replies, strict=True) if stored}

    def _saving(self, partition: int, change: Change) -> Command:
        users = {name.encode(): user and encode_user(user) for name, user in change.users.items()}
        return saving(
            self._key(partition),
            change.expected,
            change.checkpoint,
            changed={name: stored for name, stored in users.items() if stored},
            erased=[name for name, stored in users.items() if not stored],
            markers=[(_marker_field(name), _encode(m)) for name, m in change.markers.items()],
        )

    def _key(self, partition: int) -> str:
        return f"{self._prefix}:users:{partition}"


def _refuse_if_healing(stored_checkpoint: bytes) -> None:
    checkpoint = decode_checkpoint(stored_checkpoint)
    if checkpoint is None or checkpoint.offset < checkpoint.heal_until:
        raise Outage("This user's partition is catching up from the event log. Try again soon.")


def _marker_field(user_id: str) -> bytes:
    return MARKER + xxh3_128_digest(user_id.encode())

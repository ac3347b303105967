"""What the blend has learned, saved so that a starting worker need not read every lesson."""

import msgspec
from msgspec import Struct

from palate_service.store.connection import RedisConnection


class Snapshot(Struct):
    lessons_id: str  # of the topic
    offset: int  # the next lesson to learn
    marks: dict[str, int]  # the log offset that lessons have reached, by log partition
    blend: bytes  # carries its own format version


class SnapshotStore:
    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        self._redis, self._key = redis, f"{prefix}:blend"

    async def load(self) -> Snapshot | None:
        stored = await self._redis.run("GET", self._key)
        return msgspec.msgpack.decode(stored, type=Snapshot) if stored else None

    async def save(self, snapshot: Snapshot) -> None:
        await self._redis.run("SET", self._key, msgspec.msgpack.encode(snapshot))

    async def exists(self) -> bool:
        return bool(await self._redis.run("EXISTS", self._key))

"""What the blend has learned, saved so that a starting worker need not learn it all again.

It is a list: a description, then the blend in pieces. One command with all of it would hold up
Redis and the worker for a fifth of a second.
"""

import asyncio
import secrets
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from palate_service.errors import Outage
from palate_service.store.connection import RedisConnection
from palate_service.store.leases import Lease

PIECE_BYTES = 256 << 10
UNLINK_SECONDS = 2  # a stopping worker waits no longer to drop its draft
DRAFT_SECONDS = 600

_REPLACE = """#!lua
if redis.call('LLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return -1 end
if (redis.call('LINDEX', KEYS[2], 0) or '') ~= ARGV[2] then
  redis.call('DEL', KEYS[1])
  return 0
end
redis.call('RENAME', KEYS[1], KEYS[2])
redis.call('PERSIST', KEYS[2])
return 1
"""


class Progress(Struct, omit_defaults=True):
    """How far a blend has learned. Format 1 has only the first three fields."""

    topic_id: str = field(name="lessons_id")  # of the topic of training batches
    offset: int  # the next batch to learn
    # By the log's id and partition, the last log record whose likes were learned.
    high_water_marks: dict[str, int] = field(name="marks")
    # When this blend last started from anything but a snapshot, in epoch milliseconds. Blends
    # that started together are the same at the same offset.
    started_at: int = 0
    likes: int = 0
    items: int = 0
    saved_at: int = 0


class Snapshot(NamedTuple):
    progress: Progress
    blend: bytes | bytearray  # carries its own format version


class SnapshotStore:
    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        # The braces keep a draft on the same node of a cluster.
        self._redis, self._key = redis, f"{prefix}:{{blend}}"
        self.rebuilding = Lease(redis, f"{self._key}:rebuilding")
        self.saving = Lease(redis, f"{self._key}:saving")

    async def progress(self) -> Progress | None:
        stored = await self._redis.run("LINDEX", self._key, 0)
        return msgspec.msgpack.decode(stored, type=Progress) if stored else None

    async def load(self) -> Snapshot | None:
        if pieces := await self._redis.run("LRANGE", self._key, 0, -1):
            return Snapshot(msgspec.msgpack.decode(pieces[0], type=Progress), b"".join(pieces[1:]))
        return None

    async def replace(self, old: Progress | None, new: Snapshot, pause_seconds: float = 0) -> bool:
        """False if `old` is no longer the stored one, which stands until `new` is whole."""
        draft = f"{self._key}:{secrets.token_hex(6)}"
        try:
            return await self._replace(draft, old, new, pause_seconds)
        except (Outage, asyncio.CancelledError):  # the draft may be what has filled Redis
            with suppress(Outage, TimeoutError):
                await asyncio.wait_for(self._redis.run("UNLINK", draft), UNLINK_SECONDS)
            raise

    async def _replace(
        self, draft: str, old: Progress | None, new: Snapshot, pause_seconds: float
    ) -> bool:
        starts = range(0, len(new.blend), PIECE_BYTES)
        await self._add(draft, msgspec.msgpack.encode(new.progress))
        for start in starts:
            await self._add(draft, bytes(new.blend[start : start + PIECE_BYTES]))
            await asyncio.sleep(pause_seconds)
        expected = msgspec.msgpack.encode(old) if old else b""
        done = await self._redis.run(
            "EVAL", _REPLACE, 2, draft, self._key, 1 + len(starts), expected
        )
        if done < 0:
            raise Outage("Redis lost part of the blend's snapshot.")
        return bool(done)

    async def _add(self, draft: str, piece: bytes) -> None:
        await self._redis.pipeline([("RPUSH", draft, piece), ("EXPIRE", draft, DRAFT_SECONDS)])

"""What the blend has learned, saved so that a starting worker need not read every lesson.

It is a list: the bookmark, then the blend in pieces. One command with all of it would hold up Redis
and the worker for a fifth of a second.
"""

import asyncio
import secrets
from typing import NamedTuple

import msgspec
from msgspec import Struct

from palate_service.errors import Outage
from palate_service.store.connection import RedisConnection

PIECE_BYTES = 256 << 10
DRAFT_SECONDS = 600

_ADOPT = """#!lua
if redis.call('LLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return 0 end
redis.call('RENAME', KEYS[1], KEYS[2])
redis.call('PERSIST', KEYS[2])
return 1
"""


class Bookmark(Struct):
    lessons_id: str  # of the topic
    offset: int  # the next lesson to learn
    marks: dict[str, int]  # the log offset that lessons have reached, by log partition


class Snapshot(NamedTuple):
    bookmark: Bookmark
    blend: bytes  # carries its own format version


class SnapshotStore:
    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        # The braces keep a draft on the same node of a cluster.
        self._redis, self._key = redis, f"{prefix}:{{blend}}"

    async def load(self) -> Snapshot | None:
        if pieces := await self._redis.run("LRANGE", self._key, 0, -1):
            return Snapshot(msgspec.msgpack.decode(pieces[0], type=Bookmark), b"".join(pieces[1:]))
        return None

    async def save(self, snapshot: Snapshot, pause_seconds: float = 0) -> None:
        """Pauses after each piece. The last snapshot stands until this one is whole."""
        draft = f"{self._key}:{secrets.token_hex(6)}"
        starts = range(0, len(snapshot.blend), PIECE_BYTES)
        await self._add(draft, msgspec.msgpack.encode(snapshot.bookmark))
        for start in starts:
            await self._add(draft, snapshot.blend[start : start + PIECE_BYTES])
            await asyncio.sleep(pause_seconds)
        if not await self._redis.run("EVAL", _ADOPT, 2, draft, self._key, 1 + len(starts)):
            raise Outage("Redis lost part of the blend's snapshot.")

    async def exists(self) -> bool:
        return bool(await self._redis.run("EXISTS", self._key))

    async def _add(self, draft: str, piece: bytes) -> None:
        await self._redis.pipeline([("RPUSH", draft, piece), ("EXPIRE", draft, DRAFT_SECONDS)])

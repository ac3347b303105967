"""How far each imported file has come, so that none is applied twice."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from msgspec import Struct

from palate_service.errors import Outage, UserError
from palate_service.store.connection import RedisConnection

LEASE_MS = 3000

_HOLD = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""


class Checkpoint(Struct):
    topic_id: str
    run: str  # a header on each record that this import sends
    rows: int  # how many of the file's rows were done...
    ends: list[int]  # ...when the topic's partitions ended here
    is_repeat: bool
    finished: bool = False
    left_out: bytes = b""  # the lines, packed, of the bad rows that have never been sent
    retrying: bytes = b""  # an earlier run's `left_out`: if any, only these are to be sent


class ImportStore:
    def __init__(self, redis: RedisConnection, prefix: str, fingerprint: str) -> None:
        self._redis, self._key = redis, f"{prefix}:import:{fingerprint}"
        self._holder = secrets.token_hex(8)

    async def load(self) -> Checkpoint | None:
        stored = await self._redis.run("GET", self._key)
        return msgspec.json.decode(stored, type=Checkpoint) if stored else None

    async def save(self, checkpoint: Checkpoint) -> None:
        await self._redis.run("SET", self._key, msgspec.json.encode(checkpoint))

    async def renew(self) -> None:
        if not await self._hold(LEASE_MS):
            raise UserError("Another import of this file has taken over.")

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[None]:
        """Hold the file, waiting out the lease of an import that was killed."""
        for _ in range(LEASE_MS // 100 + 10):
            if await self._hold(LEASE_MS):
                break
            await asyncio.sleep(0.1)
        else:
            raise UserError("This file is being imported right now.")
        try:
            yield
        finally:
            with suppress(Outage):
                await self._hold(1)

    async def _hold(self, milliseconds: int) -> bool:
        lease = f"{self._key}:lease"
        return bool(await self._redis.run("EVAL", _HOLD, 1, lease, self._holder, milliseconds))

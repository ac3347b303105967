"""Leases, by which one process at a time does a job."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from palate_service.errors import Outage
from palate_service.store.connection import RedisConnection

REWRITE_REDIS_FILES = "rewrite-redis-files"  # a job that erasing a user requests

_HOLD = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""


class Lease:
    def __init__(self, redis: RedisConnection, key: str) -> None:
        self._redis, self._key, self._holder = redis, key, secrets.token_hex(8)

    async def hold(self, seconds: float) -> bool:
        """Take or renew it for this long. False if another holds it."""
        milliseconds = max(1, round(seconds * 1000))
        return bool(await self._redis.run("EVAL", _HOLD, 1, self._key, self._holder, milliseconds))


class Schedule:
    """Gives each periodic job to whichever worker asks first once it is due."""

    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        self._redis, self._prefix = redis, prefix

    async def claim(self, job: str, every_seconds: int) -> bool:
        key = f"{self._prefix}:done:{job}"
        return bool(await self._redis.run("SET", key, "", "NX", "EX", every_seconds))

    async def request(self, job: str) -> None:
        await self._redis.run("SET", f"{self._prefix}:due:{job}", "")

    @asynccontextmanager
    async def if_requested(self, job: str, every_seconds: int) -> AsyncIterator[bool]:
        """As `claim`, for a job that needs a `request`. If the block fails, it is due again."""
        key = f"{self._prefix}:due:{job}"
        is_due = await self._redis.run("EXISTS", key) and await self.claim(job, every_seconds)
        try:
            yield bool(is_due and await self._redis.run("DEL", key))
        except Outage:
            await self.request(job)
            await self._redis.run("DEL", f"{self._prefix}:done:{job}")
            raise

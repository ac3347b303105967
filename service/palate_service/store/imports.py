"""How far each imported file has come and which events it sent, so that none is applied twice."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from msgspec import Struct

from palate.times import DAY_SECONDS
from palate_service.errors import Outage, UserError
from palate_service.store.connection import RedisConnection
from palate_service.store.leases import Lease

LEASE_SECONDS = 3

KEPT_SECONDS = 30 * DAY_SECONDS
PAGE = 100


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
        self._lease = Lease(redis, f"{self._key}:lease")

    async def load(self) -> Checkpoint | None:
        stored = await self._redis.run("GET", self._key)
        return msgspec.json.decode(stored, type=Checkpoint) if stored else None

    async def save(self, checkpoint: Checkpoint) -> None:
        await self._redis.run("SET", self._key, msgspec.json.encode(checkpoint))

    async def renew(self) -> None:
        if not await self._lease.hold(LEASE_SECONDS):
            raise UserError("Another import of this file has taken over.")

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[None]:
        """Hold the file, waiting out the lease of an import that was killed."""
        for _ in range(10 * (LEASE_SECONDS + 1)):
            if await self._lease.hold(LEASE_SECONDS):
                break
            await asyncio.sleep(0.1)
        else:
            raise UserError("This file is being imported right now.")
        try:
            yield
        finally:
            with suppress(Outage):
                await self._lease.hold(0)


class ImportedEventsStore:
    """Hashes of the events that recent imports sent."""

    def __init__(self, redis: RedisConnection, prefix: str, topic_id: str) -> None:
        self._redis, self._runs = redis, f"{prefix}:imported:{topic_id}"

    async def add(self, run: str, hashes: bytes, start: str, reading: str) -> None:
        """`start` and `reading` are hashes of how the file begins and of how it is read."""
        key, file = self._key(run), self._file_key(start)
        await self._redis.pipeline(
            [
                ("RPUSH", key, hashes),
                ("SADD", self._runs, run),
                ("HSET", file, run, reading),
                *(("EXPIRE", kept, KEPT_SECONDS) for kept in (key, self._runs, file)),
            ]
        )

    async def beginnings(self) -> dict[str, bytes]:
        """The first hashes that were added by each run of an import."""
        runs = [run.decode() for run in await self._redis.run("SMEMBERS", self._runs)]
        found = await self._redis.pipeline([("LINDEX", self._key(run), 0) for run in runs])
        first = dict(zip(runs, found, strict=True))
        if expired := [run for run, hashes in first.items() if hashes is None]:
            await self._redis.run("SREM", self._runs, *expired)
        return {run: hashes for run, hashes in first.items() if hashes}

    async def read_otherwise(self, start: str, reading: str) -> set[str]:
        """The runs that read a file with this start in another way."""
        readings = await self._redis.run("HGETALL", self._file_key(start))
        return {run.decode() for run, own in readings.items() if own.decode() != reading}

    async def forget_reading(self, start: str, run: str) -> None:
        await self._redis.run("HDEL", self._file_key(start), run)

    async def whole(self, run: str) -> bytearray:
        hashes, start, key = bytearray(), 0, self._key(run)
        while page := await self._redis.run("LRANGE", key, start, start + PAGE - 1):
            start += PAGE
            hashes += b"".join(page)
        return hashes

    async def drop(self, run: str) -> None:
        await self._redis.run("UNLINK", self._key(run))

    def _key(self, run: str) -> str:
        return f"{self._runs}:{run}"

    def _file_key(self, start: str) -> str:
        return f"{self._runs}:file:{start}"

"""Hashes of the events that recent imports sent."""

from palate_service.store.connection import RedisConnection

KEPT_SECONDS = 30 * 86_400
PAGE = 100


class ImportedEventsStore:
    def __init__(self, redis: RedisConnection, prefix: str, topic_id: str) -> None:
        self._redis, self._runs = redis, f"{prefix}:imported:{topic_id}"

    async def add(self, run: str, hashes: bytes) -> None:
        key = self._key(run)
        await self._redis.pipeline(
            [
                ("RPUSH", key, hashes),
                ("SADD", self._runs, run),
                *(("EXPIRE", kept, KEPT_SECONDS) for kept in (key, self._runs)),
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

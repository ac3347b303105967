"""Which dead letters have been sent again."""

from collections.abc import Sequence

from palate.times import DAY_SECONDS
from palate_service.store.connection import RedisConnection

KEPT_SECONDS = 90 * DAY_SECONDS  # well past the dead letters' own retention


class ResentStore:
    def __init__(self, redis: RedisConnection, prefix: str, topic_id: str) -> None:
        self._redis, self._key = redis, f"{prefix}:resent:{topic_id}"

    async def are_sent(self, origins: Sequence[str]) -> dict[str, bool]:
        found = await self._redis.run("SMISMEMBER", self._key, *origins) if origins else []
        return dict(zip(origins, map(bool, found), strict=True))

    async def mark_sent(self, origins: Sequence[str]) -> None:
        await self._redis.pipeline(
            [("SADD", self._key, *origins), ("EXPIRE", self._key, KEPT_SECONDS)]
        )

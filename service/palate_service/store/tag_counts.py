"""How many tags each model gave each day, by stratum, added up over all workers."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import msgspec

from palate.moderation.strata import Stratum
from palate.times import DAY_SECONDS
from palate_service.store.connection import RedisConnection

KEPT_DAYS = 90

TagCounts = Mapping[tuple[str, Stratum], int]  # by model and stratum

_decode_field = msgspec.json.Decoder(tuple[str, Stratum]).decode


class TagCountStore:
    """Days are numbered from the epoch."""

    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        self._redis, self._prefix = redis, prefix

    async def add(self, day: int, counts: TagCounts) -> None:
        key = self._key(day)
        adding = [("HINCRBY", key, msgspec.json.encode(of), n) for of, n in counts.items()]
        await self._redis.pipeline([*adding, ("EXPIRE", key, KEPT_DAYS * DAY_SECONDS)])

    async def by_model(self, days: range) -> dict[str, Counter[Stratum]]:
        totals: dict[str, Counter[Stratum]] = defaultdict(Counter)
        for counts in await self._redis.pipeline([("HGETALL", self._key(day)) for day in days]):
            for field, count in counts.items():
                model, stratum = _decode_field(field)
                totals[model][stratum] += int(count)
        return totals

    def _key(self, day: int) -> str:
        return f"{self._prefix}:tagged:{day}"

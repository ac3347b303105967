"""The totals of reports, in one hash with the offset of `outcomes` that they reflect."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct

from palate_service.errors import Outage
from palate_service.store.checkpointed import CHECKPOINT, PAGE, saving
from palate_service.store.connection import RedisConnection


class Progress(Struct):
    topic_id: str = ""
    offset: int = 0  # the next record to count
    rebuild_until: int = 0  # below this offset, the totals are behind what was once reported
    high_water_marks: dict[str, int] = {}  # by log partition, the last offset that was counted

    @classmethod
    def of(cls, checkpoint: bytes | None) -> "Progress":
        return msgspec.json.decode(checkpoint, type=cls) if checkpoint else cls()


class ReportStore:
    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        self._redis, self._key = redis, f"{prefix}:reports"

    async def load(self, fields: Sequence[bytes] = ()) -> tuple[bytes, dict[bytes, bytes | None]]:
        """The checkpoint, and these fields as they were at it."""
        checkpoint, *values = await self._redis.run("HMGET", self._key, CHECKPOINT, *fields)
        return checkpoint or b"", dict(zip(fields, values, strict=True))

    async def read(self, fields: Sequence[bytes]) -> dict[bytes, bytes | None]:
        """For a report, which must never show totals that are half rebuilt."""
        checkpoint, values = await self.load(fields)
        progress = Progress.of(checkpoint)
        if not checkpoint or progress.offset < progress.rebuild_until:
            raise Outage("Reports are catching up with Kafka. Try again soon.")
        return values

    async def has_counted(self, end: int) -> bool:
        """Whether the totals reflect every record below this offset."""
        checkpoint, _ = await self.load()
        return bool(checkpoint) and Progress.of(checkpoint).offset >= end

    async def save(
        self,
        expected: bytes,
        progress: Progress,
        changed: Mapping[bytes, bytes],
        erased: Iterable[bytes] = (),
    ) -> bytes:
        """Write atomically, if the checkpoint is the expected one. Returns the new one."""
        checkpoint = msgspec.json.encode(progress)
        command = saving(self._key, expected, checkpoint, changed, list(erased))
        if not await self._redis.run(*command):
            raise Conflict
        return checkpoint

    async def scan(self, cursor: int) -> tuple[int, dict[bytes, bytes]]:
        """A page of fields, and the cursor of the next, which is 0 after the last."""
        cursor, page = await self._redis.run("HSCAN", self._key, cursor, "COUNT", PAGE)
        page.pop(CHECKPOINT, None)
        return cursor, page


class Conflict(Outage):
    def __init__(self) -> None:
        super().__init__("Redis lost data, or another worker took over. Catching up with reports.")

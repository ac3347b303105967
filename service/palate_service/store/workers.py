"""What each running worker says of itself, for `palate status` and for finding its HTTP API."""

from typing import Any

import msgspec
from msgspec import Struct

from palate_service.store.connection import RedisConnection

SILENCE_SECONDS = 10
NO_WORKER = "No worker is running. Start one with `palate worker`, or everything with `palate up`."


class WorkerReport(Struct):
    name: str
    url: str
    problems: list[str]
    positions: dict[str, int]  # how far it has read the topics that every worker reads
    items: int
    idf_current: bool
    models: dict[str, dict[str, int]]  # examples per label
    settled: bool  # no calibration or refreshing of lists is pending
    warnings: list[str] = []  # the guarantees that the topics' settings weaken
    settings: dict[str, Any] = {}  # those that all workers should share
    multi_label: list[str] = []  # the models that take several labels on a message
    blend_started_at: int | None = None  # the same on all workers once they have the same blend
    published: list[str] = []  # the scenarios that it keeps on topics of their own
    unpublished: list[str] = []  # why it cannot do so for others
    sweep_users_left: int = 0  # whose lists it has yet to check, and refresh if they are outdated
    hidden_items: int = 0  # of `items`: unavailable, expired or not yet published


class _Heartbeat(Struct):
    at: int  # by Redis's clock, which all workers share
    report: WorkerReport


class WorkerRegistry:
    def __init__(self, redis: RedisConnection, prefix: str) -> None:
        self._redis, self._key = redis, f"{prefix}:workers"

    async def announce(self, report: WorkerReport) -> None:
        heartbeat = msgspec.json.encode(_Heartbeat(await self._now(), report))
        await self._redis.run("HSET", self._key, report.name, heartbeat)

    async def deregister(self, name: str) -> None:
        await self._redis.run("HDEL", self._key, name)

    async def running(self) -> list[WorkerReport]:
        since = await self._now() - SILENCE_SECONDS
        reports = []
        for stored in await self._redis.run("HVALS", self._key):
            heartbeat = msgspec.json.decode(stored, type=_Heartbeat)
            if heartbeat.at >= since:
                reports.append(heartbeat.report)
            else:
                await self.deregister(heartbeat.report.name)
        return sorted(reports, key=lambda report: report.name)

    async def _now(self) -> int:
        # In a script, because a cluster routes a command by its key and TIME has none.
        return int(await self._redis.run("EVAL", "return redis.call('TIME')[1]", 1, self._key))

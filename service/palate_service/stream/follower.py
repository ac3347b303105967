"""Following a one-partition topic from end to end, as every worker does for its replicas."""

import asyncio
import time
from abc import ABC, abstractmethod

from palate_service.errors import Outage
from palate_service.monitoring.health import Health
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.reader import reading
from palate_service.stream.records import Incoming

TOPIC_CHECK_SECONDS = 1.0
TRICKLE_RECORDS = 100


class Replica(ABC):
    follower: "Follower"

    @abstractmethod
    async def start_over(self, topic: Topic) -> int:
        """Prepare to read a new topic, or one with a gap, and say at which offset to start."""

    @abstractmethod
    def apply(self, records: list[Incoming]) -> None: ...

    async def caught_up(self) -> None:  # noqa: B027
        """Finish loading. The replica is not used before this returns."""

    async def maintain(self) -> None:  # noqa: B027
        """Do any periodic work, for as long as the worker runs."""


class Follower:
    def __init__(
        self,
        cluster: Cluster,
        health: Health,
        topic: str,
        replica: Replica,
        linger_seconds: float = 0,
    ) -> None:
        """Lingering after each small read lets a trickle of records gather into fewer batches."""
        self._linger_seconds = linger_seconds
        self.position = 0
        self.ready = asyncio.Event()
        self.lock = asyncio.Lock()
        """No record is applied while this is held."""
        self._cluster, self._health, self.name, self._replica = cluster, health, topic, replica
        self._topic: Topic | None = None

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except Outage as outage:
                await self._health.wait_out(self.name, outage)

    def reload(self) -> None:
        self._topic = None
        self.ready.clear()

    async def reach(self, offset: int) -> None:
        """Wait until everything below this offset has been applied."""
        for _ in range(1000):
            if self.ready.is_set() and self.position >= offset:
                return
            await asyncio.sleep(0.01)
        raise Outage(f"Still reading {self.name}.")

    async def catch_up(self) -> None:
        """Wait for all that the topic holds now."""
        await self.reach((await self._cluster.ends(await self._cluster.topic(self.name)))[0])

    async def _follow(self) -> None:
        topic = await self._cluster.topic(self.name)
        held = (await self._cluster.offset_ranges(topic))[0]
        if topic != self._topic or self.position < held.earliest:
            self.ready.clear()
            self.position = await self._replica.start_over(topic)
            self._topic = topic
            held = (await self._cluster.offset_ranges(topic))[0]
        self.position = min(max(self.position, held.earliest), held.end)
        start, wait_ms = {0: self.position}, self._cluster.long_poll_ms
        async with reading(self._cluster, topic.name, start, fetch_wait_ms=wait_ms) as reader:
            checked_at = time.monotonic()
            while self._topic == topic:
                if not self.ready.is_set() and self.position >= held.end:
                    await self._replica.caught_up()
                    if self._topic is None:
                        return
                    self.ready.set()
                if records := (await reader.read()).get(0, []):
                    async with self.lock:
                        self._replica.apply(records)
                self.position = reader.positions[0]
                is_trickle = self.ready.is_set() and 0 < len(records) < TRICKLE_RECORDS
                await asyncio.sleep(self._linger_seconds * is_trickle)  # a backlog too must yield
                if time.monotonic() - checked_at > TOPIC_CHECK_SECONDS:
                    if await self._cluster.topic(self.name) != topic:
                        return
                    checked_at = time.monotonic()
                    self._health.clear(self.name)

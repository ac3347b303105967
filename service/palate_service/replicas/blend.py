"""What the blend has learned, kept in step with the training batches, and alike on all workers.

A worker starts from the snapshot in Redis. If there is none, or the batches that follow it have
expired, one worker fills the gap from the event log and saves a snapshot for the others.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from palate.recommend.blend import Blend
from palate_service.client import Client
from palate_service.errors import Outage, UserError
from palate_service.monitoring.health import Health
from palate_service.process import in_background, until_first_ends
from palate_service.replicas.catalog import CatalogReplica
from palate_service.replicas.rebuilding import learn_from_log
from palate_service.store.leases import Lease
from palate_service.store.snapshots import Progress, Snapshot, SnapshotStore
from palate_service.stream.cluster import Topic
from palate_service.stream.follower import Follower, Replica
from palate_service.stream.records import Incoming, now_ms
from palate_service.topics import training

SNAPSHOT_SECONDS = 60
CHECK_SECONDS = 1.0
PAUSE_PER_PIECE_SECONDS = 0.05
LEASE_SECONDS = 5.0
LINGER_SECONDS = 0.015  # with many workers, a fetch for each batch would cost more than learning it

log = logging.getLogger("palate")


class BlendReplica(Replica):
    def __init__(self, client: Client, health: Health, items: CatalogReplica) -> None:
        self.blend = Blend(items.catalog, client.settings.blend, client.settings.max_met_items)
        self.follower = Follower(
            client.cluster, health, client.topics.training_batches, self, LINGER_SECONDS
        )
        self.progress = Progress("", 0, {})
        self._client, self._health, self._items = client, health, items
        self._store = SnapshotStore(client.redis, client.settings.prefix)
        self._wants_snapshot = True
        self._buffer = bytearray()  # the last saved snapshot's memory, for the next to reuse

    async def start_over(self, topic: Topic) -> int:
        if self._wants_snapshot:
            snapshot = await self._resumable_snapshot(topic)
            async with self.follower.lock:
                with _readable():
                    self.blend.restore(snapshot.blend)
            self.progress, self._wants_snapshot = snapshot.progress, False
        else:  # what was learned outlives the topic, but may now differ from the other workers'
            self.progress = replace(self.progress, topic_id=topic.id, offset=0, started_at=now_ms())
        return self.progress.offset

    def apply(self, records: list[Incoming]) -> None:
        marks, batches = self.progress.high_water_marks, []
        for record in filter(None, map(training.decode, records)):
            # One that overlaps an earlier batch comes from a replay, and is dropped whole.
            if all(first > marks.get(name, -1) for name, (first, _) in record.spans.items()):
                marks |= {name: last for name, (_, last) in record.spans.items()}
                batches.append(record.batch)
        with _readable():
            self.blend.learn(batches)
        self.progress.offset = records[-1].offset + 1

    async def maintain(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            with suppress(Outage):  # the follower and the agents report it
                await self._reconcile(SNAPSHOT_SECONDS, self._save_if_first)

    async def save_before_stopping(self) -> None:
        await self._reconcile(0, self._save)

    async def _reconcile(
        self, min_age_seconds: float, save: Callable[[Progress | None], Awaitable[None]]
    ) -> None:
        """Compare with the stored snapshot. Replace it if it knows less, and adopt it if more."""
        stored = await self._store.progress()
        if not self.follower.ready.is_set():
            return
        if stored and await self._knows_more(stored):
            self._wants_snapshot = True
            self.follower.reload()
        elif not stored or await self._should_replace(stored, min_age_seconds):
            try:
                await save(stored)
            except Outage as outage:  # in a nearly full Redis, each try holds up the profiles
                log.warning("The blend's snapshot was not saved. %s", outage)
                await asyncio.sleep(min_age_seconds)

    async def _save_if_first(self, stored: Progress | None) -> None:
        """Save only under the lease, or Redis would hold a draft from every worker at once."""
        if await self._store.saving.hold(LEASE_SECONDS):
            saving = self._save(stored, PAUSE_PER_PIECE_SECONDS)
            await until_first_ends(saving, _keep(self._store.saving))

    async def _save(self, stored: Progress | None, pause_seconds: float = 0) -> None:
        """Copy the blend on a thread and into a reused buffer, so that live events do not wait."""
        # Take the buffer away: a cancelled save's thread may go on writing to it.
        buffer, self._buffer = self._buffer, bytearray()
        async with self.follower.lock:
            snapshot = await in_background(partial(_snapshot, self.blend, self.progress, buffer))
        await self._store.replace(stored, snapshot, pause_seconds)
        self._buffer = buffer

    async def _knows_more(self, stored: Progress) -> bool:
        """Of two different blends the older wins, so that workers never take turns."""
        if stored.started_at == self.progress.started_at:
            return False
        if stored.started_at < self.progress.started_at and await self._can_resume(stored):
            return True
        return stored.likes > self.blend.likes_learned

    async def _should_replace(self, stored: Progress, min_age_seconds: float) -> bool:
        if stored.started_at == self.progress.started_at:
            if stored.items < self.blend.items_learned and stored.offset == self.progress.offset:
                return True  # a worker that holds fewer items saved it
            is_behind = (
                stored.topic_id != self.progress.topic_id or stored.offset < self.progress.offset
            )
            if not is_behind or time.time() - stored.saved_at / 1000 < min_age_seconds:
                return False
        has_more_items = stored.items > self._client.settings.blend.max_learned_items
        return not (has_more_items and await self._can_resume(stored))

    async def _can_resume(self, progress: Progress | None) -> bool:
        """Whether Kafka still has every training batch that follows."""
        topic = await self._client.cluster.topic(self.follower.name)
        earliest, end = (await self._client.cluster.offset_ranges(topic))[0]
        return bool(
            progress and progress.topic_id == topic.id and earliest <= progress.offset <= end
        )

    async def _resumable_snapshot(self, topic: Topic) -> Snapshot:
        async def until_stored() -> None:
            while not await self._can_resume(await self._store.progress()):
                await asyncio.sleep(0.2)

        while True:
            snapshot = await self._store.load()
            if snapshot and await self._can_resume(snapshot.progress):
                self._health.clear(self.follower.name)
                return snapshot
            self._health.report(
                self.follower.name, "Learning the blend from the event log.", logging.INFO
            )
            await until_first_ends(until_stored(), self._rebuild_if_first(topic))

    async def _rebuild_if_first(self, topic: Topic) -> None:
        await self._items.follower.ready.wait()
        while not await self._store.rebuilding.hold(LEASE_SECONDS):
            await asyncio.sleep(LEASE_SECONDS / 10)
        await until_first_ends(self._rebuild(topic), _keep(self._store.rebuilding))

    async def _rebuild(self, topic: Topic) -> None:
        client, stored = self._client, await self._store.load()
        if stored and await self._can_resume(stored.progress):
            return
        blend = Blend(self._items.catalog, client.settings.blend, client.settings.max_met_items)
        if stored:
            with _readable():
                blend.restore(stored.blend)
        old = stored.progress if stored else None
        earliest = (await client.cluster.offset_ranges(topic))[0].earliest
        marks = await learn_from_log(
            blend,
            old or Progress("", 0, {}),
            client.cluster,
            client.topics,
            client.settings.max_met_items,
        )
        progress = Progress(topic.id, earliest, marks, now_ms())
        await self._store.replace(old, _snapshot(blend, progress))
        if blend.likes_learned:
            log.info("The rebuilt blend has learned %d likes.", blend.likes_learned)


async def _keep(lease: Lease) -> None:
    """Renew the lease, and return if it is lost."""
    while await lease.hold(LEASE_SECONDS):
        await asyncio.sleep(LEASE_SECONDS / 10)


def _snapshot(blend: Blend, progress: Progress, buffer: bytearray | None = None) -> Snapshot:
    sizes = {"likes": blend.likes_learned, "items": blend.items_learned}
    marks = dict(progress.high_water_marks)
    progress = replace(progress, high_water_marks=marks, saved_at=now_ms(), **sizes)
    return Snapshot(progress, blend.snapshot(buffer))


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UserError(f"Cannot read what the blend has learned: {error}") from None

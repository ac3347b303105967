"""The catalog, kept in step with the items topic."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from palate.decoding import RecordDecoder, ignore_quietly
from palate.recommend.catalog import Catalog
from palate.records import InvalidRecord
from palate_service.monitoring.health import Health
from palate_service.process import in_background
from palate_service.settings.loading import stop_words
from palate_service.settings.schema import Settings
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower
from palate_service.stream.reader import reading
from palate_service.stream.records import Incoming

GATHER_SECONDS = 0.04
QUIET_SECONDS = 0.2
OVERDUE_SECONDS = 10.0
REST_PER_REFIT = 10  # so that refitting takes a tenth of a core at most
MAX_UNFITTED = 0.2
MAX_READERS, READ_BYTES = 4, 16 << 10  # for reading items whole


class CatalogReplica:
    def __init__(self, settings: Settings, cluster: Cluster, health: Health, topic: str) -> None:
        self.catalog = Catalog(settings.content, stop_words(settings))
        self.follower = Follower(cluster, health, topic, self, GATHER_SECONDS)
        self.has_seen_withdrawal = False
        """Whether the topic hides or erases any item, even one that this worker never listed."""
        self.decoder = RecordDecoder(settings.limits, ignore_quietly)
        self._cluster, self._readers = cluster, asyncio.Semaphore(MAX_READERS)
        self._offsets: dict[str, int] = {}  # of each item's record, since no text is held here
        self._refitting = asyncio.Lock()
        self._changed_at = self._next_refit_at = 0.0

    async def start_over(self, topic: Topic) -> int:
        self.catalog.apply([(i, None) for i in list(self.catalog.ids) if i in self.catalog])
        self._offsets.clear()
        return 0

    def apply(self, records: list[Incoming]) -> None:
        changes, arrived_at, now = [], [], time.time()
        for record in records:
            with suppress(InvalidRecord):  # the checker agent reports it
                item_id, item = self.decoder.keyed_item(record.key, record.value)
                changes.append((item_id, item))
                self._offsets[item_id] = record.offset
                if item is None:
                    del self._offsets[item_id]
                arrived_at.append(min(record.timestamp / 1000, now))
        self.catalog.apply(changes, arrived_at)
        self.has_seen_withdrawal |= not all(item and item.available for _, item in changes)
        self._changed_at = time.monotonic()

    async def caught_up(self) -> None:
        await self._refit(0)

    async def records(self, item_ids: Iterable[str]) -> tuple[int, dict[str, Incoming]]:
        """An offset past all that the topic holds now, and these items' last records below it."""
        await self.follower.catch_up()
        position, topic = self.follower.position, self.follower.name
        wanted = {self._offsets[i]: i for i in item_ids if i in self._offsets}
        if not wanted:
            return position, {}
        async with (
            self._readers,
            reading(self._cluster, topic, {0: min(wanted)}, READ_BYTES) as reader,
        ):
            return position, {wanted[r.offset]: r async for r in reader.at(0, wanted)}

    async def fit_for_ranking(self) -> None:
        """Wait for a refit if so much has changed that the IDF means little."""
        await self.follower.ready.wait()
        if self.catalog.unfitted_share > MAX_UNFITTED:
            await self._refit(MAX_UNFITTED)

    async def maintain(self) -> None:
        """Refit when changes pause, and now and then if they never do."""
        while True:
            await asyncio.sleep(QUIET_SECONDS / 4)
            now = time.monotonic()
            is_quiet = now - self._changed_at > QUIET_SECONDS
            is_due = now > self._next_refit_at + (0 if is_quiet else OVERDUE_SECONDS)
            if not self.catalog.unfitted_share:
                self._next_refit_at = max(self._next_refit_at, now)
            elif is_due and self.follower.ready.is_set():
                await self._refit(0)

    async def _refit(self, tolerated_share: float) -> None:
        async with self._refitting:
            if self.catalog.unfitted_share > tolerated_share:
                started = time.monotonic()
                refit = self.catalog.begin_refit()
                await in_background(refit.run)
                self.catalog.finish_refit(refit)
                self._next_refit_at = started + REST_PER_REFIT * (time.monotonic() - started)

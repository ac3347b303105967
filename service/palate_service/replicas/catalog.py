"""The catalog, kept in step with the items topic."""

import asyncio
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from math import inf

import numpy as np
from numpy.typing import NDArray

from palate.inputs.decoding import RecordDecoder, ignore_quietly
from palate.kernels.arrays import grown
from palate.recommend.catalog import Catalog
from palate.recommend.items.attributes import GROUP_ID
from palate.recommend.items.availability import keys_of
from palate.recommend.ranking import NO_ROW
from palate.records import InvalidRecord, Item
from palate_service.monitoring.health import Health
from palate_service.process import in_background
from palate_service.settings.loading import stop_words
from palate_service.settings.schema import Settings
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower, Replica
from palate_service.stream.reader import reading
from palate_service.stream.records import Incoming

GATHER_SECONDS = 0.04
QUIET_SECONDS = 0.2
OVERDUE_SECONDS = 10.0
REST_PER_REFIT = 10  # so that refitting takes a tenth of a core at most
MAX_UNFITTED = 0.2
MAX_READERS, READ_BYTES = 4, 16 << 10  # for reading items whole


class CatalogReplica(Replica):
    def __init__(self, settings: Settings, cluster: Cluster, health: Health, topic: str) -> None:
        self.catalog = Catalog(settings.content, stop_words(settings))
        self.follower = Follower(cluster, health, topic, self, GATHER_SECONDS)
        self.has_seen_withdrawal = False
        """Whether the topic hides or erases any item, even one that this worker never listed."""
        self.decoder = RecordDecoder(settings.limits, ignore_quietly)
        self._cluster, self._readers = cluster, asyncio.Semaphore(MAX_READERS)
        self._offsets = np.zeros(0, np.int64)  # by row, of each item's record
        self._embargoes: dict[str, float] = {}  # when each ends
        self._released_at, self._next_release = 0.0, inf
        self._refitting = asyncio.Lock()
        self._changed_at = self._next_refit_at = 0.0

    async def start_over(self, topic: Topic) -> int:
        self.catalog.apply([(i, None) for i in list(self.catalog.ids) if i in self.catalog])
        self._embargoes.clear()
        return 0

    def apply(self, records: list[Incoming]) -> None:
        changes, arrived_at, offsets, now = [], [], {}, time.time()
        for record in records:
            with suppress(InvalidRecord):  # the checker agent reports it
                item_id, item = self.decoder.keyed_item(record.key, record.value)
                changes.append((item_id, item))
                offsets[item_id] = record.offset
                arrived_at.append(min(record.timestamp / 1000, now))
                self._note_embargo(item_id, item, arrived_at[-1])
        self.catalog.apply(changes, arrived_at)
        rows = self.catalog.rows_of(keys_of(offsets))
        self._offsets = grown(self._offsets, len(self.catalog.ids))
        self._offsets[rows[rows != NO_ROW]] = np.fromiter(offsets.values(), int)[rows != NO_ROW]
        self.has_seen_withdrawal |= not all(item and item.available for _, item in changes)
        self._changed_at = time.monotonic()

    async def caught_up(self) -> None:
        await self.build_columns([GROUP_ID])
        await self._refit(0)

    async def build_columns(self, names: Iterable[str]) -> None:
        """Build attribute columns in steps, or the first list to use one would stall the worker."""
        for _ in self.catalog.attributes.building(names):
            await asyncio.sleep(0)

    def offsets_of(self, keys: NDArray[np.int64]) -> NDArray[np.int64]:
        """The offset of each item's record, or -1 if the item is unknown."""
        rows, offsets = self.catalog.rows_of(keys), np.full(len(keys), -1)
        offsets[rows != NO_ROW] = self._offsets[rows[rows != NO_ROW]]
        return offsets

    def released_at(self, now: float) -> float:
        """When an embargo last ended, or 0 if none has."""
        if now >= self._next_release:
            ended = [item_id for item_id, end in self._embargoes.items() if end <= now]
            self._released_at = max([self._released_at, *map(self._embargoes.pop, ended)])
            self._next_release = min(self._embargoes.values(), default=inf)
        return self._released_at

    async def records(self, item_ids: Collection[str]) -> tuple[int, dict[str, Incoming]]:
        """An offset past all that the topic holds now, and these items' last records below it."""
        await self.follower.catch_up()
        position, topic = self.follower.position, self.follower.name
        offsets = self.offsets_of(keys_of(item_ids)).tolist()
        wanted = {offset: i for offset, i in zip(offsets, item_ids, strict=True) if offset >= 0}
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

    def _note_embargo(self, item_id: str, item: Item | None, written_at: float) -> None:
        if (end := self._embargoes.pop(item_id, None)) is not None and item and item.available:
            is_lifted = (item.published_at or 0) <= written_at
            self._released_at = max(self._released_at, min(end, written_at) if is_lifted else 0)
        if item and item.available and item.published_at and item.published_at > written_at:
            self._embargoes[item_id] = item.published_at
            self._next_release = min(self._next_release, item.published_at)

    async def _refit(self, tolerated_share: float) -> None:
        async with self._refitting:
            if self.catalog.unfitted_share > tolerated_share:
                started = time.monotonic()
                refit = self.catalog.begin_refit()
                await in_background(refit.run)
                self.catalog.finish_refit(refit)
                self._next_refit_at = started + REST_PER_REFIT * (time.monotonic() - started)

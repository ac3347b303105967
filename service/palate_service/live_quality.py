"""Counting a worker's tags, and joining all workers' counts with the history's scored labels."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import asdict

from palate.moderation.quality import Accuracy, Quality, quality
from palate.moderation.strata import SURE, Stratum, stratum_of
from palate.records import Tag
from palate.times import DAY_MS
from palate_service.errors import Outage
from palate_service.monitoring.metrics import Metrics
from palate_service.replicas.history import HistoryReplica
from palate_service.store.tag_counts import TagCountStore
from palate_service.stream.records import now_ms

DEFAULT_DAYS = 7
SAVE_SECONDS = 1.0
GAUGE_SECONDS = 1.0  # the most that a scrape waits for Redis


class LiveQuality:
    def __init__(self, store: TagCountStore, replica: HistoryReplica, metrics: Metrics) -> None:
        self._store, self._replica, self._metrics = store, replica, metrics
        self._unsaved: Counter[tuple[str, Stratum]] = Counter()

    def count(self, tags: Iterable[Tag]) -> None:
        """It needs no server, so tagging goes on while Redis is down."""
        counts = Counter((tag.model, stratum) for tag in tags if (stratum := stratum_of(tag)))
        self._unsaved.update(counts)
        for (model, stratum), count in counts.items():
            sure = str(stratum.band == SURE).lower()
            for label in stratum.labels:
                self._metrics.tagged.labels(model, label, sure).inc(count)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(SAVE_SECONDS)
            with suppress(Outage):  # the agents report it
                await self.save()

    async def save(self) -> None:
        counts, self._unsaved = self._unsaved, Counter()
        try:
            if counts:
                await self._store.add(now_ms() // DAY_MS, counts)
        except Outage:
            self._unsaved.update(counts)
            raise

    async def of(self, model: str, days: int) -> Quality:
        await self.save()
        window = _last(days)
        volumes = await self._store.by_model(window)
        return quality(model, window, volumes[model], self._replica.history.of(model).outcomes)

    async def update_gauges(self) -> None:
        """While Redis is out of reach there are none, and the other metrics are still served."""
        window, volumes = _last(DEFAULT_DAYS), None
        with suppress(Outage, TimeoutError):
            if any(own.outcomes for own in self._replica.history.models.values()):
                volumes = await asyncio.wait_for(self._store.by_model(window), GAUGE_SECONDS)
        for gauge in self._metrics.quality.values():
            gauge.clear()
        if volumes is None or not self._replica.follower.ready.is_set():
            return
        for model, own in self._replica.history.models.items():
            for row in quality(model, window, volumes[model], own.outcomes).labels:
                self._set_gauges(row, model, row.label, "reviewed")
                self._set_gauges(row.volunteered, model, row.label, "volunteered")

    def _set_gauges(self, accuracy: Accuracy, *labels: str) -> None:
        for measure, gauge in self._metrics.quality.items():
            interval = getattr(accuracy, measure)
            if interval.estimate is not None:
                for bound, value in asdict(interval).items():
                    gauge.labels(*labels, bound).set(value)


def _last(days: int) -> range:
    today = now_ms() // DAY_MS
    return range(today - days + 1, today + 1)

"""The tagging models, kept in step with the labels topic."""

import asyncio
import time
from contextlib import suppress

from palate.classify.tagger import Change, Tagger
from palate.decoding import RecordDecoder, ignore_quietly
from palate.records import InvalidRecord
from palate_service.monitoring.health import Health
from palate_service.settings.schema import Settings
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower
from palate_service.stream.reader import read_topic
from palate_service.stream.records import Incoming

QUIET_SECONDS = 0.2
OVERDUE_SECONDS = 5.0
MAX_REFUSALS = 100_000


class ModelsReplica:
    def __init__(self, settings: Settings, cluster: Cluster, health: Health, topic: str) -> None:
        self.tagger = Tagger(settings.tagging)
        self.refusals: dict[int, str] = {}
        """Why the latest labels past a limit were refused, by offset."""
        self.follower = Follower(cluster, health, topic, self)
        self._options, self._cluster = settings.tagging, cluster
        self._decoder = RecordDecoder(settings.limits, ignore_quietly)
        self._superseded: set[int] = set()
        self._changed_at = self._settled_at = 0.0

    async def start_over(self, topic: Topic) -> int:
        if self.tagger.needs_reload:
            self._superseded = await self._find_superseded(topic)
        self.tagger = Tagger(self._options)
        self.refusals = {}
        return 0

    def apply(self, records: list[Incoming]) -> None:
        changes: list[Change] = []
        for record in records:
            if record.offset not in self._superseded:
                with suppress(InvalidRecord):  # the checker agent reports it
                    changes.append(
                        (record.offset, *self._decoder.keyed_label(record.key, record.value))
                    )
        self.refusals |= self.tagger.apply(changes)
        if len(self.refusals) > 2 * MAX_REFUSALS:
            self.refusals = dict(list(self.refusals.items())[-MAX_REFUSALS:])
        self._changed_at = time.monotonic()

    async def caught_up(self) -> None:
        self._superseded = set()
        if self.tagger.needs_reload:
            self.follower.reload()
        else:
            await self._settle()

    async def maintain(self) -> None:
        """Do the tagger's deferred work when labels pause, and now and then if they never do."""
        while True:
            await asyncio.sleep(QUIET_SECONDS / 4)
            now = time.monotonic()
            is_due = now > min(self._changed_at + QUIET_SECONDS, self._settled_at + OVERDUE_SECONDS)
            if is_due and self.follower.ready.is_set():
                await self.caught_up()

    async def _settle(self) -> None:
        changed_at = self._changed_at
        deadline = time.monotonic() + OVERDUE_SECONDS / 10
        while not self.tagger.trained:
            started = time.monotonic()
            self.tagger.train_step()
            # Sleep for as long as the step took, so that tagging is not starved.
            await asyncio.sleep((time.monotonic() - started) * self.follower.ready.is_set())
            if self._changed_at != changed_at and time.monotonic() > deadline:
                break
        self._settled_at = time.monotonic()

    async def _find_superseded(self, topic: Topic) -> set[int]:
        """The offsets that compaction would remove."""
        last: dict[str, int] = {}
        superseded = set()
        async for record in read_topic(self._cluster, topic.name):
            with suppress(InvalidRecord):
                key, _ = self._decoder.keyed_label(record.key, record.value)
                if key in last:
                    superseded.add(last[key])
                last[key] = record.offset
        return superseded

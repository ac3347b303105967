"""The tagging models, kept in step with the topics of their labels and their settings."""

import asyncio
import time
from contextlib import suppress
from typing import TypeVar

from palate.classify.settings import ModelSettings
from palate.classify.tagger import Change, Tagger
from palate.inputs.decoding import RecordDecoder, ignore_quietly
from palate.moderation.strata import Stratum, stratum_of
from palate.records import InvalidRecord, Label, Message
from palate_service.monitoring.health import Health
from palate_service.replicas.table import TableReplica
from palate_service.settings.schema import Settings
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.compacted import is_correction
from palate_service.stream.follower import Follower, Replica
from palate_service.stream.reader import read_topic
from palate_service.stream.records import Incoming
from palate_service.topics import Topics
from palate_service.topics.dead_letters import first_written_at
from palate_service.topics.label_history import key_of

QUIET_SECONDS = 0.2
OVERDUE_SECONDS = 5.0
MAX_UNREAD = 100_000  # refusals, and scores, that the historian has yet to read

T = TypeVar("T")


class ModelsReplica(Replica):
    def __init__(
        self, settings: Settings, cluster: Cluster, health: Health, topics: Topics
    ) -> None:
        self.tagger = Tagger(settings.tagging)
        self.refusals: dict[int, str] = {}
        """Why the latest labels past a limit were refused, by offset."""
        self.scores: dict[int, Stratum] = {}
        """How the latest labels' messages were tagged just before they were learned, by offset."""
        self.is_scoring = False
        """Only the worker that writes the history needs the scores."""
        self.follower = Follower(cluster, health, topics.labels, self)
        self.settings = TableReplica(cluster, health, topics.models, ModelSettings, self._configure)
        self._options, self._cluster = settings.tagging, cluster
        self.decoder = RecordDecoder(settings.limits, ignore_quietly)
        self._superseded: set[int] = set()
        self._changed_at = self._settled_at = 0.0

    async def start_over(self, topic: Topic) -> int:
        if self.tagger.needs_reload:
            self._superseded = await self._find_superseded(topic)
        await self.settings.follower.ready.wait()
        self.tagger = Tagger(self._options)
        for name, settings in self.settings.values.items():
            self.tagger.configure(name, settings)
        self.tagger.expire(time.time())
        self.refusals, self.scores = {}, {}
        return 0

    def apply(self, records: list[Incoming]) -> None:
        changes: list[Change] = []
        to_score: dict[int, Label] = {}
        ends_restored: dict[str, int] = {}  # the keys whose last record is a correction
        is_scoring = self.is_scoring and self.follower.ready.is_set()
        for record in records:
            if is_correction(record):
                ends_restored[key_of(record)] = record.offset
            elif ends_restored:
                ends_restored.pop(key_of(record), None)
            if record.offset not in self._superseded:
                with suppress(InvalidRecord):  # the historian reports it
                    key, label = self.decoder.keyed_label(record.key, record.value)
                    changes.append((record.offset, key, label))
                    if label and label.timestamp is None:
                        label.timestamp = first_written_at(record) / 1000
                    # An import is not live traffic, and a correction is not a new label.
                    if is_scoring and label and not (label.import_id or is_correction(record)):
                        to_score[record.offset] = label
        self.scores = _latest(self.scores, self._score(to_score))
        refused = self.tagger.apply(changes)
        self.refusals = _latest(self.refusals, refused)
        # A setting may refuse a restored label, but the one that it displaces must still go.
        taken = {offset for offset, _, _ in changes} - refused.keys()
        self.tagger.apply([(at, key, None) for key, at in ends_restored.items() if at not in taken])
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
                self.tagger.expire(time.time())
                await self.caught_up()

    def _configure(self, name: str, settings: ModelSettings | None) -> None:
        self.tagger.configure(name, settings)
        if self.tagger.needs_reload:  # at once, since the labels that it refused may now fit
            self.follower.reload()

    def _score(self, labels: dict[int, Label]) -> dict[int, Stratum]:
        messages = [
            Message(x.message_id, x.text, x.fields, x.model, x.format) for x in labels.values()
        ]
        strata = map(stratum_of, self.tagger.tag(messages) if messages else [])
        return {offset: stratum for offset, stratum in zip(labels, strata, strict=True) if stratum}

    async def _settle(self) -> None:
        changed_at = self._changed_at
        deadline = time.monotonic() + OVERDUE_SECONDS / 10
        while not self.tagger.trained:
            started = time.monotonic()
            self.tagger.train_step()
            # Once messages are being tagged, they get as much time as the step took.
            await asyncio.sleep(time.monotonic() - started if self.follower.ready.is_set() else 0)
            if self._changed_at != changed_at and time.monotonic() > deadline:
                break
        self._settled_at = time.monotonic()

    async def _find_superseded(self, topic: Topic) -> set[int]:
        """The offsets that compaction would remove."""
        last: dict[str, int] = {}
        superseded = set()
        async for record in read_topic(self._cluster, topic.name):
            with suppress(InvalidRecord):
                key, _ = self.decoder.keyed_label(record.key, record.value)
                if key in last:
                    superseded.add(last[key])
                last[key] = record.offset
        return superseded


def _latest(held: dict[int, T], more: dict[int, T]) -> dict[int, T]:
    held |= more
    return held if len(held) <= 2 * MAX_UNREAD else dict(list(held.items())[-MAX_UNREAD:])

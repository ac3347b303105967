"""The history of labels, kept in step with its topic. The labels' text stays in Kafka."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import NamedTuple

from palate.moderation.history import Entry, History, in_force
from palate_service.errors import Outage
from palate_service.monitoring.health import Health
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower, Replica
from palate_service.stream.publisher import Publisher
from palate_service.stream.reader import read_offsets
from palate_service.stream.records import Incoming
from palate_service.topics import Topics, label_history
from palate_service.topics.label_history import Checkpoint

POLL_SECONDS = 0.01
WAIT_SECONDS = 15
# Corrections are read and written a part at a time, so that undoing an import needs little memory.
PART_LABELS, PART_BYTES = 5000, 4_000_000


class Correction(NamedTuple):
    key: str
    entry: Entry | None  # the label to put in force
    undone: Sequence[int] = ()


class HistoryReplica(Replica):
    def __init__(self, cluster: Cluster, health: Health, topics: Topics) -> None:
        self.history = History()
        self.checkpoint: Checkpoint | None = None
        self.follower = Follower(cluster, health, topics.label_history, self)
        self._cluster, self._labels = cluster, topics.labels

    async def start_over(self, topic: Topic) -> int:
        self.history.clear()
        self.checkpoint = None
        return 0

    def apply(self, records: list[Incoming]) -> None:
        for record in records:
            match label_history.decode(record):
                case Entry() as entry:
                    self.history.put(entry)
                case Checkpoint() as checkpoint:
                    self.checkpoint = checkpoint
                case (model, serial):
                    self.history.remove(model, serial)

    async def current(self) -> History:
        """The history, once it has every label that Kafka has acknowledged so far."""
        topic = await self._cluster.topic(self._labels)
        end = (await self._cluster.ends(topic))[0]
        for _ in range(round(WAIT_SECONDS / POLL_SECONDS)):
            at = self.checkpoint if self.follower.ready.is_set() else None
            if at and at.labels_id == topic.id and at.position >= end:
                return self.history
            await asyncio.sleep(POLL_SECONDS)
        raise Outage(f"The history of labels is still catching up with {self._labels}.")

    async def values(self, entries: Iterable[Entry]) -> AsyncIterator[tuple[Entry, bytes]]:
        """These labels' records, oldest first, less any that have left the topic since."""
        by_offset = {entry.offset: entry for entry in entries}
        async for record in read_offsets(self._cluster, self.follower.name, by_offset):
            yield by_offset[record.offset], record.value or b""

    async def undo(self, publisher: Publisher, entries: Iterable[Entry]) -> None:
        """Put in force what these labels replaced. The historian then erases their entries.

        One record does both for a message, so a failure never leaves one half undone.
        """
        undone: dict[str, list[int]] = defaultdict(list)
        for entry in entries:
            undone[entry.key].append(entry.serial)
        corrections = []
        for key, serials in undone.items():
            rest = [entry for entry in self.history.stack(key) if entry.serial not in serials]
            corrections.append(Correction(key, in_force(rest), serials))
            if not len(corrections) % PART_LABELS:
                await asyncio.sleep(0)
        await self.correct(publisher, corrections, {})

    async def correct(
        self, publisher: Publisher, corrections: Iterable[Correction], new: Mapping[int, bytes]
    ) -> None:
        """`new` has the records, by serial, of the labels that are not yet in the history."""
        for part in _parts(corrections):
            stored = [entry for _, entry, _ in part if entry and entry.serial not in new]
            values = {entry.serial: value async for entry, value in self.values(stored)} | dict(new)
            records = [
                label_history.correction(
                    key, entry, values.get(entry.serial) if entry else None, undone
                )
                for key, entry, undone in part
            ]
            await publisher.publish(self._labels, {0: records})


def _parts(corrections: Iterable[Correction]) -> Iterable[list[Correction]]:
    """Oldest label first, which keeps their order of age in a model."""
    part: list[Correction] = []
    size = 0
    for correction in sorted(corrections, key=lambda c: c.entry.serial if c.entry else -1):
        part.append(correction)
        size += correction.entry.size if correction.entry else 0
        if len(part) == PART_LABELS or size > PART_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part

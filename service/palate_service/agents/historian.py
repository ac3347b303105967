"""Keeps the history of labels, and sees that each key's last record is the label in force.

It is the history's only writer. It also dead-letters bad labels, once for all workers.
A setting can refuse a new label, but never erases a stored one: one that the history has, or an
old one, which the labels topic held before the history began.
"""

import sys
from contextlib import suppress

from msgspec.structs import replace

from palate.classify.labels import names_of
from palate.inputs.decoding import Limits, RecordDecoder, ignore_quietly
from palate.moderation.history import Entry, Selection
from palate.moderation.revision import Revision
from palate.records import InvalidRecord, Label
from palate_service.agents.base import PalateAgent
from palate_service.errors import Outage
from palate_service.replicas.history import Correction
from palate_service.stream.agent import Assignment, Batch, FetchOptions
from palate_service.stream.compacted import is_correction
from palate_service.stream.publisher import MAX_BATCH_BYTES
from palate_service.stream.reader import read_range
from palate_service.stream.records import Incoming, Outgoing
from palate_service.topics import label_history
from palate_service.topics.dead_letters import Refusal, first_written_at
from palate_service.topics.label_history import Checkpoint, digest_of, entry_record

# The largest label past the limits that is copied. A copy's key or header may each repeat its ids.
MAX_COPIED_BYTES = MAX_BATCH_BYTES // 3

_UNLIMITED = RecordDecoder(
    Limits(max_record_bytes=sys.maxsize, max_id_bytes=sys.maxsize), ignore_quietly
)


class Historian(PalateAgent):
    fetch_options = FetchOptions(partition_bytes=1 << 20, min_interval_seconds=0.015)
    _checkpoint: Checkpoint
    _last_old: dict[str, int]  # by key, the offset of its last old record that is well formed

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        """Go on from the history's own checkpoint, so that a lost history is made again."""
        starts, replica = assignment.resume_offsets(), self.context.label_history
        self.context.models.is_scoring = 0 in starts
        if 0 not in starts:
            return starts
        await replica.follower.catch_up()
        earliest, end = assignment.ranges[0]
        if replica.checkpoint and replica.checkpoint.labels_id == assignment.topic.id:
            self._checkpoint = replica.checkpoint
        else:
            stale = [entry_record(entry, None) for entry in replica.history.select(Selection())]
            await self._save(stale, Checkpoint(assignment.topic.id, earliest, end))
        start = min(max(self._checkpoint.position, earliest), end)
        self._last_old = await self._last_offsets(start, min(self._checkpoint.started_at, end))
        return starts | {0: start}

    async def process(self, batch: Batch) -> None:
        replica = self.context.label_history
        if 0 not in batch.positions:
            return
        if replica.checkpoint != self._checkpoint:  # a new topic, or a frozen worker's late write
            raise Outage(f"Reading {batch.topic.name} again, since its history has changed.")
        if batch.positions[0] == self._checkpoint.position:
            return
        records = batch.records.get(0, [])
        await self._wait_for_replicas(batch.positions[0])
        revision = Revision(replica.history)
        refusals = [refusal for record in records if (refusal := self._revise(revision, record))]
        new = {record.offset: record.value for record in records if record.value}
        corrections = [
            Correction(key, entry)
            for key, entry in revision.corrections()
            if self._last_old.get(key, -1) < batch.positions[0]  # or it would replace that record
        ]
        changes = [entry_record(entry, None) for entry in revision.removed()]
        changes += [entry_record(entry, new[entry.serial]) for entry in revision.added()]

        # The checkpoint goes last, so after a failure at any step the batch is done again.
        await self.dead_letters.send(refusals)
        await replica.correct(self.publisher, corrections, new)
        await self._save(changes, replace(self._checkpoint, position=batch.positions[0]))
        if batch.positions[0] >= self._checkpoint.started_at:
            self._last_old = {}

    async def _last_offsets(self, start: int, end: int) -> dict[str, int]:
        last: dict[str, int] = {}
        async for record in read_range(self.context.cluster, self.topic, {0: (start, end)}):
            with suppress(InvalidRecord):
                key, _ = _UNLIMITED.keyed_label(record.key, record.value)
                last[key] = record.offset
        return last

    async def _wait_for_replicas(self, position: int) -> None:
        """Whether a label fits its model is known only once the tagger has been offered it."""
        await self.context.review.follower.catch_up()
        await self.context.models.settings.follower.catch_up()
        await self.context.models.follower.reach(position)

    def _revise(self, revision: Revision, record: Incoming) -> Refusal | None:
        key, digest = label_history.key_of(record), digest_of(record.value or b"")
        try:
            label, refusal = self._read(record)
        except InvalidRecord as error:
            # A null is refused only for its key, which can then never have had a label.
            if record.value is None:
                return None if is_correction(record) else (record, error)
            # A compressed record can bring a key that Kafka would not take in a correction.
            if record.key and self.context.decoder.fits(record.key):
                revision.refusal(key, digest)
            return record, error
        if is_correction(record):
            revision.correction(key, digest if label else None, label_history.undone_by(record))
        # An old correction may be all that compaction left of its label.
        is_old = record.offset < self._checkpoint.started_at
        if is_correction(record) and not is_old:
            return None
        if is_old and label:
            self._keep_old(revision, record, self._entry(record, label, digest), refusal)
        elif refusal:
            revision.refusal(key, digest)
        elif label:
            revision.label(self._entry(record, label, digest))
        else:
            revision.null(key, record.offset, label_history.withdrawn_by(record))
        return (record, refusal) if refusal and not is_correction(record) else None

    def _read(self, record: Incoming) -> tuple[Label | None, InvalidRecord | None]:
        """A well-formed record's label, and why today's settings refuse it, if they do."""
        try:
            _, label = self.context.decoder.keyed_label(record.key, record.value)
        except InvalidRecord as error:
            with suppress(InvalidRecord):
                if label := _UNLIMITED.keyed_label(record.key, record.value)[1]:
                    return label, error
            raise
        reason = self.context.models.refusals.get(record.offset)
        return label, InvalidRecord(reason, "too_many") if reason else None

    def _keep_old(
        self, revision: Revision, record: Incoming, entry: Entry, refusal: InvalidRecord | None
    ) -> None:
        is_replaced = record.offset < self._last_old.get(entry.key, -1)
        size = len(record.value or b"")
        if is_replaced and (refusal or entry.user_id is not None):
            # It may never have been accepted, or its user may have been forgotten since.
            revision.refusal(entry.key, entry.digest)
        elif refusal and refusal.kind == "too_large" and size > MAX_COPIED_BYTES:
            revision.null(entry.key, record.offset)  # with no history, no correction replaces it
        else:
            revision.label(entry)

    def _entry(self, record: Incoming, label: Label, digest: int) -> Entry:
        queued = self.context.review.queue.get(label.model, label.message_id)
        reviewed_as = queued.predicted if queued else None
        return Entry(
            record.offset,
            label.model,
            label.message_id,
            names_of(label),
            label.user_id,
            label.import_id,
            first_written_at(record),
            digest,
            predicted=reviewed_as or self.context.models.scores.get(record.offset),
            reviewed=reviewed_as is not None,
        )

    async def _save(self, changes: list[Outgoing], checkpoint: Checkpoint) -> None:
        follower = self.context.label_history.follower
        records = [*changes, label_history.checkpoint_record(checkpoint)]
        await self.publisher.publish(follower.name, {0: records})
        await follower.catch_up()
        self._checkpoint = checkpoint

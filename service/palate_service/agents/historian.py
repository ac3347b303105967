"""Keeps the history of labels, and sees that each key's last record is the label in force.

It is the history's only writer. It also dead-letters bad labels, once for all workers.
"""

from msgspec.structs import replace

from palate.classify.labels import names_of
from palate.moderation.history import Entry, Selection
from palate.moderation.revision import Revision
from palate.records import InvalidRecord, Label
from palate_service.agents.base import PalateAgent
from palate_service.errors import Outage
from palate_service.replicas.history import Correction
from palate_service.stream.agent import Assignment, Batch, FetchOptions
from palate_service.stream.compacted import is_correction
from palate_service.stream.records import Incoming, Outgoing
from palate_service.topics import label_history
from palate_service.topics.dead_letters import Refusal, first_written_at
from palate_service.topics.label_history import Checkpoint, digest_of, entry_record


class Historian(PalateAgent):
    fetch_options = FetchOptions(partition_bytes=1 << 20, min_interval_seconds=0.015)
    _checkpoint: Checkpoint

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
        return starts | {0: min(max(self._checkpoint.position, earliest), end)}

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
        corrections = [Correction(key, entry) for key, entry in revision.corrections()]
        changes = [entry_record(entry, None) for entry in revision.removed()]
        changes += [entry_record(entry, new[entry.serial]) for entry in revision.added()]

        # The checkpoint goes last, so after a failure at any step the batch is done again.
        await self.dead_letters.send(refusals)
        await replica.correct(self.publisher, corrections, new)
        await self._save(changes, replace(self._checkpoint, position=batch.positions[0]))

    async def _wait_for_replicas(self, position: int) -> None:
        """Whether a label fits its model is known only once the tagger has been offered it."""
        await self.context.review.follower.catch_up()
        await self.context.models.settings.follower.catch_up()
        await self.context.models.follower.reach(position)

    def _revise(self, revision: Revision, record: Incoming) -> Refusal | None:
        key, digest = label_history.key_of(record), digest_of(record.value or b"")
        try:
            _, label = self.context.decoder.keyed_label(record.key, record.value)
            if reason := self.context.models.refusals.get(record.offset):
                raise InvalidRecord(reason, "too_many")
        except InvalidRecord as error:
            # A null is refused only for its key, which can then never have had a label.
            if record.value is None:
                return None if is_correction(record) else (record, error)
            if key:
                revision.refusal(key, digest)
            return record, error
        if is_correction(record):
            revision.correction(key, digest if label else None, label_history.undone_by(record))
            # One from before this history began may be all that compaction left of its label.
            if record.offset >= self._checkpoint.started_at:
                return None
        if label:
            revision.label(self._entry(record, label, digest))
        else:
            revision.null(key, record.offset)
        return None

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

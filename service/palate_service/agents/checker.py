"""Bad items and labels: dead-letter each once for all workers, and undo its effect on the topic.

Every worker skips a bad record, but compaction would keep it in place of the key's last good one,
and a worker that started later would disagree with the others. So the good one is written again.
"""

from abc import abstractmethod

from palate.records import InvalidRecord
from palate_service.agents.base import PalateAgent
from palate_service.stream.agent import BACKGROUND, Batch
from palate_service.stream.compacted import correct
from palate_service.stream.records import Incoming


class Checker(PalateAgent):
    fetch_options = BACKGROUND

    async def process(self, batch: Batch) -> None:
        refusals = [(r, error) for r in batch.all_records() if (error := self._refusal(r))]
        await self.dead_letters.send(refusals)
        # A null is refused only for its key, which can then never have had a good value.
        if keys := {r.key for r, _ in refusals if r.key and r.value is not None}:
            await self._restore(batch.topic.name, keys)

    @abstractmethod
    def check(self, record: Incoming) -> None:
        """Raise `InvalidRecord` if workers skip this record."""

    def _refusal(self, record: Incoming) -> InvalidRecord | None:
        try:
            self.check(record)
        except InvalidRecord as error:
            return error
        return None

    async def _restore(self, topic: str, keys: set[bytes]) -> None:
        last_good: dict[bytes, bytes | None] = {}
        displaced: dict[bytes, bytes | None] = {}

        def visit(record: Incoming) -> None:
            if record.key not in keys:
                return
            if not self._refusal(record):
                last_good[record.key] = record.value
                displaced.pop(record.key, None)
            elif record.key in last_good or self.may_become_valid(record):
                displaced[record.key] = last_good.get(record.key)

        await correct(self.context.cluster, self.publisher, topic, visit, lambda: displaced)

    def may_become_valid(self, record: Incoming) -> bool:
        return False


class ItemChecker(Checker):
    def check(self, record: Incoming) -> None:
        self.context.decoder.keyed_item(record.key, record.value)


class LabelChecker(Checker):
    async def process(self, batch: Batch) -> None:
        # Whether a label is past a limit is known only once it has been offered to the tagger.
        for records in batch.records.values():
            await self.context.models.follower.reach(records[-1].offset + 1)
        await super().process(batch)

    def check(self, record: Incoming) -> None:
        self.context.decoder.keyed_label(record.key, record.value)
        if reason := self.context.models.refusals.get(record.offset):
            raise InvalidRecord(reason, "too_many")

    def may_become_valid(self, record: Incoming) -> bool:
        """A label past a limit would be learned by a worker that started after room was made."""
        return record.offset in self.context.models.refusals

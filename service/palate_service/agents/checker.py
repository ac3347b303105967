"""Bad items: dead-letter each once for all workers, and undo its effect on the topic.

Every worker skips a bad record, but compaction would keep it in place of the key's last good one,
and a worker that started later would disagree with the others. So the good one is written again.
"""

from palate.records import InvalidRecord
from palate_service.agents.base import PalateAgent
from palate_service.stream.agent import BACKGROUND, Batch
from palate_service.stream.compacted import correct
from palate_service.stream.records import Incoming


class ItemChecker(PalateAgent):
    fetch_options = BACKGROUND

    async def process(self, batch: Batch) -> None:
        refusals = [(r, error) for r in batch.all_records() if (error := self._refusal(r))]
        await self.dead_letters.send(refusals)
        # A null is refused only for its key, which can then never have had a good value.
        if keys := {r.key for r, _ in refusals if r.key and r.value is not None}:
            await self._restore(batch.topic.name, keys)

    def _refusal(self, record: Incoming) -> InvalidRecord | None:
        try:
            self.context.decoder.keyed_item(record.key, record.value)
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
            elif record.key in last_good:
                displaced[record.key] = last_good[record.key]

        await correct(self.context.cluster, self.publisher, topic, visit, lambda: displaced)

"""Overwriting stale lists.

A worker that freezes between saving and publishing can wake after its successor has moved on, and
publish old lists on top of newer ones. Versions never fall within a partition otherwise, so one
that does is stale, and its user's list is published again.
"""

from contextlib import suppress

from palate_service import event_log
from palate_service.agents.base import PalateAgent
from palate_service.event_log import Action, Entry
from palate_service.lists import version_of
from palate_service.stream.agent import UNHURRIED, Batch


class Auditor(PalateAgent):
    pace = UNHURRIED

    async def process(self, batch: Batch) -> None:
        for partition, records in batch.records.items():
            claim = batch.claims[partition]
            highest = int(claim.note or -1)
            stale = set()
            for record in records:
                version = version_of(record)
                if version >= highest:
                    highest = version
                elif version >= 0 and record.key:
                    with suppress(UnicodeDecodeError):
                        stale.add(record.key.decode())
            if stale and not await self._republish(partition, highest, stale):
                highest = -1
            claim.note = str(highest)

    async def _republish(self, partition: int, highest: int, user_ids: set[str]) -> bool:
        """False if versions fell because the log was re-created, and nothing is stale."""
        log = self.context.log
        spans = await self.context.cluster.spans(log)
        if partition >= len(spans) or highest >= spans[partition].end:
            return False
        entries = [Entry(Action.REPUBLISH, user_id) for user_id in user_ids]
        await event_log.append(self.publisher, log, entries)
        self.context.metrics.stale_lists.inc(len(user_ids))
        return True

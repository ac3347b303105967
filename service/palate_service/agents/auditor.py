"""Overwriting stale lists.

A worker that freezes between saving and publishing can wake after its successor has moved on, and
publish old lists on top of newer ones. Versions never fall within a partition otherwise, so one
that does is stale, and its user's list is published again.
"""

from contextlib import suppress

from palate.recommend.events import Action, WeighedEvent
from palate_service.agents.base import PalateAgent
from palate_service.stream.agent import BACKGROUND, Assignment, Batch
from palate_service.stream.cluster import Commit
from palate_service.stream.records import number_in_header
from palate_service.topics import VERSION


class Auditor(PalateAgent):
    fetch_options = BACKGROUND
    _highest: dict[int, int]  # the highest version so far, by partition

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        commits = {n: assignment.commit(n) or Commit(0) for n in assignment.ranges}
        self._highest = {n: int(commit.metadata or -1) for n, commit in commits.items()}
        return assignment.resume_offsets()

    def commit_for(self, partition: int, position: int) -> Commit:
        return Commit(position, str(self._highest[partition]))

    async def process(self, batch: Batch) -> None:
        for partition, records in batch.records.items():
            highest, stale = self._highest[partition], set()
            for record in records:
                if (version := number_in_header(record, VERSION)) is None:
                    continue
                if version >= highest:
                    highest = version
                elif record.key:
                    with suppress(UnicodeDecodeError):
                        stale.add(record.key.decode())
            if stale and not await self._republish(partition, highest, stale):
                highest = -1
            self._highest[partition] = highest

    async def _republish(self, partition: int, highest: int, user_ids: set[str]) -> bool:
        """False if versions fell because the log was re-created, and nothing is stale."""
        cluster, log = self.context.cluster, self.context.log
        ends = await cluster.ends(await cluster.topic(log.name))
        if partition >= len(ends) or highest >= ends[partition]:
            return False
        await log.append(self.publisher, [WeighedEvent(Action.REPUBLISH, u) for u in user_ids])
        self.context.metrics.stale_lists.inc(len(user_ids))
        return True

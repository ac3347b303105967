"""Outcomes to the totals in Redis. The topic has one partition, so one worker does this."""

import time

from msgspec.structs import replace

from palate.reports.attribution import UNKNOWN_LIST_ID, Outcome
from palate.reports.days import day_of
from palate.reports.totals import Update, is_expired
from palate_service.agents.base import PalateAgent
from palate_service.context import Context
from palate_service.store.reports import Conflict, Progress
from palate_service.stream.agent import Assignment, Batch, FetchOptions
from palate_service.topics import outcomes


class Reporter(PalateAgent):
    # Nobody waits for a report, and each batch rewrites the day's totals.
    fetch_options = FetchOptions(
        partition_bytes=256 << 10, min_bytes=256 << 10, wait_ms=300, backlog_bytes=2 << 20
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.topics.reporter)
        self._store, self._checkpoint, self._progress = context.reports, b"", Progress()
        self._swept_day = self._cursor = 0

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        starts = assignment.resume_offsets()
        if 0 in starts:
            stored, _ = await self._store.load()
            progress, topic = Progress.of(stored), assignment.topic
            # Asked last, because the last owner may still be at work.
            earliest, end = (await self.context.cluster.offset_ranges(topic))[0]
            if progress.topic_id != topic.id:  # the marks stay, and tell records that were copied
                progress.topic_id, progress.offset, progress.rebuild_until = topic.id, 0, end
            progress.offset = min(max(progress.offset, earliest), end)
            progress.rebuild_until = min(max(progress.rebuild_until, starts[0]), end)
            self._checkpoint = await self._store.save(stored, progress, {})
            self._progress, starts[0] = progress, progress.offset
        return starts

    async def process(self, batch: Batch) -> None:
        """An empty batch reads the checkpoint too, to notice if Redis has lost it."""
        if 0 not in batch.positions:
            return
        today, progress = day_of(time.time()), self._progress
        update = Update(await self._checked(self._new_outcomes(batch)), today)
        checkpoint, stored = await self._store.load(update.fields)
        if checkpoint != self._checkpoint:
            raise Conflict
        expired = await self._some_expired(today)
        if expired or progress.offset != batch.positions[0]:
            progress.offset, changed = batch.positions[0], update.applied(stored)
            self._checkpoint = await self._store.save(checkpoint, progress, changed, expired)

    def _new_outcomes(self, batch: Batch) -> list[Outcome]:
        """A worker that failed before it could save its users publishes their outcomes again."""
        marks, new = self._progress.high_water_marks, []
        for record in filter(None, map(outcomes.decode, batch.all_records())):
            if record.offset > marks.get(record.partition, -1):
                marks[record.partition] = record.offset
                new += record.outcomes
        return new

    async def _checked(self, found: list[Outcome]) -> list[Outcome]:
        """Those of lists that no scenario made are counted apart."""
        scenarios, arms = self.context.scenarios, {outcome.arm for outcome in found}
        known = scenarios.all(with_deleted=True) if found else {}
        if any(arm.is_unknown(known) for arm in arms):  # another worker may be ahead of this
            await self.context.scenario_replica.follower.catch_up()
            known = scenarios.all(with_deleted=True)
        unknown = {arm for arm in arms if arm.is_unknown(known)}
        return [replace(o, arm=UNKNOWN_LIST_ID) if o.arm in unknown else o for o in found]

    async def _some_expired(self, today: int) -> list[bytes]:
        """Goes through every field once a day, a page at each call."""
        if self._swept_day == today:
            return []
        self._cursor, page = await self._store.scan(self._cursor)
        if not self._cursor:
            self._swept_day = today
        return [field for field, value in page.items() if is_expired(value, today)]

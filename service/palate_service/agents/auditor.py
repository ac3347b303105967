"""Overwriting stale lists.

A worker that freezes between saving and publishing can wake after its successor has moved on, and
publish old lists on top of newer ones. Versions never fall within a partition otherwise, so one
that does is stale, and its user's list is published again.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.recommend.users.events import Action, WeighedEvent
from palate_service.agents.base import PalateAgent
from palate_service.context import Context
from palate_service.monitoring.health import Health
from palate_service.stream.agent import BACKGROUND, Assignment, Batch
from palate_service.stream.cluster import Commit
from palate_service.stream.feed import Feed
from palate_service.stream.records import number_in_header
from palate_service.topics import VERSION

POLL_SECONDS = 0.25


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


class ScenarioAuditors:
    """An auditor for each published scenario. They come and go, which Faust's agents cannot."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._health = Health()  # separate, so that their outages leave the worker ready
        self._running: dict[str, tuple[Feed, asyncio.Task[None]]] = {}

    @property
    def scenarios(self) -> list[str]:
        targets = self._context.list_topics.targets.items()
        return [name for name, t in targets if t.is_published and name != DEFAULT_SCENARIO]

    async def run(self, spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]) -> None:
        context = self._context
        while True:
            await asyncio.gather(*map(self._stop, self._running.keys() - self.scenarios))
            for name in self.scenarios - self._running.keys():
                auditor = Auditor(context, context.topics.auditor_of(name))
                lag = context.metrics.lag.labels(auditor.group)
                feed = Feed(auditor, context.cluster, self._health, lag)
                self._running[name] = feed, spawn(_process(feed))
            await asyncio.sleep(POLL_SECONDS)

    async def stop(self) -> None:
        await asyncio.gather(*map(self._stop, list(self._running)))

    async def _stop(self, name: str) -> None:
        feed, task = self._running.pop(name)
        task.cancel()
        await feed.finish()
        self._health.clear(feed.agent.group)
        self._context.metrics.lag.remove(feed.agent.group)


async def _process(feed: Feed) -> None:
    while True:
        await feed.process(await feed.next_batch())

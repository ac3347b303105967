"""A worker's life: start, run the agents, stop."""

import asyncio
import gc
import logging
import os
import socket
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any

from palate.recommend.profile import Profile
from palate_service.agents.auditor import Auditor
from palate_service.agents.checker import ItemChecker, LabelChecker
from palate_service.agents.eraser import Eraser
from palate_service.agents.intake import Intake
from palate_service.agents.recommender import RecommenderAgent
from palate_service.agents.tagger import TaggerAgent
from palate_service.context import Context
from palate_service.process import in_background
from palate_service.settings.schema import Settings
from palate_service.store.profiles import decode_head
from palate_service.store.workers import WorkerReport
from palate_service.stream.agent import Agent
from palate_service.stream.app import PalateApp
from palate_service.stream.connection import quietly
from palate_service.stream.feed import Feed
from palate_service.stream.provisioning import provision
from palate_service.sweeper import Sweeper
from palate_service.web.server import serving

ANNOUNCE_SECONDS = 0.25
STARTING = "start"

log = logging.getLogger("palate")


class Worker:
    def __init__(self, settings: Settings, create_topics: bool = True) -> None:
        self.context = Context(settings)
        self._create_topics = create_topics
        self._name = f"{socket.gethostname()}-{os.getpid()}"
        self._url = ""
        self._sweeper: Sweeper | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._failure: asyncio.Future[None] = asyncio.Future()

    async def run(self) -> None:
        """Run until cancelled, or until a failure that waiting will not mend."""
        self.context.health.report(STARTING, "Starting.", logging.DEBUG)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.context)
            self._url = await stack.enter_async_context(serving(self.context))
            log.info("Dashboard and API at %s", self._url)
            stack.push_async_callback(self._sign_off)
            self._spawn(self._start(stack))
            try:
                await asyncio.shield(self._failure)
            finally:
                for task in self._tasks:
                    task.cancel()

    async def _start(self, stack: AsyncExitStack) -> None:
        context, health = self.context, self.context.health
        await asyncio.gather(
            health.persist("kafka", self._prepare_kafka),
            health.persist("redis", self._check_redis),
        )
        self._spawn(self._announce())
        health.report(STARTING, "Loading compiled code, items and labels.", logging.INFO)
        await in_background(context.warm_up)
        for replica in context.replicas:
            self._spawn(replica.follower.run())
            self._spawn(replica.maintain())
        for replica in context.replicas:
            await replica.follower.ready.wait()
        # The first list builds indexes, which no live event should wait for.
        context.recommender.recommend([Profile()], 1, context.settings.filters, time.time())

        recommender = RecommenderAgent(context)
        self._sweeper = Sweeper(context, recommender)
        self._spawn(self._sweeper.run())
        await self._start_agents(stack, [recommender, *self._other_agents()])
        gc.freeze()  # or each full collection would pause to walk the libraries and the catalog
        health.clear(STARTING)

    def _other_agents(self) -> list[Agent]:
        context, topics = self.context, self.context.topics
        return [
            *(Intake(context, subscription) for subscription in topics.intakes),
            *(TaggerAgent(context, subscription) for subscription in topics.taggers),
            Auditor(context, topics.auditor),
            Eraser(context, topics.eraser),
            ItemChecker(context, topics.item_checker),
            LabelChecker(context, topics.label_checker),
        ]

    async def _start_agents(self, stack: AsyncExitStack, agents: list[Agent]) -> None:
        context = self.context
        app = PalateApp(context.settings.prefix, self._fail)
        for agent in agents:
            app.add(agent, Feed(agent, context.cluster, context.health, context.metrics))
        stack.push_async_callback(app.finish)
        await app.start()

    async def _prepare_kafka(self) -> None:
        if self._create_topics:
            await provision(self.context.cluster, self.context.topics)
        self.context.log = await self.context.cluster.topic(self.context.topics.log)

    async def _check_redis(self) -> None:
        decode_head((await self.context.profiles.heads([0]))[0])

    async def _announce(self) -> None:
        while True:
            await self.context.health.persist(
                "redis", lambda: self.context.workers.announce(self._report())
            )
            await asyncio.sleep(ANNOUNCE_SECONDS)

    def _report(self) -> WorkerReport:
        context, tagger = self.context, self.context.models.tagger
        return WorkerReport(
            name=self._name,
            url=self._url,
            problems=context.problems,
            positions={r.follower.name: r.follower.position for r in context.replicas},
            items=len(context.items.catalog),
            idf_current=not context.items.catalog.drift,
            models={name: model.examples for name, model in tagger.models().items()},
            settled=tagger.settled and self._sweeper is not None and self._sweeper.is_current,
        )

    async def _sign_off(self) -> None:
        saving = [self.context.learning.save()] if self.context.learning else []
        await quietly(asyncio.gather(self.context.workers.withdraw(self._name), *saving))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def on_done(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(on_done)

    def _fail(self, error: BaseException) -> None:
        if not self._failure.done():
            self._failure.set_exception(error)

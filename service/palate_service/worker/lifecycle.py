"""A worker's life: start, run the agents and the periodic jobs, stop."""

import asyncio
import gc
import logging
import os
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any

from palate.recommend.profile import Profile
from palate.records import InvalidRecord
from palate_service.agents.auditor import ScenarioAuditors
from palate_service.agents.recommender.sweeper import Sweeper
from palate_service.context import Context
from palate_service.errors import Outage
from palate_service.process import in_background
from palate_service.settings.flat import shared_values
from palate_service.store.profiles import decode_checkpoint
from palate_service.store.workers import WorkerReport
from palate_service.stream.aiokafka_internals import close_quietly
from palate_service.topics.id_changes import refuse_if_copied
from palate_service.topics.provisioning import CHECK_SECONDS, Provisioner
from palate_service.web.server import serving
from palate_service.worker.retention import Retention

ANNOUNCE_SECONDS = 0.25
STARTING = "start"

Job = Callable[[], Coroutine[Any, Any, None]]

log = logging.getLogger("palate")


class Worker:
    def __init__(self, context: Context, sweeper: Sweeper) -> None:
        self.context, self._sweeper = context, sweeper
        self._provisioner = Provisioner(context.cluster, context.topics)
        self._auditors = ScenarioAuditors(context)
        self._name = f"{socket.gethostname()}-{os.getpid()}"
        self._settings = shared_values(context.settings)
        self._warnings: list[str] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._failures: asyncio.Queue[BaseException] = asyncio.Queue()

    async def run(self, run_agents: Job, stop_agents: Job) -> None:
        """Run until cancelled, or until a failure that waiting will not mend."""
        self.context.health.report(STARTING, "Starting.", logging.DEBUG)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.context)
            url = await stack.enter_async_context(serving(self.context))
            log.info("Dashboard and API at %s", url)
            stack.push_async_callback(self._sign_off)
            stack.push_async_callback(lambda: asyncio.gather(stop_agents(), self._auditors.stop()))
            self._spawn(self._start(url, run_agents))
            try:
                raise await self._failures.get()
            finally:
                for task in self._tasks:
                    task.cancel()

    def fail(self, error: BaseException) -> None:
        self._failures.put_nowait(error)

    async def _start(self, url: str, run_agents: Job) -> None:
        context, health = self.context, self.context.health
        await asyncio.gather(
            health.retry("kafka", self._prepare_kafka), health.retry("redis", self._check_redis)
        )
        self._spawn(self._announce(url))
        if context.cluster.can_manage_topics:
            self._spawn(self._keep_topics())
            self._spawn(Retention(context).run())
        health.report(STARTING, "Loading compiled code, items and labels.", logging.INFO)
        await in_background(context.warm_up)
        for replica in context.replicas:
            self._spawn(replica.follower.run())
            self._spawn(replica.maintain())
        for replica in context.replicas:
            await replica.follower.ready.wait()
        # The first list builds indexes, which no live event should wait for.
        context.recommender.recommend([Profile()], 1, context.settings.filters, time.time())

        await context.list_topics.provision()
        self._spawn(context.list_topics.run())
        self._spawn(self._auditors.run(self._spawn))
        self._spawn(self._sweeper.run())
        self._spawn(context.quality.run())
        self._spawn(run_agents())
        gc.freeze()  # or each full collection would pause to walk the libraries and the catalog
        health.clear(STARTING)

    async def _prepare_kafka(self) -> None:
        if self.context.cluster.can_manage_topics:
            await self._provision()
        await self.context.log.partitions()
        await refuse_if_copied(self.context.cluster, self.context.topics)

    async def _check_redis(self) -> None:
        decode_checkpoint((await self.context.profiles.checkpoints([0]))[0])

    async def _keep_topics(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            with suppress(Outage):  # the agents report it
                await self._provision()

    async def _provision(self) -> None:
        warnings = await self._provisioner.run()
        for warning in warnings:
            if warning not in self._warnings:
                log.warning("%s", warning)
        self._warnings = warnings

    async def _announce(self, url: str) -> None:
        while True:
            await self.context.health.retry(
                "redis", lambda: self.context.workers.announce(self._report(url))
            )
            await asyncio.sleep(ANNOUNCE_SECONDS)

    def _report(self, url: str) -> WorkerReport:
        context, tagger = self.context, self.context.models.tagger
        blend = context.blend_replica
        return WorkerReport(
            name=self._name,
            url=url,
            problems=context.problems,
            positions={r.follower.name: r.follower.position for r in context.replicas},
            items=len(context.items.catalog),
            hidden_items=context.items.catalog.hidden_count(time.time()),
            idf_current=not context.items.catalog.unfitted_share,
            models={name: model.examples for name, model in tagger.models().items()},
            settled=tagger.trained and self._sweeper.is_current,
            warnings=[
                *self._warnings,
                *context.list_topics.warnings,
                *context.embedding_warnings,
                *self._scenario_warnings(),
            ],
            published=self._auditors.scenarios,
            unpublished=context.list_topics.problems,
            sweep_users_left=self._sweeper.users_left,
            settings=self._settings,
            multi_label=[name for name, own in tagger.settings().items() if own.multi_label],
            blend_started_at=blend.progress.started_at if blend else None,
        )

    def _scenario_warnings(self) -> list[str]:
        warnings = []
        for name, stored in self.context.scenarios.all().items():
            try:
                self.context.check_scenario(stored.scenario)
            except InvalidRecord as error:
                warnings.append(f"In the scenario {name}, {error}.")
        return warnings

    async def _sign_off(self) -> None:
        blend = self.context.blend_replica
        saving = [blend.save_before_stopping()] if blend else []
        saving.append(self.context.quality.save())
        await close_quietly(asyncio.gather(self.context.workers.deregister(self._name), *saving))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def on_done(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(on_done)
        return task

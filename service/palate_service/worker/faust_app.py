"""How Palate's agents run under Faust. No other file extends Faust.

Faust's own Kafka consumer commits past records that were never processed, and spends several tasks
on each one. So Palate's agents read channels that a `Feed` fills: one Faust event per fetch,
committed only after the agent has finished with it. Faust's consumer starts only for added agents.
"""

import asyncio
import logging
import sys
from collections.abc import AsyncIterable, Mapping
from typing import Any, NoReturn

import faust
from faust.app.base import BootStrategy
from faust.auth import Credentials, OAuthCredentials

from palate_service.errors import UserError
from palate_service.process import run_until_stopped, show_logs
from palate_service.stream.agent import Agent, Batch
from palate_service.stream.feed import Feed
from palate_service.worker.lifecycle import Worker

Batches = AsyncIterable[tuple[Feed, Batch]]
STOP_SECONDS = 3.0


class FeedChannel(faust.Channel[Any]):
    def __init__(self, app: faust.App, *, feed: Feed, **options: Any) -> None:
        super().__init__(app, **options)
        self.feed = feed

    def clone(self, **options: Any) -> Any:
        return super().clone(feed=self.feed, **options)

    def get_topic_name(self) -> str:
        return self.feed.agent.topic

    async def __anext__(self) -> Any:
        return self.feed, await self.feed.next_batch()


class PalateApp(faust.App):
    def __init__(self, worker: Worker) -> None:
        self.worker, settings = worker, worker.context.settings
        super().__init__(
            settings.prefix,
            broker=[f"kafka://{broker}" for broker in settings.servers.brokers],
            broker_credentials=_credentials(worker.context.cluster.connection.aiokafka_options),
            topic_disable_leader=True,
            web_enabled=False,
            Worker=_CommandLineWorker,
        )
        self._feeds: list[Feed] = []

    @property
    def has_added_agents(self) -> bool:
        return len(self.agents) > len(self._feeds)

    def feed(self, agent: Agent) -> FeedChannel:
        """A channel of the agent's batches, for `process`."""
        context = self.worker.context
        lag = context.metrics.lag.labels(agent.group)
        self._feeds.append(Feed(agent, context.cluster, context.health, lag))
        return FeedChannel(self, feed=self._feeds[-1])

    async def process(self, batches: Batches) -> None:
        try:
            async for feed, batch in batches:
                await feed.process(batch)
        except Exception as error:
            # Faust would restart the agent on its next batch, skipping the one that failed.
            self.worker.fail(error)

    async def run(self) -> None:
        """Run a worker until cancelled, or until a failure that waiting will not mend."""
        await self.worker.run(self._run_agents, self._stop_agents)

    async def _run_agents(self) -> None:
        # Faust's web pages need no token, so they stay off.
        self.boot_strategy = BootStrategy(
            self, enable_web=False, enable_kafka=self.has_added_agents
        )
        await self.start()
        await self.wait_until_stopped()
        raise self.crash_reason or UserError("The Faust app has stopped.")

    async def _stop_agents(self) -> None:
        await asyncio.gather(*(feed.finish() for feed in self._feeds))
        await asyncio.wait([asyncio.ensure_future(self.stop())], timeout=STOP_SECONDS)

    # Faust's own steps need its consumer, or write folders that only its tables use.

    async def on_first_start(self) -> None:
        if self.tables:
            await super().on_first_start()

    async def on_started(self) -> None:
        if self.has_added_agents:
            await super().on_started()
        else:
            await self.on_started_init_extra_tasks()
            await self.on_started_init_extra_services()


class _CommandLineWorker(faust.Worker):
    """What `faust worker` runs. Faust's own would open a debugger on SIGUSR2."""

    app: PalateApp

    def execute_from_commandline(self) -> NoReturn:
        show_logs(self.app.worker.context.settings.log_level)
        if self.app.has_added_agents:  # Faust is what reports their errors
            for name in ("faust", "mode"):
                logging.getLogger(name).setLevel(logging.ERROR)
        try:
            run_until_stopped(self.app.run, self.loop)
        except UserError as error:
            sys.exit(str(error))
        sys.exit(0)


def _credentials(options: Mapping[str, Any]) -> Credentials | None:
    if tokens := options.get("sasl_oauth_token_provider"):
        return OAuthCredentials(oauth_cb=tokens, ssl_context=options["ssl_context"])
    if options["sasl_plain_username"]:
        return faust.SASLCredentials(
            username=options["sasl_plain_username"],
            password=options["sasl_plain_password"],
            mechanism=options["sasl_mechanism"],
            ssl_context=options["ssl_context"],
        )
    return faust.SSLCredentials(options["ssl_context"]) if options["ssl_context"] else None

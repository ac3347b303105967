"""The Faust app that runs the agents.

Faust's own Kafka consumer commits past records that were never processed, and spends several tasks
on each one. So every agent reads a channel that a `Feed` fills: one Faust event per fetch,
committed only after the agent has finished with it.
"""

import asyncio
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from typing import Any

import faust
from faust.app.base import BootStrategy
from mode import ServiceT

from palate_service.stream.agent import Agent, Batch
from palate_service.stream.connection import quietly
from palate_service.stream.feed import Feed


class FeedChannel(faust.Channel[Any]):
    def __init__(self, app: faust.App, *, feed: Feed, **options: Any) -> None:
        super().__init__(app, **options)
        self._feed = feed

    def _clone_args(self) -> Mapping[str, Any]:
        return {**super()._clone_args(), "feed": self._feed}

    async def __anext__(self) -> Any:
        return await self._feed.next_batch()


class AgentsOnly(BootStrategy):
    """No tables, no second consumer, and none of Faust's unauthenticated web pages."""

    def server(self) -> Iterable[ServiceT]:
        return [self.app.agents]


class PalateApp(faust.App):
    """Build it inside the running loop. It keeps nothing on disk."""

    BootStrategy = AgentsOnly

    def __init__(self, prefix: str, on_failure: Callable[[BaseException], None]) -> None:
        super().__init__(prefix, web_enabled=False, loop=asyncio.get_running_loop())
        self._on_failure = on_failure
        self._feeds: list[Feed] = []

    def add(self, agent: Agent, feed: Feed) -> None:
        async def run(batches: AsyncIterable[Batch]) -> None:
            try:
                async for batch in batches:
                    async with feed.acknowledging(batch):
                        await (agent.take_over if batch.is_takeover else agent.process)(batch)
            except Exception as error:
                # Faust would restart the agent on its next batch, skipping the one that failed.
                self._on_failure(error)

        self._feeds.append(feed)
        channel = FeedChannel(self, feed=feed)
        self.agent(channel, name=agent.subscription.group)(run)

    async def finish(self) -> None:
        """Finish and commit the batches in hand, and leave the groups."""
        await asyncio.gather(*(feed.finish() for feed in self._feeds))
        await asyncio.gather(quietly(self.stop()), *(feed.leave() for feed in self._feeds))

    async def on_first_start(self) -> None:
        pass

    async def on_started(self) -> None:
        pass

    async def on_stop(self) -> None:
        pass

"""Palate's Faust app, and its agents.

`faust -A palate_service.app worker` runs it, as `palate worker` does. Import `app` to add agents of
your own. It takes its settings from the environment and `palate.toml`.
"""

import logging
from functools import cache

from palate_service.agents.auditor import Auditor
from palate_service.agents.checker import ItemChecker
from palate_service.agents.eraser import Eraser
from palate_service.agents.forwarder import Forwarder
from palate_service.agents.historian import Historian
from palate_service.agents.intake import Intake
from palate_service.agents.patcher import Patcher
from palate_service.agents.recommender.agent import RecommenderAgent
from palate_service.agents.recommender.sweeper import Sweeper
from palate_service.agents.reporter import Reporter
from palate_service.agents.tagger import TaggerAgent
from palate_service.context import Context
from palate_service.local.discovery import deployment_settings
from palate_service.settings.schema import Settings
from palate_service.stream.cluster import Cluster
from palate_service.worker.faust_app import Batches, PalateApp
from palate_service.worker.lifecycle import Worker


def create_app(settings: Settings, cluster: Cluster | None = None) -> PalateApp:
    """It connects to nothing until it is run."""
    context = Context(settings, cluster)
    topics, recommending = context.topics, RecommenderAgent(context)
    app = PalateApp(Worker(context, Sweeper(context, recommending)))

    for source in topics.forwarders:

        @app.agent(app.feed(Forwarder(context, source)), name=source.group)
        async def forwarder(batches: Batches) -> None:
            """Copy a source's items or labels to Palate's own topic."""
            await app.process(batches)

    for events in topics.intakes:

        @app.agent(app.feed(Intake(context, events)), name=events.group)
        async def intake(batches: Batches) -> None:
            """Validate and weigh events, and forward them to the event log."""
            await app.process(batches)

    @app.agent(app.feed(recommending), name=topics.recommender.group)
    async def recommender(batches: Batches) -> None:
        """Update profiles and publish lists."""
        await app.process(batches)

    @app.agent(app.feed(Reporter(context)), name=topics.reporter.group)
    async def reporter(batches: Batches) -> None:
        """Add impressions and credited events to the reports."""
        await app.process(batches)

    for messages in topics.taggers:

        @app.agent(app.feed(TaggerAgent(context, messages)), name=messages.group)
        async def tagger(batches: Batches) -> None:
            """Tag messages."""
            await app.process(batches)

    @app.agent(app.feed(Auditor(context, topics.auditor)), name=topics.auditor.group)
    async def auditor(batches: Batches) -> None:
        """Overwrite the stale lists of a worker that froze."""
        await app.process(batches)

    @app.agent(app.feed(Eraser(context, topics.eraser)), name=topics.eraser.group)
    async def eraser(batches: Batches) -> None:
        """Unlearn the labels of forgotten users."""
        await app.process(batches)

    @app.agent(app.feed(Patcher(context, topics.patcher)), name=topics.patcher.group)
    async def patcher(batches: Batches) -> None:
        """Apply patches to items."""
        await app.process(batches)

    @app.agent(app.feed(ItemChecker(context, topics.item_checker)), name=topics.item_checker.group)
    async def item_checker(batches: Batches) -> None:
        """Dead-letter bad items, and restore what they displaced."""
        await app.process(batches)

    @app.agent(app.feed(Historian(context, topics.historian)), name=topics.historian.group)
    async def historian(batches: Batches) -> None:
        """Keep the history of labels, put the right one in force, and dead-letter bad ones."""
        await app.process(batches)

    return app


@cache
def __getattr__(name: str) -> PalateApp:
    """`app` is made when first asked for, so that importing `create_app` reads no settings."""
    if name != "app":
        raise AttributeError(name)
    return create_app(deployment_settings({}, logging.getLogger("palate").warning))

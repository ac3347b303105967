"""What the dashboard shows: figures, and users and items to look at."""

import asyncio
from contextlib import suppress
from math import isinf

from prometheus_client.metrics import MetricWrapperBase
from prometheus_client.samples import Sample

from palate_service.errors import Outage
from palate_service.monitoring.metrics import Metrics
from palate_service.web import schemas
from palate_service.web.backend import Backend

# The dashboard waits longer than this, so it can tell a hung Redis from a hung worker.
REDIS_SECONDS = 2


async def some_users(backend: Backend, request: schemas.SomeUsers) -> schemas.UserIds:
    """A few user ids, to try things with. Not a way to list them all."""
    found: set[str] = set()
    async with backend.redis_semaphore:
        for partition in range(backend.partitions):
            async for users in backend.context.profiles.scan(partition, request.k):
                found.update(users)
                if len(found) >= request.k:
                    return schemas.UserIds(sorted(found)[: request.k])
    return schemas.UserIds(sorted(found))


async def find_items(backend: Backend, request: schemas.ItemSearch) -> schemas.FoundItems:
    """The item with this id, then those whose title holds every word, best match first.

    Case, accents and punctuation are ignored.
    """
    catalog = (await backend.recommender()).catalog
    item_ids, is_complete = await backend.titles.find(request.q)
    page = item_ids[request.offset : request.offset + request.k]
    items = [schemas.Titled(item_id, catalog.title(item_id)) for item_id in page]
    return schemas.FoundItems(items, len(item_ids), is_complete)


async def stats(backend: Backend, _: schemas.Request) -> schemas.Stats:
    """The deployment's size and this worker's activity. It answers even when not ready."""
    context, settings = backend.context, backend.context.settings
    users = workers = None
    with suppress(Outage, TimeoutError):
        async with asyncio.timeout(REDIS_SECONDS), backend.redis_semaphore:
            users = await context.profiles.count(backend.partitions)
            workers = len(await context.workers.running())
    return schemas.Stats(
        problems=context.problems,
        prefix=settings.prefix,
        ranking=settings.ranking,
        weights=context.blend_replica.blend.weights() if context.blend_replica else {},
        rating_scale=(settings.betas.min_rating, settings.betas.max_rating),
        items=len(context.items.catalog),
        users=users,
        workers=workers,
        models={name: model.examples for name, model in context.models.tagger.models().items()},
        activity=_activity(context.metrics),
    )


def _activity(metrics: Metrics) -> schemas.Activity:
    buckets = [(float(s.labels["le"]), s.value) for s in _samples(metrics.latency, "_bucket")]
    return schemas.Activity(
        events=_total(metrics.events),
        lists=_total(metrics.lists),
        tags=_total(metrics.tags),
        dead_letters=_total(metrics.dead_letters),
        lag=_total(metrics.lag, ""),
        latency=[schemas.Bucket(None if isinf(bound) else bound, int(n)) for bound, n in buckets],
    )


def _total(metric: MetricWrapperBase, suffix: str = "_total") -> int:
    return int(sum(sample.value for sample in _samples(metric, suffix)))


def _samples(metric: MetricWrapperBase, suffix: str) -> list[Sample]:
    return [s for family in metric.collect() for s in family.samples if s.name.endswith(suffix)]

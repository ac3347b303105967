"""The figures that the dashboard shows."""

from contextlib import suppress
from math import isinf

from prometheus_client.metrics import MetricWrapperBase
from prometheus_client.samples import Sample

from palate_service.errors import Outage
from palate_service.monitoring.metrics import Metrics
from palate_service.web.answers import Activity, Bucket, Stats
from palate_service.web.backend import Backend
from palate_service.web.questions import Nothing


async def stats(backend: Backend, _: Nothing) -> Stats:
    """The deployment's size and this worker's activity. It answers even when not ready."""
    context, settings = backend.context, backend.context.settings
    users = workers = None
    with suppress(Outage):
        async with backend.redis_semaphore:
            users = await context.profiles.count(backend.partitions)
            workers = len(await context.workers.running())
    return Stats(
        problems=context.problems,
        prefix=settings.prefix,
        ranking=settings.ranking,
        weights=context.learning.blend.weights() if context.learning else {},
        rating_scale=(settings.weighing.min_rating, settings.weighing.max_rating),
        items=len(context.items.catalog),
        users=users,
        workers=workers,
        models={name: model.examples for name, model in context.models.tagger.models().items()},
        activity=_activity(context.metrics),
    )


def _activity(metrics: Metrics) -> Activity:
    buckets = [(float(s.labels["le"]), s.value) for s in _samples(metrics.latency, "_bucket")]
    return Activity(
        events=_total(metrics.events),
        lists=_total(metrics.lists),
        tags=_total(metrics.tags),
        dead_letters=_total(metrics.dead_letters),
        lag=_total(metrics.lag, ""),
        latency=[Bucket(None if isinf(bound) else bound, int(n)) for bound, n in buckets],
    )


def _total(metric: MetricWrapperBase, suffix: str = "_total") -> int:
    return int(sum(sample.value for sample in _samples(metric, suffix)))


def _samples(metric: MetricWrapperBase, suffix: str) -> list[Sample]:
    return [s for family in metric.collect() for s in family.samples if s.name.endswith(suffix)]

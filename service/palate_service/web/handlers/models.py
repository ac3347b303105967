"""Tagging models: their settings and their live quality."""

from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from palate.classify.settings import ModelSettings
from palate.moderation.quality import Quality
from palate.records import ModelName
from palate_service.errors import Outage
from palate_service.live_quality import DEFAULT_DAYS
from palate_service.store.tag_counts import KEPT_DAYS
from palate_service.web.backend import Backend
from palate_service.web.schemas import Accepted, HttpError, Request


class OneModel(Request, frozen=True):
    name: ModelName


class QualityOf(OneModel, frozen=True):
    days: Annotated[int, Meta(ge=1, le=KEPT_DAYS, description="Days to cover, today included")] = (
        DEFAULT_DAYS
    )


class ShownModel(Struct):
    name: str
    examples: Annotated[dict[str, int], Meta(description="How many count, by label")]
    waiting: Annotated[int, Meta(description="Messages in its review queue")]
    settings: ModelSettings


class ModelList(Struct):
    models: list[ShownModel]


async def list_models(backend: Backend, _: Request) -> ModelList:
    """Every model that has labels or settings."""
    tagger = backend.tagger()
    return ModelList(_shown(backend, sorted({*tagger.models(), *tagger.settings()})))


async def get_model(backend: Backend, model: OneModel) -> ShownModel:
    """One model."""
    [shown] = _shown(backend, [model.name])
    if not (shown.examples or shown.waiting or model.name in backend.tagger().settings()):
        raise HttpError(404, f"The model {model.name!r} has no labels and no settings.")
    return shown


async def put_model(backend: Backend, model: OneModel, settings: ModelSettings) -> ModelSettings:
    """Replace a model's settings. Those left out go back to their defaults."""
    await _write(backend, model.name, settings)
    return settings


async def reset_model(backend: Backend, model: OneModel) -> Accepted:
    """Delete a model's settings. Its labels stay."""
    await _write(backend, model.name, None)
    return Accepted(1)


async def model_quality(backend: Backend, request: QualityOf) -> Quality:
    """Volumes, the share that is sure, and each label's precision and recall with intervals."""
    backend.label_history()  # which refuses while the history is loading
    async with backend.redis_semaphore:
        return await backend.context.quality.of(request.name, request.days)


def _shown(backend: Backend, names: list[str]) -> list[ShownModel]:
    tagger, queue = backend.tagger(), backend.review_queue()
    summaries, settings = tagger.models(), tagger.settings()
    return [
        ShownModel(
            name,
            summaries[name].examples if name in summaries else {},
            queue.waiting(name),
            settings.get(name, ModelSettings()),
        )
        for name in names
    ]


async def _check_single_labels(backend: Backend, name: str) -> None:
    """Refuse to switch `multi_label` off while the model has labels that need it."""
    if backend.tagger().settings().get(name, ModelSettings()).multi_label:
        sources = (await backend.current_label_history()).of(name).sources
        if count := sum(n for source, n in sources.items() if len(source.labels) != 1):
            raise HttpError(
                409,
                f"The model {name!r} needs `multi_label` for {count:,} of its labels, replaced "
                "ones included. Keep the setting, or undo those labels first.",
            )


async def _write(backend: Backend, name: str, settings: ModelSettings | None) -> None:
    """This worker has the change when it returns, and the others within a second."""
    models = backend.context.models
    backend.tagger()  # which refuses while the models are loading
    await models.settings.follower.catch_up()
    if settings:
        backend.tagger().check_settings(name, settings)
    if not (settings and settings.multi_label):
        await _check_single_labels(backend, name)
    await backend.batcher.send(models.settings.follower.name, [(name, settings)])
    await models.settings.follower.catch_up()
    # Some changes have the labels read again. If that is slow, the change has still been made.
    with suppress(Outage):
        await models.follower.reach(0)

"""A user's profile, and why an item scores as it does for them."""

import time

import numpy as np

from palate.recommend.blend import Blend
from palate.recommend.catalog import Catalog
from palate.recommend.lists.spec import ListSpec
from palate.recommend.profile import Profile
from palate.recommend.ranking import NO_ROW
from palate_service.web import schemas
from palate_service.web.backend import Backend
from palate_service.web.schemas import HttpError, MetItem, Term

# These sources rank by one thing alone.
_ONLY_SIGNAL = {"popular": "trend", "related": "proximity", "new": "freshness"}


async def user_profile(backend: Backend, request: schemas.ProfileOf) -> schemas.UserProfile:
    """A profile's heaviest terms and met items."""
    user = await backend.user(request.user_id)
    if user is None:
        raise HttpError(404, f"There is no user {request.user_id!r}: users begin with an event.")
    recommender, profile = await backend.recommender(), user.profile
    return schemas.UserProfile(
        user_id=request.user_id,
        terms=[Term(*term) for term in recommender.top_terms(profile, request.k)],
        items=_heaviest_met(recommender.catalog, profile, request.k),
        met=len(profile.met),
        event_id=user.event_id,
    )


async def explanation(backend: Backend, request: schemas.WhyItem) -> schemas.Explanation:
    """Why an item scores as it does for a user: each signal's share, and the shared terms."""
    profile = await profile_or_new(backend, request.user_id)
    recommender, item_id = await backend.recommender(), request.item_id
    check_known(recommender.catalog, item_id)
    spec, signals = _spec_to_explain(backend, request), {"content": 1.0}
    ranking = recommender.ranking_for(spec.source, spec.ranking)
    if spec.source in _ONLY_SIGNAL:
        signals = {_ONLY_SIGNAL[spec.source]: 1.0}
    elif isinstance(ranking, Blend):
        signals = ranking.explain(profile, item_id, time.time(), spec)
    return schemas.Explanation(
        user_id=request.user_id,
        item_id=item_id,
        title=recommender.catalog.title(item_id),
        signals=signals,
        terms=[Term(*term) for term in recommender.shared_terms(profile, item_id, request.k)],
    )


async def profile_or_new(backend: Backend, user_id: str) -> Profile:
    user = await backend.user(user_id)
    return user.profile if user else Profile()


def _spec_to_explain(backend: Backend, request: schemas.WhyItem) -> ListSpec:
    settings, stored = backend.context.settings, backend.scenario(request.scenario)
    variant = stored.origin(request.user_id).variant if request.variant is None else request.variant
    if variant and variant not in stored.scenario.variants:
        raise HttpError(404, f"The scenario {stored.name!r} has no variant {variant!r:.80}.")
    return stored.scenario.spec(settings.top_k, settings.filters, variant=variant)


def _heaviest_met(catalog: Catalog, profile: Profile, k: int) -> list[MetItem]:
    newest_first = profile.met[::-1]
    rows = catalog.rows_of(newest_first["key"])
    rows, weights = rows[rows != NO_ROW], newest_first["weight"][rows != NO_ROW]
    heaviest = np.argsort(-np.abs(weights), kind="stable")[:k]
    return [
        MetItem(catalog.ids[row], catalog.title(catalog.ids[row]), round(weight, 6))
        for row, weight in zip(rows[heaviest].tolist(), weights[heaviest].tolist(), strict=True)
    ]


def check_known(catalog: Catalog, item_id: str) -> None:
    if item_id not in catalog:
        raise HttpError(404, f"The catalog has no item {item_id!r}.")

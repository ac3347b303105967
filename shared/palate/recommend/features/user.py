"""Features of the user, alike for all their candidates. They change how much the others count."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Records, Singles, Spans, indices
from palate.kernels.compiling import lean_kernel, step
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.query import SHORT_DECAY, BlendQuery, History
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.items import audience_of

FEATURES = (
    Feature("bias"),  # always 1
    Feature("history"),  # how many items they have met
    Feature("liked_share"),  # of their recent items
    Feature("recent_audience"),  # these three are means over those items: see `audience_age_idle`
    Feature("recent_age"),
    Feature("recent_idle"),
    Feature("last_audience"),  # the same of the last item alone
    Feature("last_idle"),
)


def compute(query: BlendQuery, candidates: Candidates) -> Singles:
    items, clock = query.statistics.items, query.statistics.clock
    values = np.empty((len(FEATURES), len(candidates.rows)), np.float32)
    _fill(items, clock, query.recent, query.profiles.starts, candidates.spans, values)
    return values


GROUP = FeatureGroup(FEATURES, compute)


@step
def audience_age_idle(item: np.void, clock: float) -> tuple[float, float, float]:
    """On a log scale: the item's audience, and the time since it was first seen and last liked."""
    if item["first_seen"] == 0:
        return log_scale(0), log_scale(0), log_scale(0)
    age, idle = clock - item["first_seen"], clock - item["last_liked"]
    return log_scale(audience_of(item)), log_scale(age), log_scale(idle)


@step
def recent_means(
    items: Records, clock: float, recent: History, list_: int
) -> tuple[float, float, float, float]:
    """One list's means of `audience_age_idle` and of being liked, by SHORT_DECAY."""
    total, audience, age, idle, liked = 1e-9, 0.0, 0.0, 0.0, 0.0
    for ago in range(recent.lengths[list_]):
        item, weight = recent.items[list_, ago], SHORT_DECAY[ago]
        own = audience_age_idle(items[item["slot"]], clock)
        audience, age, idle = (
            audience + weight * own[0],
            age + weight * own[1],
            idle + weight * own[2],
        )
        total, liked = total + weight, liked + weight * item["liked"]
    return audience / total, age / total, idle / total, liked / total


@lean_kernel
def _fill(
    items: Records,
    clock: float,
    recent: History,
    profile_starts: NDArray[np.int64],
    spans: Spans,
    values: Singles,
) -> None:
    """Fill in `values` (FEATURES, candidates). The constants bring each near the range -1 to 1."""
    for list_ in range(len(spans)):
        audience, age, idle, liked_share = recent_means(items, clock, recent, list_)
        last_audience, _, last_idle = audience_age_idle(
            items[recent.items[list_, 0]["slot"]], clock
        )
        own = (
            1.0,
            log_scale(profile_starts[list_ + 1] - profile_starts[list_]) * 0.7 - 2,
            liked_share,
            audience * 0.7 - 1,
            age * 0.5 - 2,
            idle * 0.5 - 2,
            last_audience * 0.7 - 1,
            last_idle * 0.5 - 1.5,
        )
        for feature, value in enumerate(own):
            for at in indices(spans, list_):
                values[feature, at] = value
    return values

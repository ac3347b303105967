"""Trend: who reads a candidate and since when, beside the same for what the user reads."""

import numpy as np

from palate.kernels.arrays import Flags, Records, Rows, Singles, Spans, indices
from palate.kernels.compiling import lean_kernel
from palate.recommend.features.base import Feature, FeatureGroup
from palate.recommend.features.user import audience_age_idle, recent_means
from palate.recommend.query import BlendQuery, History
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.items import HALF_LIVES, has_trend

# All are 0 until a second user likes the item, unless the trending source is trying it out.
FEATURES = (
    Feature("trending", "trend", weight=1.0),  # its log count of likes, over all the half-lives
    Feature("has_trend", "trend"),
    Feature("audience", "trend"),  # for these three, see `audience_age_idle`
    Feature("age", "trend"),
    Feature("idle", "trend"),
    Feature("audience_gap", "trend"),  # how far that is from the mean of the user's recent items
    Feature("audience_gap_last", "trend"),  # and from their last item's
    Feature("age_gap", "trend"),
    Feature("age_gap_last", "trend"),
    *(Feature(f"likes_{half_life:.0f}", "trend") for half_life in HALF_LIVES),  # log counts
)
# A like is felt until it has halved this many times.
HALVINGS = 4


def compute(query: BlendQuery, candidates: Candidates) -> Singles:
    items, clock, slots = query.statistics.items, query.statistics.clock, query.slots
    tried = candidates.came_from("trending")
    values = np.zeros((len(FEATURES), len(tried)), np.float32)
    _fill(items, clock, slots, query.recent, candidates.spans, candidates.rows, tried, values)
    return values


GROUP = FeatureGroup(FEATURES, compute)


@lean_kernel
def _fill(
    items: Records,
    clock: float,
    slots: Rows,
    recent: History,
    spans: Spans,
    rows: Rows,
    tried: Flags,
    values: Singles,
) -> None:
    """Fill in `values` (FEATURES, candidates). The constants bring each near the range -1 to 1."""
    trending, known, audiences, ages, idles = values[:5]
    audience_gap, audience_gap_last, age_gap, age_gap_last = values[5:9]
    counts = values[9:]
    for list_ in range(len(spans)):
        mean_audience, mean_age, _, _ = recent_means(items, clock, recent, list_)
        last_audience, last_age, _ = audience_age_idle(items[recent.items[list_, 0]["slot"]], clock)
        for at in indices(spans, list_):
            item = items[slots[rows[at]]]
            if not (has_trend(item) or tried[at]):
                continue
            total = 0.0
            for scale in range(len(HALF_LIVES)):
                log_likes = item["popularity"][scale] - clock * (1 / HALF_LIVES[scale])
                counts[scale, at] = max(0.0, log_likes + HALVINGS) / 4
                total += max(0.0, log_likes)
            audience, age, idle = audience_age_idle(item, clock)
            trending[at], known[at] = total * (0.5 / len(HALF_LIVES)), 1
            audiences[at], ages[at], idles[at] = audience * 0.7, age * 0.5 - 2, idle * 0.5 - 2
            audience_gap[at] = abs(audience - mean_audience) * 1.4
            audience_gap_last[at] = abs(audience - last_audience) * 1.4
            age_gap[at], age_gap_last[at] = abs(age - mean_age) * 0.7, abs(age - last_age) * 0.7
    return values

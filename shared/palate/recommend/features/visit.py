"""The visit: whether the user is in the middle of one, or how long they have been away."""

import numpy as np

from palate.kernels.arrays import Float32s, Spans, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.blend_query import RECENT, BlendQuery, Clocks
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.profile import UNKNOWN_STRENGTH, VISIT_GAP_SECONDS, Profiles
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.items import Statistics
from palate.recommend.users.profile_update import STRENGTH_PER_DOUBLING

# These describe the user, and so have no signal. They change how much the others count.
FEATURES = (
    Feature("returning"),
    Feature("away"),
    Feature("visit_size"),  # in items so far
    Feature("last_strength"),  # whether the last item was bought, say, or only viewed
)
MAX_DOUBLINGS = 3.0


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    history = query.profiles, query.clocks
    _fill(query.statistics, *history, candidates.spans, values)


GROUP = FeatureGroup(FEATURES, compute)


@kernel_helper
def time_scale(seconds: int) -> float:
    """About 0.7 for a day, and 1.8 for a year."""
    return float(log_scale(max(0, seconds) / VISIT_GAP_SECONDS)) / 4


@kernel_helper
def relative_strength(entry: np.void, statistics: Statistics) -> float:
    """The log2 of the user's strongest like of a met item, over the site's usual like."""
    if not (0 < entry["strength"] < UNKNOWN_STRENGTH and statistics.usual_strength):
        return 0.0
    doublings = (entry["strength"] - statistics.usual_strength) / STRENGTH_PER_DOUBLING
    return float(min(MAX_DOUBLINGS, max(-MAX_DOUBLINGS, doublings)))


@kernel
def _fill(
    statistics: Statistics, profiles: Profiles, clocks: Clocks, spans: Spans, values: Float32s
) -> None:
    """Fill in `values` (FEATURES, candidates)."""
    for list_ in range(len(spans)):
        met = profiles.met[profiles.starts[list_] : profiles.starts[list_ + 1]]
        away, size = clocks.away[list_], 0
        later = clocks.last[list_] + away
        for ago in range(min(len(met), 4 * RECENT)):
            time = np.int64(met[len(met) - 1 - ago]["time"])
            if later - time >= VISIT_GAP_SECONDS:
                break
            later, size = time, size + 1
        strength = relative_strength(met[-1], statistics) if len(met) else 0.0
        own = 1.0 * (away > 0), time_scale(away), log_scale(size) / 2.0, strength
        for feature in range(len(own)):
            for at in indices(spans, list_):
                values[feature, at] = own[feature]

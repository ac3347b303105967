"""How a candidate's embedding compares with those of the user's recent items."""

import numpy as np

from palate.kernels.arrays import Float32s, Spans, indices, matrix_spans
from palate.kernels.compiling import kernel
from palate.recommend.blend_query import LONG_DECAY, RECENT, BlendQuery
from palate.recommend.features.base import Feature, FeatureGroup
from palate.recommend.lists.met import MetItems
from palate.recommend.retrieval.candidates import Candidates

FEATURES = (
    Feature("embedding", "embedding", weight=0.5),  # with the recent items, by LONG_DECAY
    Feature("embedding_last", "embedding"),  # with the last item alone
)
WEIGHTS = np.array([LONG_DECAY, np.arange(RECENT) == 0], np.float32)
# Candidates whose cosines differ by less than this are about equally near.
MIN_DEVIATION = 0.01


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    embeddings, recent = query.catalog.embeddings, query.recent
    if embeddings.size:
        spans, rows = matrix_spans(*recent.items.shape), recent.items["row"].flatten()
        is_item = np.arange(RECENT) < recent.lengths[:, None]
        for feature, weights in enumerate(WEIGHTS):
            means = embeddings.means(MetItems(spans, rows, (is_item * weights).ravel()))
            cosines = embeddings.cosines(means, candidates.spans, candidates.rows)
            values[feature] = _standardised(cosines, candidates.spans)


GROUP = FeatureGroup(FEATURES, compute)


@kernel
def _standardised(cosines: Float32s, spans: Spans) -> Float32s:
    """Half of each cosine's z-score in its list, or 0 for NaN. Models differ in their ranges."""
    scores = np.zeros(len(cosines), np.float32)
    for list_ in range(len(spans)):
        own = cosines[spans[list_, 0] : spans[list_, 1]]
        mean, deviation = np.nanmean(own), max(MIN_DEVIATION, np.nanstd(own))
        for at in indices(spans, list_):
            if not np.isnan(cosines[at]):
                scores[at] = (cosines[at] - mean) / deviation / 2
    return scores

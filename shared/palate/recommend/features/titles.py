"""Likeness of titles alone. A series, maker or year stands out there and is lost in a long text."""

import numpy as np

from palate.kernels.arrays import Rows, Singles, Spans
from palate.kernels.compiling import kernel
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.features.similarity import SUMS, compare
from palate.recommend.query import LONG_DECAY, RECENT, SHORT_DECAY, BlendQuery, History
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.vectors import Vectors

FEATURES = (
    Feature("title", "content"),  # the sum of its cosines with the recent titles, by DECAY
    Feature("title_last", "content"),  # its cosine with the last title
)
DECAY = np.sqrt(SHORT_DECAY * LONG_DECAY)
# These bring the values to where `log_scale` bends.
STRETCH, STRETCH_LAST = 8, 10


def compute(query: BlendQuery, candidates: Candidates) -> Singles:
    titles = query.catalog.titles.truncated
    return _features(titles, query.recent, candidates.spans, candidates.rows)


GROUP = FeatureGroup(FEATURES, compute)


@kernel
def _features(titles: Vectors, recent: History, spans: Spans, rows: Rows) -> Singles:
    """(FEATURES, candidates)."""
    items = np.zeros((len(spans), RECENT), np.int32)
    weights = np.zeros((len(spans), RECENT, SUMS), np.float32)
    for list_ in range(len(spans)):
        for ago in range(recent.lengths[list_]):
            items[list_, ago] = recent.items[list_, ago]["row"]
            weights[list_, ago, 0] = STRETCH * DECAY[ago]
            weights[list_, ago, 1] = STRETCH_LAST * (ago == 0)
    products = compare(titles, items, weights, spans, rows).products
    values = np.empty((2, len(rows)), np.float32)
    for at in range(len(rows)):
        values[0, at], values[1, at] = log_scale(products[at, 0]), log_scale(products[at, 1])
    return values

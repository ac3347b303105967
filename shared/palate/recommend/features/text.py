"""Content, novelty and dislike: how a candidate's text compares with the user's recent items."""

import numpy as np

from palate.kernels.arrays import Records, Rows, Singles, Spans, indices
from palate.kernels.compiling import kernel, lean_kernel
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.features.freshness import obscurity
from palate.recommend.features.similarity import SUMS, Similarity, compare
from palate.recommend.query import LONG_DECAY, RECENT, BlendQuery, History
from palate.recommend.retrieval.candidates import Candidates

FEATURES = (
    Feature("cosine", "content", weight=2.0),  # with the recent items, by their profile weights
    Feature("cosine_last", "content"),  # with the last item alone
    Feature("cosine_long", "content"),  # with the recent items, nearly alike in weight
    # A bonus for a hardly read item that suits the user, since likes alone would bury it.
    Feature("obscure_match", "content", weight=1.25, learned=False),
    Feature("novelty", "novelty", weight=0.2),  # its share of IDF on terms that none of them has
    Feature("dislike_cosine", learned=False),  # for the rules
)
# The weighted sums of a user's items that a candidate is compared with.
LONG, PROFILE, LAST, DISLIKED = range(SUMS)
# Cosines of related texts are small. This brings them to where `log_scale` bends.
STRETCH = np.float32(20)


def compute(query: BlendQuery, candidates: Candidates) -> Singles:
    spans, rows, vectors = candidates.spans, candidates.rows, query.catalog.corpus.truncated
    similarity = compare(vectors, *_weighted_items(query.recent, query.disliked), spans, rows)
    values = np.empty((len(FEATURES), len(rows)), np.float32)
    _fill(similarity, query.recent, query.statistics.items, query.slots, spans, rows, values)
    return values


GROUP = FeatureGroup(FEATURES, compute)


@kernel
def _weighted_items(recent: History, disliked: History) -> tuple[Rows, Singles]:
    """Each list's recent and disliked rows (lists, 2 * RECENT), and their weights in each sum."""
    rows = np.zeros((len(recent.lengths), 2 * RECENT), np.int32)
    weights = np.zeros((len(rows), 2 * RECENT, SUMS), np.float32)
    for list_ in range(len(rows)):
        for ago in range(recent.lengths[list_]):
            item = recent.items[list_, ago]
            rows[list_, ago], weights[list_, ago, PROFILE] = item["row"], item["weight"]
            weights[list_, ago, LONG] = LONG_DECAY[ago] * (1.0 if item["liked"] else 0.5)
            weights[list_, ago, LAST] = ago == 0
        for ago in range(disliked.lengths[list_]):
            item, at = disliked.items[list_, ago], RECENT + ago
            rows[list_, at], weights[list_, at, DISLIKED] = item["row"], item["weight"]
    return rows, weights


@lean_kernel
def _fill(
    similarity: Similarity,
    recent: History,
    items: Records,
    slots: Rows,
    spans: Spans,
    rows: Rows,
    values: Singles,
) -> None:
    """Fill in `values` (FEATURES, candidates)."""
    products, norms, unseen = similarity
    cosine, cosine_last, cosine_long, obscure_match, novelty, dislike_cosine = values
    for list_ in range(len(spans)):
        to_profile, to_long = STRETCH / norms[list_, PROFILE], STRETCH / norms[list_, LONG]
        to_disliked = 1 / max(1.0, norms[list_, DISLIKED])  # never scaled up, so dislikes can fade
        for at in indices(spans, list_):
            cosine[at] = log_scale(products[at, PROFILE] * to_profile)
            cosine_last[at] = log_scale(products[at, LAST] * STRETCH)
            cosine_long[at] = log_scale(products[at, LONG] * to_long)
            obscure_match[at] = obscurity(items[slots[rows[at]]]) * min(1.0, 1.5 * cosine[at])
            novelty[at] = unseen[at] * (recent.lengths[list_] > 0)
            dislike_cosine[at] = products[at, DISLIKED] * to_disliked

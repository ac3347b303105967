"""Content, novelty and dislike: how a candidate's words compare with the user's recent items'."""

import numpy as np

from palate.kernels.arrays import Float32s, Records, Rows, Spans, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.blend_query import LONG_DECAY, RECENT, SHORT_DECAY, BlendQuery, History
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.features.freshness import ESTABLISHED_LIKES, bonus_share, obscurity
from palate.recommend.features.similarity import SUMS, compare
from palate.recommend.items.vectors import Vectors
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.items import Statistics

FEATURES = (
    Feature("cosine", "content", weight=2.0),  # with the recent items, by their profile weights
    Feature("cosine_last", "content"),  # with the last item alone
    Feature("cosine_long", "content"),  # with the recent items, weighted by LONG_DECAY
    # Titles alone: a series, maker or year stands out there, and is lost in a long text.
    Feature("title", "content"),  # the sum of its cosines with the recent titles, by TITLE_DECAY
    Feature("title_last", "content"),
    # A bonus for a hardly read item that suits the user, since likes alone would bury it.
    Feature("obscure_match", "content", weight=1.25, learned=False),
    # A bonus that no trend outweighs, for an item very like the one or two that the user has met.
    Feature("close_match", "content", weight=10.0, learned=False),
    Feature("novelty", "novelty", weight=0.2),  # its share of IDF on terms that none of them has
    Feature("dislike_cosine", learned=False),  # for the rules
)
# The weighted sums of a user's items that a candidate is compared with.
LONG, PROFILE, LAST, DISLIKED = range(SUMS)
TITLE_DECAY = np.sqrt(SHORT_DECAY * LONG_DECAY)
# Cosines of related items are small. These scale them into the nonlinear range of `log_scale`.
COSINE_SCALE, TITLE_SCALE, LAST_TITLE_SCALE = np.array([20, 8, 10], np.float32)
# A close match has the first cosine. If few have read the user's items, the second earns half.
CLOSE_COSINE, CLOSE_TO_OBSCURE_COSINE = 0.5, 0.25
# Its bonus starts from this share of that cosine, and is needed in full after this many likes.
CLOSE_FROM, TRAINED_LIKES = 0.7, 1_000


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    vectors = query.catalog.corpus.truncated, query.catalog.titles.truncated
    history = query.recent, query.disliked
    _fill(vectors, history, query.statistics, candidates.spans, candidates.rows, values)


GROUP = FeatureGroup(FEATURES, compute)


@kernel
def _fill(
    vectors: tuple[Vectors, Vectors],
    history: tuple[History, History],
    statistics: Statistics,
    spans: Spans,
    rows: Rows,
    values: Float32s,
) -> None:
    """`vectors` is (texts, titles) and `history` is (recent, disliked)."""
    items, text_weights, title_weights = _weighted_items(*history)
    texts, norms, unseen = compare(vectors[0], items, text_weights, spans, rows)
    titles = compare(vectors[1], items, title_weights, spans, rows).products
    cosine, cosine_last, cosine_long, title, title_last = values[:5]
    obscure_match, close_match, novelty, dislike = values[5:]
    young_site = 1 - statistics.likes / ESTABLISHED_LIKES  # where text is most of the evidence
    for list_ in range(len(spans)):
        to_profile = COSINE_SCALE / norms[list_, PROFILE]
        to_long = COSINE_SCALE / norms[list_, LONG]
        to_disliked = 1 / max(1.0, norms[list_, DISLIKED])  # never scaled up, so dislikes can fade
        own = history[0].items[list_, : history[0].lengths[list_]]
        close, bonus = _closeness_and_bonus(statistics, own)
        share = max(young_site, bonus_share(history[0].met_counts[list_]))
        to_close = 1 / (norms[list_, PROFILE] * close)
        to_fixed = 1 / (norms[list_, PROFILE] * CLOSE_COSINE)
        for at in indices(spans, list_):
            cosine[at] = log_scale(texts[at, PROFILE] * to_profile)
            cosine_last[at] = log_scale(texts[at, LAST] * COSINE_SCALE)
            cosine_long[at] = log_scale(texts[at, LONG] * to_long)
            title[at] = log_scale(titles[at, LONG] * TITLE_SCALE)
            title_last[at] = log_scale(titles[at, LAST] * LAST_TITLE_SCALE)
            item = statistics.items[statistics.slots[rows[at]]]
            obscure_match[at] = share * obscurity(item) * min(1.0, 1.5 * cosine[at])
            product = texts[at, PROFILE]
            close_match[at] = bonus * (_reaches(product * to_close) + _reaches(product * to_fixed))
            novelty[at] = unseen[at] * (history[0].lengths[list_] > 0)
            dislike[at] = texts[at, DISLIKED] * to_disliked


@kernel_helper
def _reaches(share: float) -> float:
    """From 0 at CLOSE_FROM of a close match's cosine, up to 1 at all of it."""
    return min(1.0, max(0.0, (share - CLOSE_FROM) * (1 / (1 - CLOSE_FROM))))


@kernel_helper
def _closeness_and_bonus(statistics: Statistics, recent: Records) -> tuple[float, float]:
    """The cosine of a close match to these items, and its share of the bonus, which soon falls."""
    obscure = 1.0
    for item in recent:
        obscure = min(obscure, obscurity(statistics.items[item["slot"]]))
    bonus = min(1.0, statistics.likes / TRAINED_LIKES) / max(1, len(recent)) ** (3 - 2 * obscure)
    return CLOSE_COSINE + obscure * (CLOSE_TO_OBSCURE_COSINE - CLOSE_COSINE), bonus


@kernel
def _weighted_items(recent: History, disliked: History) -> tuple[Rows, Float32s, Float32s]:
    """Each list's recent and disliked rows, and their weights (lists, rows, SUMS) in each sum."""
    rows = np.full((len(recent.lengths), 2 * RECENT), NO_ROW, np.int32)
    texts, titles = np.zeros((2, len(rows), 2 * RECENT, SUMS), np.float32)
    for list_ in range(len(rows)):
        for ago in range(recent.lengths[list_]):
            item = recent.items[list_, ago]
            rows[list_, ago], texts[list_, ago, PROFILE] = item["row"], item["weight"]
            texts[list_, ago, LONG] = LONG_DECAY[ago] * (1.0 if item["liked"] else 0.5)
            titles[list_, ago, LONG] = TITLE_DECAY[ago]
            texts[list_, ago, LAST] = titles[list_, ago, LAST] = ago == 0
        for ago in range(disliked.lengths[list_]):
            item, at = disliked.items[list_, ago], RECENT + ago
            rows[list_, at], texts[list_, at, DISLIKED] = item["row"], item["weight"]
    return rows, texts, titles

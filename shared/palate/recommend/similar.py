"""The `similar` source in a catalog with embeddings: by the text and the embedding together."""

from dataclasses import replace

import numpy as np

from palate.kernels.arrays import Float32s, spans_of
from palate.recommend.features.base import Feature, FeatureGroup
from palate.recommend.lists.met import MetItems
from palate.recommend.pipeline import Pipeline
from palate.recommend.query import SPARE_FACTOR, Query
from palate.recommend.ranking import NO_ROW, Ranked
from palate.recommend.reasons import explain_by_content
from palate.recommend.retrieval import requested
from palate.recommend.retrieval.candidates import Candidates, Retrieved, Source
from palate.recommend.retrieval.exact import ExactSearch, text_cosines
from palate.recommend.rules import SHARED_ORDER_RULES
from palate.recommend.rules.base import Order, Scored


class SimilarRanking:
    """A score is the mean of the two cosines, or the text's alone where there is no embedding."""

    def __init__(self) -> None:
        search = ExactSearch()
        self._pipeline: Pipeline[Query] = Pipeline(
            sources=[
                Source("requested", requested.retrieve),
                Source("text", lambda query: search(replace(query, k=_depth(query)))),
                Source("embedding", _nearest),
            ],
            feature_groups=[FeatureGroup([Feature("similarity")], _similarity)],
            score=lambda _, features: features["similarity"],
            score_rules=[],
            order_rules=SHARED_ORDER_RULES,
            explain=_explain,
        )

    def rank(self, query: Query) -> Ranked:
        return self._pipeline.run(query)


def _depth(query: Query) -> int:
    """It goes by the tier and not by `k`, so that a longer list begins with the shorter one."""
    return SPARE_FACTOR * query.tier_size


def _nearest(query: Query) -> Retrieved:
    embeddings = query.catalog.embeddings
    means, excluded_counts = embeddings.means(query.met), query.excluded_counts.tolist()
    found = [
        embeddings.nearest(mean, query.allowed, _depth(query) + excluded)
        for mean, excluded in zip(means, excluded_counts, strict=True)
    ]
    return Retrieved(spans_of([*map(len, found)]), np.concatenate(found), _depth(query))


def _similarity(query: Query, candidates: Candidates, values: Float32s) -> None:
    embeddings, (spans, rows) = query.catalog.embeddings, candidates[:2]
    by_text = text_cosines(query, spans, rows)
    by_embedding = embeddings.cosines(embeddings.means(query.met), spans, rows)
    both = np.where(np.isnan(by_embedding), by_text, (by_text + by_embedding) / 2)
    scores = query.boosted(both, rows).round(6)
    if query.spec.candidates is None:
        scores[scores <= 0] = -np.inf
    values[0] = scores


def _explain(query: Query, scored: Scored, order: Order) -> Ranked:
    """An item that shares no word with the context is explained by its nearest embedding."""
    ranked, embeddings = explain_by_content(query, scored, order), query.catalog.embeddings
    for list_, (start, end) in enumerate(query.met.spans.tolist()):
        rows, causes = ranked.rows[list_], ranked.because_rows[list_]
        (places,) = ((rows != NO_ROW) & (causes == NO_ROW)).nonzero()
        met, weights = query.met.rows[start:end], query.met.weights[start:end]
        if len(places) and len(met):
            each = embeddings.means(MetItems(spans_of([1] * len(met)), met, np.ones_like(weights)))
            spans, pairs = spans_of([len(places)] * len(met)), np.tile(rows[places], len(met))
            cosines = np.nan_to_num(embeddings.cosines(each, spans, pairs)).reshape(len(met), -1)
            causes[places] = met[(weights[:, None] * cosines).argmax(axis=0)]
    return ranked

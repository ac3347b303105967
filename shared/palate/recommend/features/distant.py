"""Proximity beyond the recent items' own neighbours: through others, or to older likes."""

import numpy as np

from palate.kernels.arrays import Float32s, Rows, Spans, indices
from palate.kernels.compiling import kernel
from palate.recommend.anchors import Anchors
from palate.recommend.blend_query import BlendQuery
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.features.proximity import COSINE_SCALE, degree_scale
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.graph import NO_SLOT
from palate.recommend.statistics.items import Statistics

FEATURES = (
    Feature("second_hop", "proximity"),  # only for a short history
    Feature("near_older", "proximity"),  # only for a long one
)
SECOND_HOP_SCALE = 150


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    _fill(query.statistics, query.distant_anchors, candidates.spans, candidates.rows, values)


GROUP = FeatureGroup(FEATURES, compute)


@kernel
def _fill(
    statistics: Statistics, anchors: Anchors, spans: Spans, rows: Rows, values: Float32s
) -> None:
    """A feature is the weighted sum of a candidate's cosines with the anchors."""
    items, edges, slots = statistics.items, statistics.edges, statistics.slots
    sums = np.zeros(len(items), np.float32)
    for list_ in range(len(spans)):
        own = anchors.items[list_, : anchors.lengths[list_]]
        if not len(own):
            continue
        for at in indices(spans, list_):
            sums[slots[rows[at]]] = 0
        for anchor in own:
            factor = anchor["weight"] * degree_scale(items[anchor["slot"]])
            for edge in edges[anchor["slot"]]:
                if edge["slot"] == NO_SLOT:
                    break
                sums[edge["slot"]] += factor * np.float32(edge["after"] + edge["before"])
        feature, scale = (1, COSINE_SCALE) if own[0]["liked"] else (0, SECOND_HOP_SCALE)
        for at in indices(spans, list_):
            slot = slots[rows[at]]
            values[feature, at] = log_scale(scale * sums[slot] * degree_scale(items[slot]))

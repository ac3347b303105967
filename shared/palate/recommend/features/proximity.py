"""Proximity: how near a candidate is to the recent items, by co-visitation and by links.

An edge counts as its weight over the root of both its items' degrees, which makes it a cosine.
"""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Records, Rows, Spans, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.blend_query import LONG_DECAY, SHORT_DECAY, BlendQuery, History
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.retrieval.links import Linked, linked_items
from palate.recommend.statistics.graph import EDGES, NO_SLOT, UNIT, prefetch_edges
from palate.recommend.statistics.items import Statistics

FEATURES = (
    Feature("near", "proximity", weight=0.4),  # the next three together
    Feature("linked", "proximity", weight=1.0),  # by declared links
    Feature("after_recent", "proximity"),  # others liked it after the recent items
    Feature("before_recent", "proximity"),  # or before them
    Feature("near_long", "proximity"),  # either, with the recent items weighted by LONG_DECAY
    Feature("neighbours", "proximity"),  # how many of them have an edge to it
    Feature("near_last", "proximity"),  # to the last item alone
)
# An edge's cosine is typically small. This scales it into the nonlinear range of `log_scale`.
COSINE_SCALE = 30
# A link from the last item counts as much as an edge with this cosine.
LINK_COSINE = 0.5


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    spans, rows = candidates.spans, candidates.rows
    _fill(query.statistics, query.recent, linked_items(query), spans, rows, values)


GROUP = FeatureGroup(FEATURES, compute)


def nearest_items(query: BlendQuery, spans: Spans, rows: Rows) -> Rows:
    """For each of these lists' rows, the recent item that contributes most to its proximity."""
    values = np.zeros((len(FEATURES), len(rows)), np.float32)
    return _fill(query.statistics, query.recent, linked_items(query), spans, rows, values)


@kernel
def _fill(
    statistics: Statistics,
    recent: History,
    linked: Linked,
    spans: Spans,
    rows: Rows,
    values: Float32s,
) -> Rows:
    """Fill in `values` (FEATURES, candidates). Returns each one's nearest recent row, or NO_ROW."""
    items, edges, slots = statistics.items, statistics.edges, statistics.slots
    nearest = np.full(len(rows), NO_ROW, np.int32)
    near, link, after, before, near_long, neighbours, near_last = values
    strongest, scales = np.zeros(len(rows), np.float32), np.empty(len(rows), np.float32)
    by_slot = np.zeros(len(items), np.uint32)  # 1 + the index of its candidate, or 0
    hits = np.empty(EDGES + 1, np.uint32)
    for list_ in range(len(spans)):
        if spans[list_, 0] == spans[list_, 1]:
            continue
        prefetch_edges(edges, recent.items[list_])
        for at in indices(spans, list_):
            by_slot[slots[rows[at]]] = at + 1
            scales[at] = COSINE_SCALE * degree_scale(items[slots[rows[at]]])

        for position in indices(linked.spans, list_):
            for at in indices(spans, list_):
                if rows[at] == linked.rows[position]:
                    closeness = linked.closeness[position]
                    link[at] = strongest[at] = COSINE_SCALE * LINK_COSINE * closeness
                    nearest[at] = linked.origins[position]

        for ago in range(recent.lengths[list_]):
            item = recent.items[list_, ago]
            slot, scale = item["slot"], degree_scale(items[item["slot"]])
            short = SHORT_DECAY[ago] * scale
            long = LONG_DECAY[ago] * scale * np.float32(1.0 if item["liked"] else 0.5)
            for hit in range(_edges_to_candidates(edges, slot, by_slot, hits)):
                edge = edges[slot, hits[hit]]
                at = by_slot[edge["slot"]] - 1
                weight = np.float32(edge["after"] + edge["before"]) * scales[at]
                after[at] += short * np.float32(edge["after"]) * scales[at]
                before[at] += short * np.float32(edge["before"]) * scales[at]
                near_long[at] += long * weight
                near_last[at] += scale * weight * np.float32(ago == 0)
                neighbours[at] += LONG_DECAY[ago] * LONG_DECAY[ago]
                nearest[at] = item["row"] if short * weight > strongest[at] else nearest[at]
                strongest[at] = max(strongest[at], short * weight)
        for at in indices(spans, list_):
            by_slot[slots[rows[at]]], near[at] = 0, link[at] + after[at] + before[at]

    for feature in range(len(values)):
        for at in range(len(rows)):
            values[feature, at] = log_scale(values[feature, at])
    return nearest


@kernel_helper
def degree_scale(item: np.void) -> np.float32:
    """One over the root of the item's degree, smoothed by one edge's worth."""
    return np.float32(1) / np.sqrt(np.float32(item["degree"] + UNIT))  # type: ignore[no-any-return]


@kernel_helper
def _edges_to_candidates(
    edges: Records, slot: int, by_slot: NDArray[np.uint32], hits: NDArray[np.uint32]
) -> int:
    """List in `hits` which of an item's edges lead to a candidate, and return how many do."""
    count = 0
    for at in range(EDGES):
        other = edges[slot, at]["slot"]
        if other == NO_SLOT:
            break
        hits[np.uint64(count)] = at
        count += by_slot[other] != 0
    return count

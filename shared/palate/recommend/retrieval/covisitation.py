"""Neighbours in the co-visitation graph: of a user's recent items, and of their distant anchors."""

import numpy as np

from palate.kernels.arrays import Rows, Spans, roughly_sorted
from palate.kernels.compiling import kernel
from palate.recommend.anchors import Anchors, add_edges
from palate.recommend.history import BlendQuery
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.recommend.statistics.graph import EDGES
from palate.recommend.statistics.items import Statistics

LIMIT, DISTANT_LIMIT = 48, 16


def retrieve(query: BlendQuery) -> Retrieved:
    return Retrieved(*_neighbours(query.statistics, query.recent_anchors), query.scaled(LIMIT))


def retrieve_distant(query: BlendQuery) -> Retrieved:
    found = _neighbours(query.statistics, query.distant_anchors)
    return Retrieved(*found, query.scaled(DISTANT_LIMIT))


SOURCE = Source("covisitation", retrieve, signal="proximity")
DISTANT_SOURCE = Source("distant", retrieve_distant, signal="proximity")


@kernel
def _neighbours(statistics: Statistics, anchors: Anchors) -> tuple[Spans, Rows]:
    """Each list's neighbours, by the sum of their edges from its anchors."""
    (items, lengths), rows_by_slot = anchors, statistics.rows
    most, used = items.shape[1] * EDGES, 0
    spans, rows = np.empty((len(lengths), 2), np.int64), np.empty(lengths.sum() * EDGES, np.int32)
    sums = np.zeros(len(rows_by_slot), np.float32)
    slots, found = np.empty(most + 1, np.uint32), np.empty(most, np.int32)
    weights = np.empty(most, np.float32)
    for list_ in range(len(lengths)):
        size = add_edges(statistics, items[list_, : lengths[list_]], sums, slots)
        for at in range(size):
            found[at], weights[at], sums[slots[at]] = rows_by_slot[slots[at]], sums[slots[at]], 0
        spans[list_, 0] = used
        used += roughly_sorted(found[:size], weights, rows[used:])
        spans[list_, 1] = used
    return spans, rows

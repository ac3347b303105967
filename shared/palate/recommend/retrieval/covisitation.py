"""Neighbours in the co-visitation graph: of a user's recent items, and of their distant anchors."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Rows, Spans
from palate.kernels.compiling import kernel
from palate.recommend.anchors import Anchors, add_edges
from palate.recommend.blend_query import BlendQuery
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Retrieved, Source, depths
from palate.recommend.retrieval.sorting import roughly_sorted
from palate.recommend.statistics.graph import EDGES
from palate.recommend.statistics.items import Statistics

LIMIT, DISTANT_LIMIT = 48, 16


def retrieve(query: BlendQuery) -> Retrieved:
    return _around(query, query.recent_anchors, query.scaled(LIMIT))


def retrieve_distant(query: BlendQuery) -> Retrieved:
    return _around(query, query.distant_anchors, query.scaled(DISTANT_LIMIT))


SOURCE = Source("covisitation", retrieve, signal="proximity")
DISTANT_SOURCE = Source("distant", retrieve_distant, signal="proximity")


def _around(query: BlendQuery, anchors: Anchors, limit: int) -> Retrieved:
    # Whatever the limit, the other sources may have taken as many of the nearest.
    wanted = depths(query, query.scaled(LIMIT))
    return Retrieved(*_neighbours(query.statistics, anchors, query.allowed, wanted), limit)


@kernel
def _neighbours(
    statistics: Statistics, anchors: Anchors, allowed: Flags, depths: NDArray[np.int64]
) -> tuple[Spans, Rows]:
    """Each list's allowed neighbours, by the sum of their edges from its anchors."""
    (items, lengths), rows_by_slot = anchors, statistics.rows
    most, used = items.shape[1] * EDGES, 0
    spans, rows = np.empty((len(lengths), 2), np.int64), np.empty(lengths.sum() * EDGES, np.int32)
    sums = np.zeros(len(rows_by_slot), np.float32)
    slots, found = np.empty(most + 1, np.uint32), np.empty(most, np.int32)
    weights = np.empty(most, np.float32)
    for list_ in range(len(lengths)):
        size = add_edges(statistics, items[list_, : lengths[list_]], sums, slots)
        for at in range(size):
            found[at] = row = rows_by_slot[slots[at]]
            weights[at], sums[slots[at]] = sums[slots[at]] * (row != NO_ROW and allowed[row]), 0
        spans[list_, 0] = used
        used += roughly_sorted(found[:size], weights, depths[list_], rows[used:])
        spans[list_, 1] = used
    return spans, rows[:used]

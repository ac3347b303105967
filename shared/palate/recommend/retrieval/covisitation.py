"""The neighbours of a user's recent items in the co-visitation graph."""

import numpy as np

from palate.kernels.arrays import Float32s, Records, Rows, Spans, roughly_sorted
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.history import LONG_DECAY, RECENT, SHORT_DECAY, BlendQuery, History
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.recommend.statistics.graph import EDGES, NO_SLOT, prefetch_edges
from palate.recommend.statistics.items import Slots, Statistics

LIMIT = 48


def retrieve(query: BlendQuery) -> Retrieved:
    return Retrieved(*_neighbours(query.statistics, query.recent), query.scaled(LIMIT))


SOURCE = Source("covisitation", retrieve, signal="proximity")


@kernel
def _neighbours(statistics: Statistics, recent: History) -> tuple[Spans, Rows]:
    """Each list's neighbours, by the sum of their edges from its recent items."""
    rows_by_slot = statistics.rows
    count, most, used = len(recent.lengths), RECENT * EDGES, 0
    spans, rows = np.empty((count, 2), np.int64), np.empty(count * most, np.int32)
    sums = np.zeros(len(rows_by_slot), np.float32)
    slots, found = np.empty(most + 1, np.uint32), np.empty(most, np.int32)
    weights = np.empty(most, np.float32)
    for list_ in range(count):
        size = _add_edges(statistics, recent.items[list_, : recent.lengths[list_]], sums, slots)
        for at in range(size):
            found[at], weights[at], sums[slots[at]] = rows_by_slot[slots[at]], sums[slots[at]], 0
        spans[list_, 0] = used
        used += roughly_sorted(found[:size], weights, rows[used:])
        spans[list_, 1] = used
    return spans, rows


@kernel_helper
def _add_edges(statistics: Statistics, recent: Records, sums: Float32s, slots: Slots) -> int:
    """Add these items' edges to `sums` (slots,). Lists the slots reached, and returns how many."""
    items, edges, size = statistics.items, statistics.edges, 0
    prefetch_edges(edges, recent)
    for ago in range(len(recent)):
        slot, decay = recent[ago]["slot"], SHORT_DECAY[ago] + 0.3 * LONG_DECAY[ago]
        factor = np.float32(decay / np.sqrt(items[slot]["degree"] + 1))
        for at in range(EDGES):
            edge = edges[slot, at]
            other = edge["slot"]
            if other == NO_SLOT:
                break
            before = sums[other]
            sums[other] = before + factor * np.float32(edge["after"] + edge["before"] + 1)
            slots[np.uint64(size)] = other
            size += before == 0
    return size

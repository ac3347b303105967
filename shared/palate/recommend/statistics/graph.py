"""The co-visitation graph: each item's strongest neighbours, in a fixed number of edges."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Records
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import LINE_BYTES, prefetch
from palate.times import DAY_SECONDS

EDGES = 128
# The weight of an edge between consecutive items. At distance d it is this over d.
UNIT = 32
# An item's edges are halved at this total, so that old habits fade and a weight fits in 16 bits.
MAX_DEGREE = 64_000
# They are also halved once in this long, as a slow site would never reach that total.
FADE_SECONDS = 3 * 365 * DAY_SECONDS
# Slot 0 stands for every item without statistics. An item's edges end at the first that names it.
NO_SLOT = 0

# The neighbour, and the weights of its having come after and before the item.
EDGE = np.dtype([("slot", "<u4"), ("after", "<u2"), ("before", "<u2")])
EDGES_PER_LINE = LINE_BYTES // EDGE.itemsize


@kernel_helper
def connect(item: np.void, edges: Records, other: int, after: int, before: int) -> None:
    """Add `after` and `before` to the item's edge to `other`, among its `edges` (EDGES,).

    If all are in use, a new edge replaces the weakest when it weighs at least as much.
    Otherwise its weight is subtracted from the weakest.
    """
    weight = after + before
    if item["degree"] + weight > MAX_DEGREE:
        _halve(item, edges, 1)
    item["degree"] += weight

    for edge in edges:
        if edge["slot"] == other or edge["slot"] == NO_SLOT:
            edge["slot"] = other
            edge["after"] += after
            edge["before"] += before
            return
    weakest, least = 0, np.int64(MAX_DEGREE)
    for at in range(EDGES):
        held = np.int64(edges[at]["after"]) + edges[at]["before"]
        if held < least:
            weakest, least = at, held
    edge = edges[weakest]
    if least <= weight:
        edge["slot"], edge["after"], edge["before"] = other, after, before
    else:
        edge["after"] = edge["after"] * (least - weight) // least
        edge["before"] = least - weight - edge["after"]


@kernel_helper
def fade(item: np.void, edges: Records, present: int) -> None:
    """Halve an item's edges for each period of FADE_SECONDS that has begun since the last call."""
    period = present // FADE_SECONDS
    if period > item["period"]:
        if item["period"]:
            _halve(item, edges, period - item["period"])
        item["period"] = period


@kernel_helper
def _halve(item: np.void, edges: Records, times: int) -> None:
    item["degree"] /= 2**times
    for edge in edges:
        edge["after"] >>= times
        edge["before"] >>= times


@kernel_helper
def weight_between(edges: Records, other: int) -> int:
    """The weight of the edge to `other` among an item's `edges` (EDGES,), or 0."""
    for edge in edges:
        if edge["slot"] == other:
            return int(edge["after"] + edge["before"])
    return 0


@kernel_helper
def prefetch_edges(edges: Records, items: Records) -> None:
    """Start to fetch these recent items' edges, so that their cache misses overlap."""
    for item in items:
        for at in range(0, EDGES, EDGES_PER_LINE):
            prefetch(edges, (item["slot"], at))


@kernel
def pack(edges: Records) -> Records:
    """The edges in use of `edges` (slots, EDGES), end to end. A NO_SLOT ends any but a full row."""
    packed, count = np.empty(edges.size, EDGE), 0
    for slot in range(len(edges)):
        for at in range(EDGES):
            packed[count] = edges[slot, at]
            count += 1
            if edges[slot, at]["slot"] == NO_SLOT:
                break
    return packed[:count]


@kernel
def unpack(packed: Records, new_slots: NDArray[np.uint32], edges: Records) -> None:
    """Undo `pack` into zeroed `edges`, renumbering. Items whose new slot is NO_SLOT are dropped."""
    position = 0
    for slot in new_slots:
        count = 0
        for edge in packed[position : position + EDGES]:
            position += 1
            if edge["slot"] == NO_SLOT:
                break
            if slot != NO_SLOT and new_slots[edge["slot"]] != NO_SLOT:
                edges[slot, count] = edge
                edges[slot, count]["slot"] = new_slots[edge["slot"]]
                count += 1

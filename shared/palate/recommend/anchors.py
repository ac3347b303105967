"""Anchors: the weighted items whose neighbours in the co-visitation graph are retrieved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Records
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import Table, look_up
from palate.recommend.profile import LIKED, Profiles
from palate.recommend.ranking import NO_ROW
from palate.recommend.statistics.graph import EDGES, NO_SLOT, UNIT, prefetch_edges
from palate.recommend.statistics.items import Slots, Statistics

# A history of up to SHORT items has few neighbours, so its SECOND_HOP nearest are anchors too.
SHORT, SECOND_HOP = 10, 8
# A long one has this many of the likes that came before its recent items.
OLDER = 32

ANCHOR = np.dtype([("row", "i4"), ("slot", "i4"), ("weight", "f4"), ("liked", "?")], align=True)


class Anchors(NamedTuple):
    items: Records  # (lists, any width) of ANCHOR, padded with zeros
    lengths: NDArray[np.int64]


@kernel
def distant_anchors(
    statistics: Statistics, recent: Anchors, profiles: Profiles, table: Table
) -> Anchors:
    """For a short history its nearest neighbours, which are not `liked`. Else its older likes."""
    count, skipped = recent.items.shape
    found = Anchors(np.zeros((count, OLDER), ANCHOR), np.zeros(count, np.int64))
    sums, slots = np.zeros(len(statistics.rows), np.float32), np.empty(SHORT * EDGES + 1, np.uint32)
    for list_ in range(count):
        start, end, own = profiles.starts[list_], profiles.starts[list_ + 1], found.items[list_]
        if end - start <= SHORT:
            size = add_edges(statistics, recent.items[list_, : recent.lengths[list_]], sums, slots)
            found.lengths[list_] = _nearest(statistics, slots[:size], sums, own[:SECOND_HOP])
        elif end - start > skipped:
            found.lengths[list_] = _liked(
                statistics, profiles.met[start : end - skipped], table, own
            )
    return found


@kernel_helper
def add_edges(statistics: Statistics, anchors: Records, sums: Float32s, slots: Slots) -> int:
    """Add the anchors' edges to `sums` (slots,). Lists the slots reached, and returns how many."""
    items, edges, size = statistics.items, statistics.edges, 0
    prefetch_edges(edges, anchors)
    for anchor in anchors:
        slot = anchor["slot"]
        factor = np.float32(anchor["weight"] / np.sqrt(items[slot]["degree"] + 1))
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


@kernel_helper
def _nearest(statistics: Statistics, slots: Slots, sums: Float32s, best: Records) -> int:
    """Fill `best` with the slots of the highest cosines, whose weights add to 1. Clears `sums`."""
    for slot in slots:
        weight, sums[slot] = sums[slot] / np.sqrt(statistics.items[slot]["degree"] + UNIT), 0
        at = len(best) - 1
        if weight > best[at]["weight"]:
            while at and weight > best[at - 1]["weight"]:
                best[at] = best[at - 1]
                at -= 1
            best[at]["row"], best[at]["slot"], best[at]["weight"] = NO_ROW, slot, weight
    total = 1e-30
    for anchor in best:
        total += anchor["weight"]
    for anchor in best:
        anchor["weight"] /= total
    return min(len(best), len(slots))


@kernel_helper
def _liked(statistics: Statistics, met: Records, table: Table, into: Records) -> int:
    """Fill `into` with the latest liked of these entries, by the root of their visits."""
    count, squares = 0, 0.0
    for at in range(len(met) - 1, -1, -1):
        row = look_up(table, met[at]["key"])
        if met[at]["opinion"] == LIKED and row != NO_ROW:
            anchor = into[count]
            anchor["row"], anchor["slot"], anchor["liked"] = row, statistics.slots[row], True
            anchor["weight"] = np.sqrt(np.float32(met[at]["visits"]))
            count, squares = count + 1, squares + met[at]["visits"]
            if count == len(into):
                break
    for at in range(count):
        into[at]["weight"] /= np.sqrt(squares)
    return count

"""The items that are most liked lately, at every half-life.

An item needs likes from two users to trend. An exploring list also gets one single-like item.
"""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Rows, Spans
from palate.kernels.compiling import kernel
from palate.recommend.blend_query import BlendQuery
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.recommend.statistics.graph import NO_SLOT
from palate.recommend.statistics.items import Statistics, has_trend

LIMIT = 24
# Earlier sources may have proposed the same items, so it proposes this many times the limit.
DEPTH = 4
# An item with one like is tried only if it is this high at some half-life.
TRIAL_RANKS = 12
# And only if that like counts for more than this, which a new id's does not on an established site.
TRIAL_LIKES = 0.25


def retrieve(query: BlendQuery) -> Retrieved:
    limit = query.scaled(LIMIT)
    depths = DEPTH * limit + query.excluded_counts
    return Retrieved(*_interleave(query.statistics, query.allowed, depths, query.explores), limit)


SOURCE = Source("trending", retrieve, signal="trend")


@kernel
def _interleave(
    statistics: Statistics, allowed: Flags, depths: NDArray[np.int64], explores: Flags
) -> tuple[Spans, Rows]:
    """Up to `depths` allowed rows for each list, taken from the half-lives' rankings in turn.

    The row to try, or NO_ROW, comes before them, and only the spans of exploring lists include it.
    """
    items, top, rows_by_slot = statistics.items, statistics.top, statistics.rows
    depth = depths.max() if len(depths) else 0
    rows, count = np.full(1 + depth, NO_ROW, np.int32), 1
    taken, cursors = np.zeros(len(rows_by_slot), np.bool_), np.zeros(len(top), np.int64)
    for rank in range(depth):
        for scale in range(len(top)):
            while count <= depth and cursors[scale] < top.shape[1]:
                slot = top[scale, cursors[scale]]
                cursors[scale] += 1
                row = rows_by_slot[slot]
                if slot == NO_SLOT:
                    cursors[scale] = top.shape[1]
                elif row != NO_ROW and allowed[row]:
                    if has_trend(items[slot]):
                        rows[count] = row
                        count, taken[slot] = count + (not taken[slot]), True
                        break
                    if (
                        rows[0] == NO_ROW
                        and rank < TRIAL_RANKS
                        and items[slot]["likes"] > TRIAL_LIKES
                    ):
                        rows[0] = row
    spans = np.empty((len(explores), 2), np.int64)
    for list_ in range(len(explores)):
        spans[list_, 0], spans[list_, 1] = not explores[list_], min(count, 1 + depths[list_])
    return spans, rows

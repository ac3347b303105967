"""New items that nobody has read, which no other user's like can bring up yet."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Floats, Rows
from palate.kernels.compiling import kernel
from palate.recommend.dates import NEW_SECONDS
from palate.recommend.query import EXPLORE_EVERY, BlendQuery
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source
from palate.recommend.statistics.graph import NO_SLOT

# A list gets a few of the LATEST new items, in rotation, and then the very latest few.
LATEST, FEW = 256, 4


def retrieve(query: BlendQuery) -> Retrieved:
    new = query.catalog.new_items(query.now)
    if not len(new.rows):
        return NOTHING
    latest = _unread(new.rows, new.times, query.now - NEW_SECONDS, query.allowed, query.slots)
    return Retrieved.of_matrix(_rotate(latest, query.seeds), 2 * FEW) if len(latest) else NOTHING


SOURCE = Source("new_items", retrieve, signal="freshness")


def _rotate(latest: Rows, seeds: NDArray[np.int64]) -> Rows:
    """(lists, 2 * FEW) of these rows. Over many seeds, each row comes first equally often."""
    offsets = np.outer(seeds // EXPLORE_EVERY, [1, 0]).repeat(FEW, axis=1)
    return latest[(offsets + np.arange(2 * FEW) % FEW) % len(latest)]  # type: ignore[no-any-return]


@kernel
def _unread(rows: Rows, times: Floats, since: float, allowed: Flags, slots: Rows) -> Rows:
    """The first LATEST of these rows that appeared after `since`, are allowed and are unread."""
    found, count = np.empty(LATEST, np.int32), 0
    for at in range(len(rows)):
        if count == LATEST or times[at] <= since:
            break
        found[count] = row = rows[at]
        count += allowed[row] and slots[row] == NO_SLOT
    return found[:count]

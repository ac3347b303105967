"""New items that nobody has read, which no other user's like can bring up yet."""

import numpy as np

from palate.kernels.arrays import Flags, Floats, Rows
from palate.kernels.compiling import kernel
from palate.recommend.dates import NEW_SECONDS
from palate.recommend.history import EXPLORE_EVERY, BlendQuery
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source
from palate.recommend.statistics.graph import NO_SLOT

# Of the LATEST unread items, a list gets FEW from an offset that its seed picks,
# and then the FEW newest.
LATEST, FEW = 256, 4


def retrieve(query: BlendQuery) -> Retrieved:
    new = query.catalog.new_items(query.now)
    if not len(new.rows):
        return NOTHING
    since, slots = query.now - NEW_SECONDS, query.statistics.slots
    latest = _unread(new.rows, new.times, since, query.allowed, slots)
    if not len(latest):
        return NOTHING
    starts = np.outer(query.seeds // EXPLORE_EVERY, [1, 0]).repeat(FEW, axis=1)
    return Retrieved.of_matrix(latest[(starts + np.arange(2 * FEW) % FEW) % len(latest)], 2 * FEW)


SOURCE = Source("new_items", retrieve, signal="freshness")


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

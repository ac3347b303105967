"""New items that nobody has read, which no other user's like can bring up yet."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Floats, Rows
from palate.kernels.compiling import kernel
from palate.recommend.blend_query import EXPLORE_EVERY, BlendQuery
from palate.recommend.items.dates import NEW_SECONDS
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source
from palate.recommend.statistics.graph import NO_SLOT

# An item that this many users were shown and none read has failed: its click rate is below 1.5%.
MAX_UNREAD_USERS = 200
# Of the LATEST unread items, the half that were shown least are eligible. A list gets FEW
# of those from an offset that its seed picks, and then the FEW newest.
LATEST, FEW = 256, 4


def retrieve(query: BlendQuery) -> Retrieved:
    new = query.catalog.new_items(query.now)
    if not len(new.rows):
        return NOTHING
    since, slots = query.now - NEW_SECONDS, query.statistics.slots
    shown = query.counts.trials.by_row()
    latest = _least_known(new.rows, new.times, since, query.allowed, slots, shown)
    if not len(latest):
        return NOTHING
    starts = np.outer(query.seeds // EXPLORE_EVERY, [1, 0]).repeat(FEW, axis=1)
    return Retrieved.of_matrix(latest[(starts + np.arange(2 * FEW) % FEW) % len(latest)], 2 * FEW)


SOURCE = Source("new_items", retrieve, signal="freshness")


@kernel
def _least_known(
    rows: Rows, times: Floats, since: float, allowed: Flags, slots: Rows, shown: NDArray[np.int64]
) -> Rows:
    """The less shown of the first LATEST rows that appeared after `since` and are still untried."""
    found, count = np.empty(LATEST, np.int32), 0
    for at in range(len(rows)):
        if count == LATEST or times[at] <= since:
            break
        found[count] = row = rows[at]
        count += allowed[row] and slots[row] == NO_SLOT and shown[row] < MAX_UNREAD_USERS
    untried = found[:count]
    users = shown[untried]
    return untried[users <= np.sort(users)[(count - 1) // 2]] if count else untried

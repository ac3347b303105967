"""Declared proximity: the items that the recent ones link to, directly or through others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.history import SHORT_DECAY, History
from palate.recommend.catalog import Catalog
from palate.recommend.ranking import NO_ROW
from palate.recommend.table import Table, look_up

# Closeness is multiplied by this at each link, and nothing fainter than FAINT is followed.
PER_LINK = 0.4
FAINT = 0.1
REACH = 32
MAX_LINKS = 100  # read from any one item


class Linked(NamedTuple):
    """Up to REACH rows for each profile, closest first and padded with NO_ROW."""

    rows: Rows
    closeness: NDArray[np.float32]  # 1 for a link from the last item
    sources: NDArray[np.int32]  # the recent item that it is reached from, as its distance


def follow_links(catalog: Catalog, history: History) -> Linked:
    shape = len(history.lengths), REACH
    linked = Linked(
        np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.int32)
    )
    _follow(catalog.table, catalog.links.spans, catalog.links.values, history, linked)
    return linked


@kernel
def _follow(
    table: Table,
    spans: NDArray[np.int64],
    targets: NDArray[np.int64],
    history: History,
    linked: Linked,
) -> None:
    """Always leave from the closest item not yet left, be it a recent one or one reached."""
    for profile in range(len(linked.rows)):
        rows, closeness = linked.rows[profile], linked.closeness[profile]
        recent = history.recent[profile, : history.lengths[profile]]
        rows[:] = NO_ROW
        count = next_recent = next_reached = 0
        while count < REACH:
            direct = SHORT_DECAY[next_recent] if next_recent < len(recent) else 0.0
            onward = PER_LINK * closeness[next_reached] if next_reached < count else 0.0
            if max(direct, onward) < FAINT:
                break
            if direct >= onward:
                origin, source = recent[next_recent]["row"], next_recent
                next_recent += 1
            else:
                origin, source = rows[next_reached], linked.sources[profile, next_reached]
                next_reached += 1
            start = spans[origin, 0]
            for position in range(start, min(spans[origin, 1], start + MAX_LINKS)):
                row = look_up(table, targets[position])
                if row == NO_ROW:
                    continue
                known = False
                for place in range(count):
                    known |= rows[place] == row
                for past in recent:
                    known |= past["row"] == row
                if not known:
                    rows[count], closeness[count] = row, max(direct, onward)
                    linked.sources[profile, count] = source
                    count += 1
                    if count == REACH:
                        break

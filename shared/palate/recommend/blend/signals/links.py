"""Declared proximity: the items that the recent ones link to, directly or through others."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.table import Table, look_up
from palate.recommend.blend.history import SHORT_DECAY
from palate.recommend.ranking import NO_ROW

# Closeness is multiplied by this at each link, and nothing fainter than FAINT is followed.
PER_LINK = 0.4
FAINT = 0.1
REACH = 32
MAX_LINKS = 100  # read from any one item

Links = tuple[NDArray[np.int64], NDArray[np.int64]]  # each row's span, and the keys in the spans


class Linked(NamedTuple):
    """Up to REACH rows, closest first."""

    rows: Rows
    closeness: NDArray[np.float32]  # 1 for a link from the last item
    sources: NDArray[np.int32]  # the recent item that it is reached from, as its distance

    @classmethod
    def empty(cls) -> Self:
        return cls(
            np.empty(REACH, np.int32), np.empty(REACH, np.float32), np.empty(REACH, np.int32)
        )


@step
def follow_links(table: Table, links: Links, recent: NDArray[np.void], room: Linked) -> Linked:
    """Always leave from the closest item not yet left, be it a recent one or one reached."""
    (spans, targets), (rows, closeness, sources) = links, room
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
            origin, source = rows[next_reached], sources[next_reached]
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
                rows[count], closeness[count], sources[count] = row, max(direct, onward), source
                count += 1
                if count == REACH:
                    break
    return Linked(rows[:count], closeness[:count], sources[:count])

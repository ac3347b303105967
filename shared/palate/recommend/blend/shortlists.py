"""The nominees that do not depend on the user, found once for a whole batch."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.table import Table, look_up
from palate.recommend.blend.items import Items
from palate.recommend.blend.memory import LEADERS, NOBODY, SCALES, Memory, is_confirmed
from palate.recommend.blend.newcomers import LATEST, list_newcomers
from palate.recommend.ranking import NO_ROW

LEADER = np.dtype([("row", "i4"), ("slot", "i4"), ("doubted", "?")], align=True)


class Shortlists(NamedTuple):
    """Allowed rows."""

    leaders: NDArray[np.void]  # for each half-life, a run of LEADER, hottest first, to a NO_ROW
    newcomers: Rows  # latest first
    spares: Rows  # in catalog order

    @classmethod
    def empty(cls, rows: int) -> Self:
        leaders = np.empty((SCALES, LEADERS + 1), LEADER)
        return cls(leaders, np.empty(LATEST, np.int32), np.empty(rows, np.int32))


@step
def make_shortlists(
    items: Items,
    memory: Memory,
    allowed: NDArray[np.bool_],
    leaders: int,
    spares: int,
    room: Shortlists,
) -> Shortlists:
    """With this many leaders at each half-life and this many spares, if there are enough."""
    _list_leaders(memory, items.table, allowed, leaders, room.leaders)
    new = list_newcomers(
        items.dates, items.timelines, allowed, items.keys, memory.slots, room.newcomers
    )
    count = 0
    for row in range(len(allowed)):
        if allowed[row]:
            if count == spares:
                break
            room.spares[count] = row
            count += 1
    return Shortlists(room.leaders, room.newcomers[:new], room.spares[:count])


@step
def _list_leaders(
    memory: Memory, table: Table, allowed: NDArray[np.bool_], most: int, leaders: NDArray[np.void]
) -> None:
    """Down to the `most` hottest that a second user has liked."""
    for scale in range(SCALES):
        count = confirmed = 0
        for slot in memory.leaders[scale]:
            if slot == NOBODY or confirmed == most:
                break
            row = look_up(table, memory.facts[slot]["key"])
            if row != NO_ROW and allowed[row]:
                leader, trusted = leaders[scale, count], is_confirmed(memory.facts[slot])
                leader["row"], leader["slot"], leader["doubted"] = row, slot, not trusted
                count, confirmed = count + 1, confirmed + trusted
        leaders[scale, count]["row"] = NO_ROW

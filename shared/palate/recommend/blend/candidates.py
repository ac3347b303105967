"""The hundred or so items worth scoring for a profile, nominated by each signal in turn.

Each `take_*` adds allowed, unmet rows to the pool after the first `count`, and gives the new count.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.table import Table, look_up
from palate.recommend.blend.memory import SCALES, slot_of
from palate.recommend.blend.ordering import Queue, link
from palate.recommend.ranking import NO_ROW

UNKNOWN_SLOT = -1
LAST_STAMP = 65_534


class Candidates(NamedTuple):
    rows: Rows
    slots: NDArray[np.int32]
    on_trial: int  # the one row, or NO_ROW, whose trend counts though only one user liked it
    guest: int  # the newcomer, or NO_ROW, that is owed the last place


class Pool(NamedTuple):
    """A row's mark is the profile's stamp if it is met, and one more if it is taken.

    Each profile has a higher stamp than the last, so that marks seldom need clearing.
    """

    rows: Rows
    slots: NDArray[np.int32]
    marks: NDArray[np.uint16]
    stamp: NDArray[np.uint16]  # one number

    @classmethod
    def empty(cls, candidates: int, rows: int) -> Self:
        taken, slots = np.zeros((2, candidates), np.int32)
        return cls(taken, slots, np.zeros(rows, np.uint16), np.zeros(1, np.uint16))


@step
def open_pool(pool: Pool, met: NDArray[np.void], table: Table) -> None:
    if pool.stamp[0] == LAST_STAMP:
        for row in range(len(pool.marks)):
            pool.marks[row] = 0
        pool.stamp[0] = 0
    pool.stamp[0] = stamp = pool.stamp[0] + 2
    for entry in met:
        row = look_up(table, entry["key"])
        if row != NO_ROW:
            pool.marks[row] = stamp


@step
def take(pool: Pool, count: int, row: int, slot: int) -> int:
    """Add an allowed row, unless it is met or taken."""
    if pool.marks[row] >= pool.stamp[0]:
        return count
    pool.rows[count], pool.slots[count], pool.marks[row] = row, slot, pool.stamp[0] + 1
    return count + 1


@step
def take_rows(pool: Pool, count: int, rows: Rows, until: int, allowed: NDArray[np.bool_]) -> int:
    for row in rows:
        if count >= until:
            break
        if allowed[row]:
            count = take(pool, count, row, UNKNOWN_SLOT)
    return count


@step
def take_neighbours(
    pool: Pool,
    count: int,
    queue: Queue,
    found: int,
    wanted: int,
    facts: NDArray[np.void],
    table: Table,
    allowed: NDArray[np.bool_],
) -> int:
    place = link(queue, found)
    while place < found and wanted:
        slot, place = queue.entries[place], queue.following[place]
        row = look_up(table, facts[slot]["key"])
        if row != NO_ROW and allowed[row] and pool.marks[row] != pool.stamp[0]:
            count, wanted = take(pool, count, row, slot), wanted - 1
    return count


@step
def take_leaders(
    pool: Pool, count: int, leaders: NDArray[np.void], each: int, may_try: bool
) -> tuple[int, int]:
    """Leaders that only one user liked are passed over, but for the one on trial, also given."""
    on_trial = NO_ROW
    for scale in range(SCALES):
        wanted = each
        for leader in leaders[scale]:
            row = leader["row"]
            if row == NO_ROW or wanted == 0:
                break
            if pool.marks[row] != pool.stamp[0] and (may_try or not leader["doubted"]):
                count, wanted = take(pool, count, row, leader["slot"]), wanted - 1
                if leader["doubted"]:
                    on_trial, may_try = row, False
    return count, on_trial


@step
def take_similar(
    pool: Pool, count: int, queue: Queue, found: int, until: int, allowed: NDArray[np.bool_]
) -> int:
    place = link(queue, found)
    while place < found and count < until:
        row, place = queue.entries[place], queue.following[place]
        if allowed[row]:
            count = take(pool, count, row, UNKNOWN_SLOT)
    return count


@step
def find_slots(pool: Pool, count: int, keys: NDArray[np.int64], slots: Table) -> None:
    for place in range(count):
        if pool.slots[place] == UNKNOWN_SLOT:
            pool.slots[place] = slot_of(slots, keys[pool.rows[place]])

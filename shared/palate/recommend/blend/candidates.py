"""The hundred or so items worth scoring for a profile, nominated by each signal in turn."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.history import LONG_DECAY, SHORT_DECAY, History
from palate.recommend.blend.memory import EDGES, NOBODY, SCALES, Memory, slot_of
from palate.recommend.profile import Profiles
from palate.recommend.ranking import NO_ROW
from palate.recommend.table import Table, look_up

# What a row is to the profile at hand. Between profiles every row is FREE.
FREE, MET, TAKEN = 0, 1, 2
# Neighbours are sorted by the top bits of their float32 pull: eight buckets to each doubling.
BUCKETS, BUCKET_SHIFT, LOWEST_BUCKET = 192, 20, (127 - 10) << 3


class Candidates(NamedTuple):
    """Profile `i` has `lengths[i]` candidates, all unmet and allowed."""

    rows: Rows
    slots: NDArray[np.int32]
    lengths: NDArray[np.int32]


class Quotas(NamedTuple):
    neighbours: int
    leaders: int  # at each half-life
    least: int  # other rows make up this number, so that a list is full whenever it can be


class Rowset(NamedTuple):
    """The catalog's rows, and which of them a list may hold."""

    table: Table
    keys: NDArray[np.int64]
    allowed: NDArray[np.bool_]
    marks: NDArray[np.uint8]


def gather(
    profiles: Profiles,
    history: History,
    named: Rows,
    memory: Memory,
    rowset: Rowset,
    quotas: Quotas,
    pull: NDArray[np.float32],
) -> Candidates:
    """The `named` rows, learned neighbours and trend leaders. `pull` is a zero for each slot."""
    count = len(named)
    width = max(named.shape[1] + quotas.neighbours + SCALES * quotas.leaders, quotas.least)
    rows, slots = np.zeros((2, count, width), np.int32)
    found = Candidates(rows, slots, np.zeros(count, np.int32))
    _gather(profiles, history, named, memory, rowset, quotas, pull, found)
    return found


@kernel
def _gather(
    profiles: Profiles,
    history: History,
    named: Rows,
    memory: Memory,
    rowset: Rowset,
    quotas: Quotas,
    pull: NDArray[np.float32],
    found: Candidates,
) -> None:
    table, keys, allowed, marks = rowset
    facts = memory.facts
    met_rows = np.empty(len(profiles.met), np.int32)
    neighbours = np.empty(history.recent.shape[1] * EDGES + 1, np.uint32)
    for profile in range(len(named)):
        met = range(profiles.starts[profile], profiles.starts[profile + 1])
        for position in met:
            met_rows[position] = row = look_up(table, profiles.met[position]["key"])
            if row != NO_ROW:
                marks[row] = MET

        rows, count = found.rows[profile], 0
        for row in named[profile]:
            if row != NO_ROW and allowed[row] and marks[row] == FREE:
                rows[count], marks[row] = row, TAKEN
                count += 1

        recent = history.recent[profile, : history.lengths[profile]]
        ranked = _strongest_first(recent, facts, memory.edges, pull, neighbours)
        for source in range(1 + SCALES):
            wanted = quotas.leaders if source else quotas.neighbours
            for slot in memory.leaders[source - 1] if source else ranked:
                if wanted == 0 or slot == NOBODY:
                    break
                row = look_up(table, facts[slot]["key"])
                if row != NO_ROW and allowed[row] and marks[row] != MET:
                    wanted -= 1
                    if marks[row] == FREE:
                        rows[count], marks[row] = row, TAKEN
                        count += 1

        for row in range(len(allowed)):
            if count >= quotas.least:
                break
            if allowed[row] and marks[row] == FREE:
                rows[count] = row
                count += 1

        found.lengths[profile] = count
        for place in range(count):
            found.slots[profile, place] = slot_of(memory.slots, keys[rows[place]])
            marks[rows[place]] = FREE
        for position in met:
            if met_rows[position] != NO_ROW:
                marks[met_rows[position]] = FREE


@kernel
def _strongest_first(
    recent: NDArray[np.void],
    facts: NDArray[np.void],
    edges: NDArray[np.void],
    pull: NDArray[np.float32],
    neighbours: NDArray[np.uint32],
) -> NDArray[np.int32]:
    """The recent items' neighbours, roughly in falling order of their pull."""
    count = 0
    for distance in range(len(recent)):
        slot = recent[distance]["slot"]
        decay = SHORT_DECAY[distance] + 0.3 * LONG_DECAY[distance]
        factor = np.float32(decay / np.sqrt(facts[slot]["degree"] + 1))
        for position in range(EDGES):
            edge = edges[slot, position]
            if edge["slot"] == NOBODY:
                break
            neighbours[count] = edge["slot"]
            count += pull[edge["slot"]] == 0
            pull[edge["slot"]] += factor * np.float32(edge["after"] + edge["before"] + 1)

    buckets, ends = np.empty(count, np.uint8), np.zeros(BUCKETS + 1, np.uint32)
    for position in range(count):
        bits = np.float32(pull[neighbours[position]]).view(np.int32)
        pull[neighbours[position]] = 0
        bucket = BUCKETS - 1 - min(max((bits >> BUCKET_SHIFT) - LOWEST_BUCKET, 0), BUCKETS - 1)
        buckets[position] = bucket
        ends[bucket + 1] += 1
    for bucket in range(BUCKETS):
        ends[bucket + 1] += ends[bucket]
    ranked = np.empty(count, np.int32)
    for position in range(count):
        ranked[ends[buckets[position]]] = neighbours[position]
        ends[buckets[position]] += 1
    return ranked

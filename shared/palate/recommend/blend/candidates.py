"""The hundred or so items worth scoring for a profile, nominated by each signal in turn."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.history import History
from palate.recommend.blend.memory import NOBODY, SCALES, Memory, is_confirmed, slot_of
from palate.recommend.blend.nearby import Pull, Texts, by_edges, by_terms
from palate.recommend.profile import Profiles
from palate.recommend.ranking import NO_ROW
from palate.recommend.table import Table, look_up

# What a row is to the profile at hand. Between profiles every row is FREE.
FREE, MET, TAKEN = 0, 1, 2


class Candidates(NamedTuple):
    """Profile `i` has `lengths[i]` candidates, all unmet and allowed."""

    rows: Rows
    slots: NDArray[np.int32]
    lengths: NDArray[np.int32]
    on_trial: Rows  # the one row, or NO_ROW, whose trend counts though only one user liked it


class Quotas(NamedTuple):
    postings: int  # to read in search of the similar
    similar: int
    neighbours: int
    leaders: int  # at each half-life
    least: int  # other rows make up this number, so that a list is full whenever it can be


class Rowset(NamedTuple):
    """The catalog's rows, which of them a list may hold, and room to work in."""

    table: Table
    keys: NDArray[np.int64]
    allowed: NDArray[np.bool_]
    marks: NDArray[np.uint8]
    pull: Pull


def gather(
    profiles: Profiles,
    history: History,
    named: Rows,
    texts: Texts,
    memory: Memory,
    rowset: Rowset,
    quotas: Quotas,
    hosts: NDArray[np.bool_],
) -> Candidates:
    """Each profile's `named` rows, then learned neighbours, trend leaders and similar items.

    Leaders that only one user liked are passed over, but each of the `hosts` tries the hottest.
    """
    nominated = quotas.similar + quotas.neighbours + SCALES * quotas.leaders
    width = named.shape[1] + max(nominated, quotas.least)
    rows, slots = np.zeros((2, len(named), width), np.int32)
    found = Candidates(
        rows, slots, np.zeros(len(named), np.int32), np.full(len(named), NO_ROW, np.int32)
    )
    _gather(profiles, history, named, texts, memory, rowset, quotas, hosts, found)
    return found


@kernel
def _gather(
    profiles: Profiles,
    history: History,
    named: Rows,
    texts: Texts,
    memory: Memory,
    rowset: Rowset,
    quotas: Quotas,
    hosts: NDArray[np.bool_],
    found: Candidates,
) -> None:
    table, keys, allowed, marks, pull = rowset
    facts = memory.facts
    met_rows = np.empty(len(profiles.met), np.int32)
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
        neighbours = by_edges(recent, facts, memory.edges, pull)
        may_try = hosts[profile]
        for source in range(1 + SCALES):
            wanted = quotas.leaders if source else quotas.neighbours
            for slot in memory.leaders[source - 1] if source else neighbours:
                if wanted == 0 or slot == NOBODY:
                    break
                doubted = source > 0 and not is_confirmed(facts[slot])
                if doubted and not may_try:
                    continue
                row = look_up(table, facts[slot]["key"])
                if row != NO_ROW and allowed[row] and marks[row] != MET:
                    wanted -= 1
                    if doubted:
                        found.on_trial[profile], may_try = row, False
                    if marks[row] == FREE:
                        rows[count], marks[row] = row, TAKEN
                        count += 1

        disliked = history.disliked[profile, : history.disliked_lengths[profile]]
        turn = history.seeds[profile] / 2**32
        wanted = max(count + quotas.similar, quotas.least) if quotas.similar else count
        for row in by_terms(recent, disliked, texts, quotas.postings, turn, pull):
            if count == wanted:
                break
            if allowed[row] and marks[row] == FREE:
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

"""How often each feature was seen with each label: exact integers in a hash table."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import KIND_BITS, KINDS
from palate.compiled import kernel

# A feature's cells are `cells[start:start + size]`, in order of label. `row` is the scorer's
# note of where it keeps the feature's scores, which holds while `version` is that of the counts.
FEATURE = np.dtype(
    [
        ("key", "u8"),
        ("start", "u4"),
        ("size", "u2"),
        ("room", "u2"),
        ("version", "u4"),
        ("row", "u4"),
    ]
)
CELL = np.dtype([("label", "u4"), ("count", "i4")])

# A sparse table is quicker to search, and a small one can afford to be sparse.
SMALL_TABLE, SMALL_LOAD, LARGE_LOAD = 500_000, 0.3, 0.65


class Counts:
    """Labels are numbered from 0. `totals[kind, label]` and `distinct[kind]` sum the counts up."""

    def __init__(self) -> None:
        self.table, self.cells = np.zeros(1, FEATURE), np.zeros(0, CELL)
        self.totals, self.distinct = np.zeros((KINDS, 0), np.int64), np.zeros(KINDS, np.int64)
        self.version = 1
        self._used = np.zeros(2, np.int64)  # places in the table, and cells

    def add(
        self, keys: NDArray[np.uint64], labels: NDArray[np.int64], amounts: NDArray[np.int64]
    ) -> None:
        """Add an amount, or take back one that was added, for each key and label."""
        while True:
            sums = self.totals, self.distinct, self._used
            done = _add(self.table, self.cells, *sums, keys, labels, amounts)
            if done == len(keys):
                return
            keys, labels, amounts = keys[done:], labels[done:], amounts[done:]
            self._rebuild()

    def find(self, keys: NDArray[np.uint64]) -> NDArray[np.uint32]:
        """Each key's place in the table. The place of an unknown key has no cells."""
        places = np.empty(len(keys), np.uint32)
        _find(self.table, np.ascontiguousarray(keys), places)
        return places

    def renumber(self, before: list[str], after: list[str]) -> None:
        """Follow a change in the sorted labels. Those that go must have no counts left."""
        numbers = {label: number for number, label in enumerate(after)}
        moves = np.array([numbers.get(label, 0) for label in before], np.uint32)
        totals = np.zeros((KINDS, len(after)), np.int64)
        if before and after:
            np.add.at(totals.T, moves, self.totals.T)
        if before:
            labels = self.cells["label"][: self._used[1]]
            labels[:] = moves[labels]
        self.totals = totals

    def forget_rows(self) -> None:
        self.version = self.version % (2**32 - 1) + 1

    def _rebuild(self) -> None:
        """Make room, leaving behind features with no counts and cells that were outgrown."""
        table, cells = self.table, self.cells
        needed = int(table["room"].sum(where=table["size"] > 0)) + 2 * self.totals.shape[1]
        features = 1.6 * self.distinct.sum() + 1024
        places = max(min(features / SMALL_LOAD, SMALL_TABLE), features / LARGE_LOAD)
        self.table = np.zeros(int(places), FEATURE)
        self.cells = np.zeros(2 * needed + 4096, CELL)
        self._used[:] = _copy(table, cells, self.table, self.cells)


@kernel
def _place(table: NDArray[np.void], key: np.uint64) -> np.uint64:
    place = ((key >> np.uint64(32)) * np.uint64(len(table))) >> np.uint64(32)
    while table[place]["key"] != key and table[place]["key"] != 0:
        place = place + np.uint64(1) if place < np.uint64(len(table) - 1) else np.uint64(0)
    return place


@kernel
def _find(table: NDArray[np.void], keys: NDArray[np.uint64], places: NDArray[np.uint32]) -> None:
    for index in range(len(keys)):
        places[index] = _place(table, keys[index])


@kernel
def _add(
    table: NDArray[np.void],
    cells: NDArray[np.void],
    totals: NDArray[np.int64],
    distinct: NDArray[np.int64],
    used: NDArray[np.int64],
    keys: NDArray[np.uint64],
    labels: NDArray[np.int64],
    amounts: NDArray[np.int64],
) -> int:
    """Returns how many were added before room ran out."""
    most = len(table) * (SMALL_LOAD if len(table) < SMALL_TABLE else LARGE_LOAD)
    for index in range(len(keys)):
        if used[0] + 1 > most or used[1] + 2 * totals.shape[1] > len(cells):
            return index
        key, label = keys[index], labels[index]
        feature = table[_place(table, key)]
        used[0] += feature["key"] == 0
        feature["key"] = key
        start, size = np.int64(feature["start"]), np.int64(feature["size"])
        at, above = np.int64(0), size
        while at < above:
            middle = (at + above) // 2
            at, above = (
                (middle + 1, above) if cells[start + middle]["label"] < label else (at, middle)
            )

        if at == size or cells[start + at]["label"] != label:
            if size == feature["room"]:
                for moved in range(size):
                    cells[used[1] + moved] = cells[start + moved]
                start = feature["start"] = np.int64(used[1])
                feature["room"] = max(1, min(2 * size, totals.shape[1]))
                used[1] += feature["room"]
            for moved in range(start + size, start + at, -1):
                cells[moved] = cells[moved - 1]
            cells[start + at]["label"], cells[start + at]["count"] = label, 0
            size += 1
        cells[start + at]["count"] += amounts[index]
        if cells[start + at]["count"] == 0:
            size -= 1
            for moved in range(start + at, start + size):
                cells[moved] = cells[moved + 1]

        totals[key & KIND_BITS, label] += amounts[index]
        distinct[key & KIND_BITS] += int(size > 0) - int(feature["size"] > 0)
        feature["size"] = size
    return len(keys)


@kernel
def _copy(
    table: NDArray[np.void],
    cells: NDArray[np.void],
    new_table: NDArray[np.void],
    new_cells: NDArray[np.void],
) -> tuple[int, int]:
    features = start = 0
    for feature in table:
        if feature["size"]:
            place = _place(new_table, feature["key"])
            new_table[place] = feature
            new_table[place]["start"] = start
            for offset in range(feature["size"]):
                new_cells[start + offset] = cells[feature["start"] + offset]
            features += 1
            start += feature["room"]
    return features, start

"""How often each feature was seen with each label: exact integers behind a hash table."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import KIND_BITS, KINDS, home_of, is_another, next_place
from palate.kernels.compiling import kernel

# A feature's cells are `cells[start:start + size]`, in order of label.
FEATURE = np.dtype([("key", "u8"), ("start", "u4"), ("size", "u2"), ("room", "u2")])
CELL = np.dtype([("label", "u4"), ("count", "i4")])
PLACES_PER_FEATURE = 3


class Counts:
    """Labels are numbered from 0. `totals[kind, label]` and `distinct[kind]` sum the counts up.

    Features are numbered from 1 as they come, which keeps the common ones together in the
    processor's cache. Feature 0 has no cells. The hash table holds only the numbers.
    """

    def __init__(self) -> None:
        self.features, self.cells = np.zeros(1, FEATURE), np.zeros(0, CELL)
        self.totals, self.distinct = np.zeros((KINDS, 0), np.int64), np.zeros(KINDS, np.int64)
        self._table = np.zeros(1, np.uint32)
        self._used = np.array([1, 0])  # features, and cells

    def add(
        self, keys: NDArray[np.uint64], labels: NDArray[np.int64], amounts: NDArray[np.int64]
    ) -> None:
        """Add an amount, or take back one that was added, for each key and label."""
        while True:
            state = self._table, self.features, self.cells, self.totals, self.distinct, self._used
            done = _add(*state, keys, self.find(keys), labels, amounts)
            if done == len(keys):
                return
            keys, labels, amounts = keys[done:], labels[done:], amounts[done:]
            self._rebuild()

    def find(self, keys: NDArray[np.uint64]) -> NDArray[np.uint32]:
        """Each key's feature, or 0 if it has no counts. The numbers hold until the next `add`."""
        numbers = np.empty(len(keys), np.uint32)
        _find(self._table, self.features, keys, np.empty_like(numbers), numbers)
        return numbers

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

    def _rebuild(self) -> None:
        """Make room, leaving behind features with no counts and cells that were outgrown."""
        features, cells = self.features, self.cells
        needed = int(features["room"].sum(where=features["size"] > 0)) + 2 * self.totals.shape[1]
        self.features = np.zeros(2 * self.distinct.sum() + 1024, FEATURE)
        self._table = np.zeros(PLACES_PER_FEATURE * len(self.features), np.uint32)
        self.cells = np.zeros(2 * needed + 4096, CELL)
        self._used[:] = _copy(features, cells, self._table, self.features, self.cells)


@kernel
def _place(table: NDArray[np.uint32], features: NDArray[np.void], key: np.uint64) -> np.uint64:
    place = home_of(key, len(table))
    while is_another(features[table[place]]["key"], key):
        place = next_place(place, len(table))
    return place


@kernel
def _find(
    table: NDArray[np.uint32],
    features: NDArray[np.void],
    keys: NDArray[np.uint64],
    doubtful: NDArray[np.uint32],
    numbers: NDArray[np.uint32],
) -> None:
    # The first two passes have no branch, so their reads overlap. They leave few keys in doubt.
    for index in range(len(keys)):
        numbers[index] = table[home_of(keys[index], len(table))]
    count = 0
    for index in range(len(keys)):
        feature = features[numbers[index]]
        doubtful[np.uint64(count)] = index
        count += (numbers[index] > 0) & ((feature["key"] != keys[index]) | (feature["size"] == 0))
    for at in range(count):
        number = table[_place(table, features, keys[doubtful[at]])]
        numbers[doubtful[at]] = number * (features[number]["size"] > 0)


@kernel
def _add(
    table: NDArray[np.uint32],
    features: NDArray[np.void],
    cells: NDArray[np.void],
    totals: NDArray[np.int64],
    distinct: NDArray[np.int64],
    used: NDArray[np.int64],
    keys: NDArray[np.uint64],
    numbers: NDArray[np.uint32],
    labels: NDArray[np.int64],
    amounts: NDArray[np.int64],
) -> int:
    """Returns how many were added before room ran out."""
    for index in range(len(keys)):
        if used[0] == len(features) or used[1] + 2 * totals.shape[1] > len(cells):
            return index
        key, number, label = keys[index], numbers[index], labels[index]
        if not number:
            place = _place(table, features, key)
            if not table[place]:
                table[place], features[used[0]]["key"] = used[0], key
                used[0] += 1
            number = table[place]
        feature = features[number]
        start, size = np.int64(feature["start"]), np.int64(feature["size"])
        # A binary search, among the cells where the label can be: just one if all labels have one.
        at = max(0, size - (totals.shape[1] - label))
        left = min(size, label) - at
        while left > 0:
            half = (left + 1) >> 1
            at += half * (cells[np.uint64(start + at + half - 1)]["label"] < label)
            left -= half

        if at == size or cells[start + at]["label"] != label:
            if size == feature["room"]:
                for moved in range(size):
                    cells[used[1] + moved] = cells[start + moved]
                start = feature["start"] = np.int64(used[1])
                feature["room"] = max(1, min(2 * size, totals.shape[1]))
                used[1] += feature["room"]
            for moved in range(start + size, start + at, -1):
                cells[np.uint64(moved)] = cells[np.uint64(moved - 1)]
            cells[start + at]["label"], cells[start + at]["count"] = label, 0
            size += 1
        cells[start + at]["count"] += amounts[index]
        if cells[start + at]["count"] == 0:
            size -= 1
            for moved in range(start + at, start + size):
                cells[np.uint64(moved)] = cells[np.uint64(moved + 1)]

        totals[key & KIND_BITS, label] += amounts[index]
        distinct[key & KIND_BITS] += int(size > 0) - int(feature["size"] > 0)
        feature["size"] = size
    return len(keys)


@kernel
def _copy(
    features: NDArray[np.void],
    cells: NDArray[np.void],
    new_table: NDArray[np.uint32],
    new_features: NDArray[np.void],
    new_cells: NDArray[np.void],
) -> tuple[int, int]:
    number, start = 1, 0
    for feature in features:
        if feature["size"]:
            new_table[_place(new_table, new_features, feature["key"])] = number
            new_features[number] = feature
            new_features[number]["start"] = start
            for offset in range(feature["size"]):
                new_cells[start + offset] = cells[feature["start"] + offset]
            number += 1
            start += feature["room"]
    return number, start

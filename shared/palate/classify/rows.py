"""Rows of log-likelihoods, worked out when a feature is first met and kept until the counts change.

A row has a column for each label, and a last one for how many known features it holds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import KIND_BITS, WORD
from palate.classify.likelihood import Likelihoods
from palate.kernels.compiling import kernel

KEPT_SCORES = 16_000_000  # rows times columns
# If not all rows can be kept, leave out a feature that at most one label in so many has seen.
# It is seldom met again, and quick to work out afresh.
RARE = 8


class Found(NamedTuple):
    features: NDArray[np.uint32]  # of each key
    rows: NDArray[np.uint32]  # of each key
    fresh: NDArray[np.int64]  # the indices of the keys whose rows were just written


class Rows:
    """Row 0 is for unknown features, and stays zero. Kept rows follow it. Rare features and
    unknown words borrow rows from the other end, until the next `begin`."""

    _likelihoods: Likelihoods

    def __init__(self) -> None:
        self.logs = np.zeros((0, 0), np.float32)
        self._row_of = np.zeros(0, np.uint32)  # by feature
        self._feature_of = np.zeros(0, np.int64)  # by kept row
        self._kept = self._borrowed = 0

    def begin(self, likelihoods: Likelihoods, room: int) -> None:
        """Make room for so many more rows. Other likelihoods than the last start afresh."""
        features, columns = len(likelihoods.counts.features), likelihoods.labels + 1
        most = KEPT_SCORES // columns
        fits = (features, columns) == (len(self._row_of), self.logs.shape[1])
        if not fits or min(self._kept, most) + room > len(self.logs):
            rows = min(most, features) + 2 * room
            self.logs, self._kept = np.zeros((rows, columns), np.float32), 1
            self._row_of = np.zeros(features, np.uint32)
            self._feature_of = np.zeros(rows, np.int64)
        elif likelihoods is not self._likelihoods or self._kept > most:
            self._row_of[self._feature_of[: self._kept]], self._kept = 0, 1
        self._likelihoods, self._borrowed = likelihoods, len(self.logs)

    def find(self, keys: NDArray[np.uint64]) -> Found:
        """Each key's row. Every word has one of its own, for its parts to be added to."""
        counts, labels = self._likelihoods.counts, self._likelihoods.labels
        rare = labels // RARE if len(self._row_of) * labels > KEPT_SCORES else 0
        numbers = counts.find(keys)
        rows, fresh = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
        state = self._row_of, self._feature_of, self._kept, self._borrowed
        count, self._kept, self._borrowed = _assign(
            counts.features, keys, numbers, rare, *state, rows, fresh
        )
        self._likelihoods.write(fresh[:count], numbers, rows, self.logs)
        return Found(numbers, rows, fresh[:count])

    def add(
        self, keys: NDArray[np.uint64], targets: NDArray[np.uint32], sums: NDArray[np.float32]
    ) -> None:
        """Add each key's row to its target row of `sums`."""
        _add(self.logs, self.find(keys).rows, targets, sums)

    def sum(
        self,
        likelihoods: Likelihoods,
        keys: NDArray[np.uint64],
        targets: NDArray[np.uint32],
        count: int,
    ) -> NDArray[np.float32]:
        """Add any number of keys up into `count` new rows, a part at a time."""
        sums = np.zeros((count, likelihoods.labels + 1), np.float32)
        step = min(len(keys), KEPT_SCORES // 4 // likelihoods.labels)
        for start in range(0, len(keys), step):
            self.begin(likelihoods, step)
            self.add(keys[start : start + step], targets[start : start + step], sums)
        return sums


@kernel
def _assign(
    features: NDArray[np.void],
    keys: NDArray[np.uint64],
    numbers: NDArray[np.uint32],
    rare: int,
    row_of: NDArray[np.uint32],
    feature_of: NDArray[np.int64],
    kept: int,
    borrowed: int,
    rows: NDArray[np.uint32],
    fresh: NDArray[np.int64],
) -> tuple[int, int, int]:
    """Returns how many rows are fresh, and the new `kept` and `borrowed`."""
    count = 0
    for index in range(len(keys)):
        number, not_word = numbers[index], (keys[index] & KIND_BITS) ^ WORD
        fresh[np.uint64(count)] = index
        # Unless the model is large both are seldom true, and nothing else branches.
        is_unknown_word = (number | not_word) == 0
        if is_unknown_word or (rare and not_word and 0 < features[number]["size"] <= rare):
            rows[index] = borrowed = borrowed - 1
            count += 1
        else:
            is_fresh = (row_of[number] == 0) & (number > 0)
            rows[index] = row_of[number] = row_of[number] + kept * is_fresh
            feature_of[np.uint64(kept)] = number
            kept += is_fresh
            count += is_fresh
    return count, kept, borrowed


@kernel
def _add(
    logs: NDArray[np.float32],
    rows: NDArray[np.uint32],
    targets: NDArray[np.uint32],
    sums: NDArray[np.float32],
) -> None:
    for index in range(len(rows)):
        row, target = rows[index], targets[index]
        for column in range(logs.shape[1]):
            sums[target, column] += logs[row, column]

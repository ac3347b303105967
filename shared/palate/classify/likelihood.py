"""Naive Bayes log-likelihoods. Each kind of feature is a smoothed multinomial of its own:

    p(feature | label) = floor * (1 + count / smoothing)

where `floor` is the probability of a feature that the label has never seen. So a logarithm is
taken only for labels that have seen the feature, and one that none has seen is ignored.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.classify.counts import Counts
from palate.classify.features import KIND_BITS
from palate.compiled import kernel

# Features of one message repeat each other, so their sum is divided by (1 + n) ** DAMPING.
# Text and fields are damped apart, or a long text would drown its sender.
DAMPING = 0.6
SMALL_COUNTS = np.arange(1024)


class Floors(NamedTuple):
    """All that changes with every label learned. It is small, so learning is cheap."""

    one_example: float  # what an average example adds to a count
    smoothing: float
    floors: NDArray[np.float64]  # by kind and label
    logs: NDArray[np.float64]
    sums: NDArray[np.float64]  # by kind: the sum of p, and of p * log(p)
    gains: NDArray[np.float64]  # log(1 + count / smoothing) for the commonest counts

    @classmethod
    def of(cls, counts: Counts, one_example: float) -> Self:
        smoothing = 0.1 * one_example * (10 / counts.totals.shape[1]) ** 0.25
        floors = smoothing / (counts.totals + smoothing * (counts.distinct[:, None] / 2 + 1))
        logs = np.log(floors)
        sums = np.array([floors.sum(1), (floors * logs).sum(1)])
        return cls(one_example, smoothing, floors, logs, sums, np.log(1 + SMALL_COUNTS / smoothing))


class Sums(NamedTuple):
    """Rows that features are added to."""

    logs: NDArray[np.float32]  # by row and label
    known: NDArray[np.int32]  # how many features each row holds

    @classmethod
    def zeros(cls, rows: int, labels: int) -> Self:
        return cls(np.zeros((rows, labels), np.float32), np.zeros(rows, np.int32))

    def add(
        self,
        rows: NDArray[np.int64],
        keys: NDArray[np.uint64],
        counts: Counts,
        floors: Floors,
        weights: NDArray[np.float64],
    ) -> None:
        """Add each key's log-likelihoods to its row, weighted by its kind and its rarity.

        `weights[0, kind]` leans towards common features, and `weights[1, kind]` towards rare ones.
        """
        places = counts.find(keys)
        _add(self.logs, self.known, rows, counts.table, counts.cells, places, weights, *floors)


@kernel
def _add(
    logs: NDArray[np.float32],
    known: NDArray[np.int32],
    rows: NDArray[np.int64],
    table: NDArray[np.void],
    cells: NDArray[np.void],
    places: NDArray[np.uint32],
    weights: NDArray[np.float64],
    one_example: float,
    smoothing: float,
    floors: NDArray[np.float64],
    log_floors: NDArray[np.float64],
    sums: NDArray[np.float64],
    small_gains: NDArray[np.float64],
) -> None:
    labels = floors.shape[1]
    gains, most_entropy = np.empty(labels), math.log(labels)
    for index in range(len(places)):
        feature, row = table[places[index]], np.uint64(rows[index])
        start, size, kind = feature["start"], feature["size"], feature["key"] & KIND_BITS
        if not size:
            continue
        seen, total, total_log = 0.0, sums[0, kind], sums[1, kind]
        for offset in range(size):
            cell = cells[np.uint64(start + offset)]
            count, floor = np.uint32(cell["count"]), floors[kind, cell["label"]]
            ratio = count * (1 / smoothing)
            gain = small_gains[count] if count < len(small_gains) else math.log(1 + ratio)
            gains[offset] = gain
            seen += count
            total += floor * ratio
            total_log += floor * (ratio * log_floors[kind, cell["label"]] + (1 + ratio) * gain)

        # A feature that favours few labels weighs more: (1 - entropy / most_entropy) ** 0.75.
        entropy = math.log(total) - total_log / total
        root = math.sqrt(max(0.0, 1 - entropy / most_entropy))
        rarity = math.sqrt(math.sqrt(one_example / seen))
        lean = weights[0, kind] / math.sqrt(rarity) + weights[1, kind] * rarity
        weight = lean * root * math.sqrt(root)
        known[row] += 1
        for label in range(labels):
            logs[row, label] += weight * log_floors[kind, label]
        for offset in range(size):
            logs[row, cells[np.uint64(start + offset)]["label"]] += weight * gains[offset]

"""Naive Bayes log-likelihoods. Each kind of feature is a smoothed multinomial of its own:

    p(feature | label) = floor * (1 + count / smoothing)

where `floor` is the probability of a feature that the label has never seen. So a logarithm is
taken only for labels that have seen the feature, and one that none has seen is ignored.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.counts import Counts
from palate.classify.features import KIND_BITS
from palate.kernels.compiling import kernel

SMALL_COUNTS = np.arange(2048.0)
SEEN, TOTAL, TOTAL_LOG, COMMON, RARE, WEIGHT = range(6)  # what is measured of a feature


class Tables(NamedTuple):
    floors: NDArray[np.float32]  # by kind and label
    log_floors: NDArray[np.float32]
    sums: NDArray[np.float32]  # by kind: the sum of the floors, and of floor * log(floor)
    gains: NDArray[np.float32]  # log(1 + count / smoothing), for small counts
    leans: NDArray[np.float32]


class Likelihoods:
    """All that changes with every label learned. It is small, so learning is cheap.

    `one_example` is what an average example adds to a count. `leans[0, kind]` favours common
    features, and `leans[1, kind]` rare ones.
    """

    def __init__(self, counts: Counts, one_example: float, leans: NDArray[np.float64]) -> None:
        self.counts, self.labels = counts, counts.totals.shape[1]
        self.smoothing = 0.1 * one_example * (10 / self.labels) ** 0.25
        sizes = counts.totals + self.smoothing * (counts.distinct[:, None] / 2 + 1)
        floors = sizes[:, :1] / sizes  # only their ratios matter, and small logarithms sum better
        logs = np.log(floors)
        sums = np.array([floors.sum(1), (floors * logs).sum(1)])
        gains = np.log(1 + SMALL_COUNTS / self.smoothing)
        # For n examples, the leans are multiplied by n ** 0.125 and n ** -0.25.
        leans = leans * [[one_example**-0.125], [one_example**0.25]]
        self._tables = Tables(*(x.astype(np.float32) for x in (floors, logs, sums, gains, leans)))

    def write(
        self,
        wanted: NDArray[np.int64],
        numbers: NDArray[np.uint32],
        rows: NDArray[np.uint32],
        logs: NDArray[np.float32],
    ) -> None:
        """Write the row of each wanted feature: its weighted log-likelihoods, then 1 if known."""
        features, cells = self.counts.features, self.counts.cells
        measures = np.empty((6, len(wanted)), np.float32)
        _write(
            features, cells, wanted, numbers, rows, self.smoothing, *self._tables, measures, logs
        )
        _weigh(wanted, rows, measures, logs)


@kernel
def _write(
    features: NDArray[np.void],
    cells: NDArray[np.void],
    wanted: NDArray[np.int64],
    numbers: NDArray[np.uint32],
    rows: NDArray[np.uint32],
    smoothing: float,
    floors: NDArray[np.float32],
    log_floors: NDArray[np.float32],
    sums: NDArray[np.float32],
    gains: NDArray[np.float32],
    leans: NDArray[np.float32],
    measures: NDArray[np.float32],
    logs: NDArray[np.float32],
) -> None:
    """Unweighted rows, and the measures that their weights are made from.

    `TOTAL` is the sum of p over the labels and `TOTAL_LOG` that of p * log(p). Each starts from
    `sums`, its value for the floors alone.
    """
    labels, per_count = floors.shape[1], np.float32(1 / smoothing)
    for at in range(len(wanted)):  # only to fetch the cells: with no branch, the reads overlap
        measures[SEEN, at] = cells[features[numbers[wanted[at]]]["start"]]["count"]
    for at in range(len(wanted)):
        feature, row = features[numbers[wanted[at]]], rows[wanted[at]]
        start, size, kind = feature["start"], feature["size"], feature["key"] & KIND_BITS
        for label in range(labels):
            logs[row, label] = log_floors[kind, label]
        logs[row, labels] = size > 0
        measures[COMMON, at], measures[RARE, at] = leans[0, kind], leans[1, kind]
        seen, total, total_log = 0, sums[0, kind], sums[1, kind]
        for cell in range(np.uint64(start), np.uint64(start + size)):
            count, own = np.uint32(cells[cell]["count"]), cells[cell]["label"]
            ratio, floor = np.float32(count) * per_count, floors[kind, own]
            gain = gains[count] if count < len(gains) else math.log(np.float32(1) + ratio)
            logs[row, own] = log = log_floors[kind, own] + gain
            seen += int(count)
            total += floor * ratio
            total_log += floor * (ratio * log + gain)
        measures[SEEN, at], measures[TOTAL, at], measures[TOTAL_LOG, at] = seen, total, total_log


@kernel
def _weigh(
    wanted: NDArray[np.int64],
    rows: NDArray[np.uint32],
    measures: NDArray[np.float32],
    logs: NDArray[np.float32],
) -> None:
    """Scale each row by its lean, and by (1 - entropy / most entropy) ** 0.75, so that a feature
    that favours few labels weighs more."""
    labels = logs.shape[1] - 1
    zero, one, most_entropy = np.float32(0), np.float32(1), np.float32(math.log(labels))
    for at in range(len(wanted)):
        measures[WEIGHT, at] = math.log(measures[TOTAL, at])
    # With no logarithm in it, and no check for zero in `np.divide`, this loop runs on vectors.
    for at in range(len(wanted)):
        entropy = measures[WEIGHT, at] - np.divide(measures[TOTAL_LOG, at], measures[TOTAL, at])
        root = math.sqrt(max(zero, one - np.divide(entropy, most_entropy)))
        usage = math.sqrt(math.sqrt(measures[SEEN, at]))
        lean = measures[COMMON, at] * math.sqrt(usage) + np.divide(measures[RARE, at], usage)
        measures[WEIGHT, at] = lean * root * math.sqrt(root) if usage else zero
    for at in range(len(wanted)):
        row, weight = rows[wanted[at]], measures[WEIGHT, at]
        for label in range(labels):
            logs[row, label] *= weight

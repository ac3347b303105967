"""Naive Bayes log-likelihoods, one for each kind of feature and each label.

Each kind is a smoothed multinomial of its own:

    p(feature | label) = floor * (1 + count / smoothing)

where `floor` is the probability of a feature that the label has never seen. So a feature costs
only as much as the labels that have seen it, and a feature that none has seen is ignored.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.classify.counts import Counts
from palate.classify.features import FIELD_WORD, KIND_BITS, KINDS, Features
from palate.compiled import kernel

# Features of one message repeat each other, so n of them are worth only n ** (1 - DAMPING).
DAMPING = 0.6


class Floors(NamedTuple):
    """All that changes with every label learned. It is small, so learning is cheap."""

    smoothing: float
    floors: NDArray[np.float64]  # by kind and label
    logs: NDArray[np.float64]
    sums: NDArray[np.float64]  # by kind: the sum of p, and of p * log(p)

    @classmethod
    def of(cls, counts: Counts, one_example: float) -> Self:
        """`one_example` is what an average example adds to a count."""
        smoothing = 0.1 * one_example * (10 / counts.totals.shape[1]) ** 0.25
        floors = smoothing / (counts.totals + smoothing * (counts.distinct[:, None] / 2 + 1))
        logs = np.log(floors)
        return cls(smoothing, floors, logs, np.array([floors.sum(1), (floors * logs).sum(1)]))


class Likelihoods(NamedTuple):
    logs: NDArray[np.float64]  # by message, kind and label
    known: NDArray[np.int64]  # features, by message and kind
    scales: NDArray[np.float64]  # the damping that `logs` has had, by message and kind
    places: NDArray[np.uint32]  # of each feature in the table


def likelihoods(features: Features, counts: Counts, floors: Floors) -> Likelihoods:
    shape = len(features.starts) - 1, KINDS
    found = Likelihoods(
        np.zeros((*shape, counts.totals.shape[1])),
        np.zeros(shape, np.int64),
        np.empty(shape),
        counts.find(features.keys),
    )
    _weigh(counts.table, counts.cells, counts.version, found.places, *floors)
    _sum(counts.table, counts.cells, features.starts, floors.logs, *found)
    return found


@kernel
def _weigh(
    table: NDArray[np.void],
    cells: NDArray[np.void],
    version: int,
    places: NDArray[np.uint32],
    smoothing: float,
    floors: NDArray[np.float64],
    log_floors: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """Bring these features' notes up to date. One that favours few labels weighs more."""
    most_entropy = math.log(floors.shape[1])
    for place in places:
        feature = table[place]
        if (feature["version"] == version) | (feature["size"] == 0):
            continue
        kind = feature["key"] & KIND_BITS
        start, end = feature["start"], feature["start"] + feature["size"]
        total, total_log = sums[0, kind], sums[1, kind]
        for at in range(start, end):
            cell = cells[at]
            ratio, floor = cell["count"] / smoothing, floors[kind, cell["label"]]
            cell["gain"] = gain = math.log(1 + ratio)
            total += floor * ratio
            total_log += floor * (ratio * log_floors[kind, cell["label"]] + (1 + ratio) * gain)
        entropy = math.log(total) - total_log / total
        root = math.sqrt(max(0.0, 1 - entropy / most_entropy))
        feature["weight"], feature["version"] = root * math.sqrt(root), version


@kernel
def _sum(
    table: NDArray[np.void],
    cells: NDArray[np.void],
    starts: NDArray[np.int64],
    log_floors: NDArray[np.float64],
    logs: NDArray[np.float64],
    known: NDArray[np.int64],
    scales: NDArray[np.float64],
    places: NDArray[np.uint32],
) -> None:
    weights = np.empty(KINDS)
    for message in range(len(logs)):
        for kind in range(KINDS):
            weights[kind] = 0.0
        for index in range(starts[message], starts[message + 1]):
            feature = table[places[np.uint64(index)]]
            if feature["size"]:
                own, weight = feature["key"] & KIND_BITS, feature["weight"]
                known[message, own] += 1
                weights[own] += weight
                for at in range(feature["start"], feature["start"] + feature["size"]):
                    logs[message, own, cells[at]["label"]] += weight * cells[at]["gain"]

        # Text and fields are damped apart, or a long text would drown its sender.
        for first, stop in ((0, FIELD_WORD), (FIELD_WORD, KINDS)):
            features = 1
            for kind in range(first, stop):
                features += known[message, kind]
            scale = features**-DAMPING
            for kind in range(first, stop):
                scales[message, kind] = scale
                for label in range(logs.shape[2]):
                    floor = weights[kind] * log_floors[kind, label]
                    logs[message, kind, label] = scale * (logs[message, kind, label] + floor)

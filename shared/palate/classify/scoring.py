"""Scores messages term by term. A word's row, with its parts summed in, is worked out once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import FIELD_WORD, KIND_BITS, WORD
from palate.classify.likelihood import Likelihoods
from palate.classify.parts import most_features, parts_of
from palate.classify.rows import Rows
from palate.classify.terms import Terms
from palate.kernels.compiling import kernel

# Features of one message repeat each other, so their sum is divided by (1 + n) ** DAMPING.
# Text and fields are damped apart, or a long text would drown its sender.
DAMPING = 0.6


class Scores(NamedTuple):
    logits: NDArray[np.float64]  # by message and label
    recognised: NDArray[np.bool_]
    logs: NDArray[np.float32]  # by row and label
    rows: NDArray[np.uint32]  # of each term
    scales: NDArray[np.float64]  # by message: the damping of its text, and of its fields if any


def score(
    terms: Terms, cache: Rows, likelihoods: Likelihoods, offsets: NDArray[np.float64]
) -> Scores:
    """Each label's logit starts from its offset."""
    cache.begin(likelihoods, most_features(terms))
    features, rows, fresh = cache.find(terms.keys)
    cache.add(*parts_of(terms, fresh, rows), cache.logs)
    messages = len(terms.bounds)
    logits, scales = np.empty((messages, len(offsets))), np.empty((messages, 2))
    _sum(
        cache.logs,
        rows,
        terms.bounds,
        offsets,
        np.empty(len(offsets) + 1, np.float32),
        logits,
        scales,
    )
    recognised = np.zeros(messages, np.bool_)
    _recognise(terms.keys, features, terms.bounds, recognised)
    return Scores(logits, recognised, cache.logs, rows, scales)


@kernel
def _sum(
    logs: NDArray[np.float32],
    rows: NDArray[np.uint32],
    bounds: NDArray[np.uint64],
    offsets: NDArray[np.float64],
    sums: NDArray[np.float32],
    logits: NDArray[np.float64],
    scales: NDArray[np.float64],
) -> None:
    def row_at(at: int, stop: np.int64) -> np.uint32:
        return np.uint32(rows[np.uint64(at)] if at < stop else 0)

    labels = len(offsets)
    for message in range(len(bounds)):
        for label in range(labels):
            logits[message, label] = offsets[label]
        for side in range(2):
            first, stop = np.int64(bounds[message, side]), np.int64(bounds[message, side + 1])
            if first == stop:
                continue
            for column in range(len(sums)):
                sums[column] = 0
            for at in range(first, stop, 4):  # four at a time, since each waits for the last sum
                a, b = row_at(at, stop), row_at(at + 1, stop)
                c, d = row_at(at + 2, stop), row_at(at + 3, stop)
                for column in range(len(sums)):
                    sums[column] += (
                        logs[a, column] + logs[b, column] + logs[c, column] + logs[d, column]
                    )
            scale = scales[message, side] = (1.0 + sums[labels]) ** -DAMPING
            for label in range(labels):
                logits[message, label] += scale * sums[label]


@kernel
def _recognise(
    keys: NDArray[np.uint64],
    features: NDArray[np.uint32],
    bounds: NDArray[np.uint64],
    recognised: NDArray[np.bool_],
) -> None:
    for message in range(len(bounds)):
        for index in range(bounds[message, 0], bounds[message, 2]):
            kind = keys[index] & KIND_BITS
            if features[index] and (kind == WORD or kind >= FIELD_WORD):
                recognised[message] = True
                break

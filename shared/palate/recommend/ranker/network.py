"""The ranker's arithmetic when it serves: a weighted sum, plus one hidden layer of ReLU units."""

from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Float32s
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import add_product, load, maximum, store, zeros

HIDDEN = 16
BLOCK = 32  # candidates are scored this many at a time, one in each SIMD lane


class Network(NamedTuple):
    weights: Float32s  # (1 + HIDDEN, features): the weighted sum, and then each hidden unit
    outputs: Float32s  # (1 + HIDDEN,): the weight of each of those in the score


@kernel
def score(network: Network, features: Float32s) -> Float32s:
    """The scores (candidates,) of `features` (features, candidates).

    Unlike BLAS, it rounds a candidate's score alike in any batch, so that workers agree.
    """
    count = features.shape[1]
    scores, whole = np.empty(count + BLOCK, np.float32), count - count % BLOCK
    rest = np.zeros((len(features), BLOCK), np.float32)
    for feature in range(len(features)):
        for at in range(whole, count):
            rest[feature, at - whole] = features[feature, at]
    for first in range(0, whole, BLOCK):
        _score_block(network, features, first, scores, first)
    _score_block(network, rest, 0, scores, whole)
    return scores[:count]


@kernel_helper
def _score_block(
    network: Network, features: Float32s, first: int, scores: Float32s, at: int
) -> None:
    """Score BLOCK columns from `first` into `scores` from `at`."""
    (weights, outputs), total = network, zeros(BLOCK)
    for feature in range(len(features)):
        total = add_product(total, load(features, (feature, first), BLOCK), weights[0, feature])
    for unit in range(
        1, 1 + HIDDEN, 4
    ):  # four side by side, so that no sum waits for its last step
        a = b = c = d = zeros(BLOCK)
        for feature in range(len(features)):
            values = load(features, (feature, first), BLOCK)
            a = add_product(a, values, weights[unit, feature])
            b = add_product(b, values, weights[unit + 1, feature])
            c = add_product(c, values, weights[unit + 2, feature])
            d = add_product(d, values, weights[unit + 3, feature])
        total += maximum(a, 0) * outputs[unit] + maximum(b, 0) * outputs[unit + 1]
        total += maximum(c, 0) * outputs[unit + 2] + maximum(d, 0) * outputs[unit + 3]
    store(scores, (at,), total)

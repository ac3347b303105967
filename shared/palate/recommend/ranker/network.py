"""The ranker's arithmetic when it serves: a weighted sum, plus one hidden layer of ReLU units."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import add_product, load, maximum, store, zeros

HIDDEN = 32
BLOCK = 32  # candidates are scored this many at a time, one in each SIMD lane
SCAN = 512  # a feature is searched for a nonzero value this many candidates at a time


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
    rest, used = np.zeros((len(features), BLOCK), np.float32), nonzero_rows(features)
    for feature in used:
        for at in range(whole, count):
            rest[feature, at - whole] = features[feature, at]
    for first in range(0, whole, BLOCK):
        store(scores, (first,), _block_scores(network, features, used, first))
    store(scores, (whole,), _block_scores(network, rest, used, 0))
    return scores[:count]


@kernel
def nonzero_rows(features: Float32s) -> NDArray[np.uint64]:
    """Most lists have no use for a third of the features, such as those of repeats."""
    used, count, bits = np.empty(len(features), np.uint64), 0, features.view(np.uint32)
    for feature in range(len(features)):
        any_bits = np.uint32(0)
        for start in range(0, features.shape[1], SCAN):
            for at in range(np.uint64(start), np.uint64(min(start + SCAN, features.shape[1]))):
                any_bits = np.uint32(any_bits | bits[feature, at])
            if any_bits:
                used[count], count = feature, count + 1
                break
    return used[:count]


@kernel_helper
def _block_scores(
    network: Network, features: Float32s, used: NDArray[np.uint64], first: int
) -> Any:
    """The scores of BLOCK columns from `first`, as a SIMD vector."""
    (weights, outputs), total = network, zeros(BLOCK)
    for feature in used:
        total = add_product(total, load(features, (feature, first), BLOCK), weights[0, feature])
    for unit in range(1, 1 + HIDDEN, 4):  # four at once, so that no sum waits for its last step
        a = b = c = d = zeros(BLOCK)
        for feature in used:
            values = load(features, (feature, first), BLOCK)
            a = add_product(a, values, weights[unit, feature])
            b = add_product(b, values, weights[unit + 1, feature])
            c = add_product(c, values, weights[unit + 2, feature])
            d = add_product(d, values, weights[unit + 3, feature])
        total += maximum(a, 0) * outputs[unit] + maximum(b, 0) * outputs[unit + 1]
        total += maximum(c, 0) * outputs[unit + 2] + maximum(d, 0) * outputs[unit + 3]
    return total

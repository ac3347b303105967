"""The ranker's forward pass: a weighted sum, plus one hidden layer of ReLU units."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import add_product, load, maximum, prefetch, store, zeros

HIDDEN = 32
# Candidates are scored this many at a time, one in each SIMD lane. More outgrow AVX2's registers.
BLOCK = 16
SCAN = 512  # a feature is searched for a nonzero value this many candidates at a time


class Network(NamedTuple):
    weights: Float32s  # (1 + HIDDEN, features): the weighted sum, and then each hidden unit
    outputs: Float32s  # (1 + HIDDEN,): the weight of each of those in the score


@kernel
def score(network: Network, features: Float32s) -> Float32s:
    """The scores (candidates,) of `features` (features, candidates).

    Unlike BLAS, it rounds a candidate's score alike in any batch, so that workers agree.
    """
    count, used = features.shape[1], nonzero_rows(features)
    scores, block = np.empty(count + BLOCK, np.float32), np.zeros((len(used), BLOCK), np.float32)
    weights = np.ascontiguousarray(network.weights.T[used])
    for first in range(0, count, BLOCK):
        copy_block(features, used, first, block)
        store(scores, (first,), _block_scores(weights, network.outputs, block))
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
def copy_block(features: Float32s, used: NDArray[np.uint64], first: int, block: Float32s) -> None:
    """Copy the `used` rows' columns from `first` on into `block` (used, BLOCK), side by side."""
    left = features.shape[1] - first
    for row, feature in enumerate(used):
        if left >= BLOCK:
            prefetch(features, (feature, first + 4 * BLOCK))
            store(block, (row, 0), load(features, (feature, first), BLOCK))
        else:
            for at in range(left):
                block[row, at] = features[feature, first + at]


@kernel_helper
def _block_scores(weights: Float32s, outputs: Float32s, block: Float32s) -> Any:
    """The scores of `block` (used, BLOCK) as a SIMD vector. `weights` is (used, 1 + HIDDEN)."""
    total = zeros(BLOCK)
    for row in range(len(block)):
        total = add_product(total, load(block, (row, 0), BLOCK), weights[row, 0])
    for unit in range(1, 1 + HIDDEN, 4):  # four at once, so that no sum waits for its last step
        a = b = c = d = zeros(BLOCK)
        for row in range(len(block)):
            values = load(block, (row, 0), BLOCK)
            a = add_product(a, values, weights[row, unit])
            b = add_product(b, values, weights[row, unit + 1])
            c = add_product(c, values, weights[row, unit + 2])
            d = add_product(d, values, weights[row, unit + 3])
        total += maximum(a, 0) * outputs[unit] + maximum(b, 0) * outputs[unit + 1]
        total += maximum(c, 0) * outputs[unit + 2] + maximum(d, 0) * outputs[unit + 3]
    return total

"""Each signal's part in a score: how much lower the score would be without its features."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s
from palate.kernels.compiling import kernel
from palate.kernels.simd import add_product, load, maximum, store, zeros
from palate.recommend.ranker.network import BLOCK, HIDDEN, Network, nonzero_rows


@kernel
def contributions(network: Network, signals: NDArray[np.int64], features: Float32s) -> Float32s:
    """(signals, candidates). `signals` numbers each feature's signal from 1, or has 0 for none.

    A unit's input is a sum over the signals, so one pass over the features serves them all.
    """
    (weights, outputs), used, count = network, nonzero_rows(features), features.shape[1]
    size = 1 + signals.max()
    found = np.empty((size - 1, count + BLOCK), np.float32)
    block = np.zeros((len(features), BLOCK), np.float32)
    inputs = np.empty((size, 1 + HIDDEN, BLOCK), np.float32)
    totals = np.empty((1 + HIDDEN, BLOCK), np.float32)
    for first in range(0, count, BLOCK):
        for feature in used:
            for at in range(np.uint64(min(BLOCK, count - first))):
                block[feature, at] = features[feature, np.uint64(first) + at]
        for unit in range(1 + HIDDEN):
            for signal in range(size):
                store(inputs, (signal, unit, 0), zeros(BLOCK))
        for feature in used:
            values, signal = load(block, (feature, 0), BLOCK), signals[feature]
            for unit in range(1 + HIDDEN):
                before = load(inputs, (signal, unit, 0), BLOCK)
                after = add_product(before, values, weights[unit, feature])
                store(inputs, (signal, unit, 0), after)
        for unit in range(1 + HIDDEN):
            total = zeros(BLOCK)
            for signal in range(size):
                total += load(inputs, (signal, unit, 0), BLOCK)
            store(totals, (unit, 0), total)
        for signal in range(1, size):
            part = load(inputs, (signal, 0, 0), BLOCK)
            for unit in range(1, 1 + HIDDEN):
                total = load(totals, (unit, 0), BLOCK)
                rest = add_product(total, load(inputs, (signal, unit, 0), BLOCK), -1)
                lost = add_product(maximum(total, 0), maximum(rest, 0), -1)
                part = add_product(part, lost, outputs[unit])
            store(found, (signal - 1, first), part)
    return found[:, :count]

"""The mix's arithmetic for serving: a weighted sum plus a hidden layer."""

from typing import NamedTuple

from palate.kernels.compiling import lean_kernel
from palate.kernels.simd import (
    Singles,
    add_product,
    larger,
    load,
    store,
    zeros,
)
from palate.recommend.blend.features import BLOCK, FEATURES, Features
from palate.recommend.blend.options import SIGNALS

HIDDEN = 16
WHOLE = len(SIGNALS)


class Network(NamedTuple):
    # (signals + 1, 1 + HIDDEN, FEATURES): without each signal in turn, and then WHOLE.
    layers: Singles
    outputs: Singles  # the weight of each unit. Unit 0 is the weighted sum.


@lean_kernel
def score(layer: Singles, outputs: Singles, features: Features, count: int, into: Singles) -> None:
    """Four units go side by side, so that no sum waits for its own last step."""
    for first in range(0, count, BLOCK):
        total = zeros(BLOCK)
        for feature in range(FEATURES):
            total = add_product(total, load(features, (feature, first), BLOCK), layer[0, feature])
        for unit in range(1, 1 + HIDDEN, 4):
            a = b = c = d = zeros(BLOCK)
            for feature in range(FEATURES):
                values = load(features, (feature, first), BLOCK)
                a = add_product(a, values, layer[unit, feature])
                b = add_product(b, values, layer[unit + 1, feature])
                c = add_product(c, values, layer[unit + 2, feature])
                d = add_product(d, values, layer[unit + 3, feature])
            total += larger(a, 0) * outputs[unit] + larger(b, 0) * outputs[unit + 1]
            total += larger(c, 0) * outputs[unit + 2] + larger(d, 0) * outputs[unit + 3]
        store(into, (first,), total)

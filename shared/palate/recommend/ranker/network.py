"""The ranker's arithmetic when it serves: a weighted sum, plus one hidden layer of ReLU units."""

from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Singles
from palate.kernels.compiling import kernel, step
from palate.kernels.simd import add_product, larger, load, sum_of, zeros

HIDDEN = 16


class Network(NamedTuple):
    linear: Singles  # (features,)
    hidden: Singles  # (features, HIDDEN)
    outputs: Singles  # (HIDDEN,)

    def masked(self, kept: Singles) -> "Network":
        """The network with each feature multiplied by its 0 or 1 in `kept`."""
        return Network(self.linear * kept, self.hidden * kept[:, None], self.outputs)


@step
def score_one(network: Network, features: Singles, candidate: int) -> np.float32:
    """The score of one column of `features`. Unlike BLAS, it rounds alike in any batch."""
    total, units = np.float32(0), zeros(HIDDEN)
    for feature in range(len(features)):
        value = features[feature, np.uint64(candidate)]
        total += value * network.linear[feature]
        units = add_product(units, load(network.hidden, (feature, 0), HIDDEN), value)
    return np.float32(total + sum_of(larger(units, 0) * load(network.outputs, (0,), HIDDEN)))


@kernel
def score(network: Network, features: Singles) -> Singles:
    """The scores (candidates,) of `features` (features, candidates)."""
    scores = np.empty(features.shape[1], np.float32)
    for candidate in range(len(scores)):
        scores[candidate] = score_one(network, features, candidate)
    return scores

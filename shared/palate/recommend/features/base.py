"""The features stage: how a group of features is declared, and how all are computed."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from palate.kernels.arrays import Float32s
from palate.kernels.compiling import kernel_helper
from palate.recommend.query import Q
from palate.recommend.retrieval.candidates import Candidates


class Feature(NamedTuple):
    """One number about a candidate: roughly from -2 to 2, and 0 when there is nothing to say.

    A pinned weight multiplies its signal's first feature, and turns off the others.
    """

    name: str  # stored with what is learned, so a feature that changes its meaning needs a new one
    signal: str | None = None  # what it counts towards in explanations, weights and pinning
    weight: float = 0.0  # before anything is learned
    learned: bool = True  # if not, the weight stays as it is


class FeatureGroup(NamedTuple, Generic[Q]):
    """Features that are computed together.

    `compute` fills in its last argument, which starts as zeros of the shape (features, candidates).
    """

    features: Sequence[Feature]
    compute: Callable[[Q, Candidates, Float32s], None]


class Features:
    """Every feature of every candidate. `features[name]` is one row of `values`."""

    def __init__(self, names: list[str], values: Float32s) -> None:
        self.names, self.values = names, values

    def __getitem__(self, name: str) -> Float32s:
        return self.values[self.names.index(name)]  # type: ignore[no-any-return]


def compute_features(
    query: Q, candidates: Candidates, groups: Sequence[FeatureGroup[Q]]
) -> Features:
    names = [feature.name for group in groups for feature in group.features]
    values, start = np.zeros((len(names), len(candidates.rows)), np.float32), 0
    for features, compute in groups:
        compute(query, candidates, values[start : start + len(features)])
        start += len(features)
    return Features(names, values)


@kernel_helper
def log_scale(value: Any) -> Any:
    """About `log2(1 + value) / 2`: exact at powers of two, and a straight line between them.

    That is what a float's bits are when read as an integer, so it needs no logarithm.
    """
    bits = np.float32(np.float32(1) + np.float32(value)).view(np.int32)
    return np.float32(np.int32(bits - (127 << 23))) * np.float32(0.5**24)

"""Profiles as sparse vectors of terms, which is how both searches read them."""

from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Floats, Spans, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.items.vectors import Terms, Vectors, positions, term_count
from palate.recommend.lists.met import MetItems
from palate.recommend.ranking import BATCH_SIZE

LANES = BATCH_SIZE
# Weights are 32-bit floats, so parts that cancel leave a rounding error of about this share.
CANCELLED = 1e-6


class ProfileVectors(NamedTuple):
    """Each profile's terms, once each, with their values in `idf * P / |P|`."""

    spans: Spans  # empty for a profile whose parts cancel
    terms: Terms
    values: Floats


@kernel
def profile_vectors(vectors: Vectors, met: MetItems) -> ProfileVectors:
    """`P = sum(weight * F[row])` over each profile's met items."""
    capacity = 1
    for profile in range(len(met.spans)):
        words = 0
        for at in indices(met.spans, profile):
            words += term_count(vectors, met.rows[at]) * (met.weights[at] != 0)
        capacity += min(words, len(vectors.idf))
    spans, dense = np.empty((len(met.spans), 2), np.int64), np.zeros(len(vectors.idf))
    terms, values, used = np.empty(capacity, np.uint32), np.empty(capacity), 0

    for profile in range(len(met.spans)):
        length = _add_up(vectors, met, profile, dense)
        factor = 1 / length if length else 0.0
        spans[profile, 0] = used
        for at in indices(met.spans, profile):
            if met.weights[at] != 0:
                for position in positions(vectors, met.rows[at]):
                    term = vectors.terms[position]
                    value, dense[term] = factor * dense[term], 0.0
                    terms[np.uint64(used)], values[np.uint64(used)] = term, value
                    used += value != 0  # a repeat finds its value gone, and is written over
        spans[profile, 1] = used
    return ProfileVectors(spans, terms[:used], values[:used])


@kernel_helper
def _add_up(vectors: Vectors, met: MetItems, profile: int, dense: Floats) -> float:
    """Add one profile's `idf * P` to `dense` (terms,). Returns |P|, or 0 if its parts cancel."""
    square = largest = 0.0
    for at in indices(met.spans, profile):
        factor = met.weights[at] * vectors.scales[met.rows[at]]
        if factor != 0:
            largest = max(largest, abs(met.weights[at]))
            growth = 0.0
            for position in positions(vectors, met.rows[at]):
                term = vectors.terms[position]
                before = dense[term]
                dense[term] = after = before + factor * vectors.idf[term] * vectors.idf[term]
                growth += before + after
            square += factor * growth
    return float(np.sqrt(square)) if square > (CANCELLED * largest) ** 2 else 0.0


@kernel_helper
def scatter(profiles: ProfileVectors, profile: int, dense: Floats, factor: float) -> None:
    """Write one profile's values, times `factor`, into `dense` (terms,). A factor of 0 erases."""
    for position in indices(profiles.spans, profile):
        dense[profiles.terms[position]] = factor * profiles.values[position]

"""A group of profiles in terms, which is how both searches read them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.recommend.search.met import Met, weighted
from palate.recommend.vectors import Floats, Terms, Vectors, positions, spread

LANES = 64  # the profiles in a group: one byte for each fills a cache line


class Queries(NamedTuple):
    """Each profile's terms, once each, with their values in `idf * P / |P|`.

    A profile's are at `positions(spans, profile)`. It has none if its parts cancel.
    """

    spans: NDArray[np.int64]
    terms: Terms
    values: Floats

    @classmethod
    def of(cls, met: Met, vectors: Vectors, dense: Floats) -> Self:
        return cls(*_in_terms(met, vectors, dense))


@kernel
def lay_out(queries: Queries, profile: int, dense: Floats, factor: float) -> None:
    """With a factor of 1, make `dot` give cosines with this profile. With 0, undo that."""
    for position in positions(queries.spans, profile):
        dense[queries.terms[position]] = factor * queries.values[position]


@kernel
def _in_terms(met: Met, vectors: Vectors, dense: Floats) -> tuple[NDArray[np.int64], Terms, Floats]:
    room = 1
    for profile in range(len(met.spans)):
        words = 0
        for row in weighted(met, profile)[0]:
            words += vectors.spans[row, 1] - vectors.spans[row, 0]
        room += min(words, len(dense))
    spans = np.empty((len(met.spans), 2), np.int64)
    terms, values, used = np.empty(room, np.uint32), np.empty(room), 0

    for profile in range(len(met.spans)):
        rows, weights = weighted(met, profile)
        length = spread(vectors, rows, weights, dense)
        factor = 1 / length if length else 0.0
        spans[profile, 0] = used
        for row in rows:
            for position in positions(vectors.spans, row):
                term = vectors.terms[position]
                value, dense[term] = factor * dense[term], 0.0
                terms[np.uint64(used)], values[np.uint64(used)] = term, value
                used += value != 0  # a repeat finds its value gone, and is written over
        spans[profile, 1] = used
    return spans, terms[:used], values[:used]

"""Items' TF-IDF vectors, and the kernels that every exact cosine is made of.

To score rows against a weighted set of met rows, inside a kernel:

    length = spread(vectors, met_rows, weights, dense)   # 0 if the parts cancel
    cosine = dot(vectors, row, dense) / length           # for each row of interest
    clear(vectors, met_rows, dense)

`dense` is `catalog.scratch()`: all zeros, and to be left so. The cosine of two items is the same
with one met row of weight 1. Each call costs one step per word of the rows that it is given.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import kernel

# Weights are 32-bit floats, so parts that cancel leave a rounding error of about this share.
CANCELLED = 1e-6

Floats = NDArray[np.float64]
Terms = NDArray[np.uint32]


class Vectors(NamedTuple):
    """A row's terms are `terms[spans[row, 0]:spans[row, 1]]`, with repeats side by side.

    Each occurrence adds `idf[term] * scales[row]` to the row's vector, which has unit length.
    """

    spans: NDArray[np.int64]
    terms: Terms
    idf: Floats
    scales: Floats


@kernel
def positions(spans: NDArray[np.int64], row: int) -> range:
    """Where a row's terms are. Unsigned, which spares each access a test for a negative index."""
    return range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1]))


@kernel
def spread(vectors: Vectors, rows: Rows, weights: Floats, dense: Floats) -> float:
    """Write `P = sum(weights * F[rows])` into `dense`, as `P * idf` for `dot`. Gives |P|."""
    spans, terms, idf, scales = vectors
    square = largest = 0.0
    for place in range(len(rows)):
        factor = weights[place] * scales[rows[place]]
        if factor != 0:
            largest = max(largest, abs(weights[place]))
            growth = 0.0
            for position in positions(spans, rows[place]):
                term = terms[position]
                before = dense[term]
                dense[term] = after = before + factor * idf[term] * idf[term]
                growth += before + after
            square += factor * growth
    return float(np.sqrt(square)) if square > CANCELLED * largest * CANCELLED * largest else 0.0


@kernel
def dot(vectors: Vectors, row: int, dense: Floats) -> float:
    """The product of a row's unit vector with the `P` that was spread."""
    total = 0.0
    for position in positions(vectors.spans, row):
        total += dense[vectors.terms[position]]
    return float(total * vectors.scales[row])


@kernel
def clear(vectors: Vectors, rows: Rows, dense: Floats) -> None:
    """Undo `spread`."""
    for place in range(len(rows)):
        for position in positions(vectors.spans, rows[place]):
            dense[vectors.terms[position]] = 0.0


@kernel
def rescale(vectors: Vectors, rows: Rows) -> None:
    """Give these rows unit length. A row with no weight at all gets the scale 0."""
    spans, terms, idf, scales = vectors
    for row in rows:
        square, previous, repeats = 0.0, -1, 0
        for position in positions(spans, row):
            term = terms[position]
            repeats = repeats + 1 if term == previous else 0
            square += (2 * repeats + 1) * idf[term] * idf[term]  # odd numbers sum to count squared
            previous = term
        scales[row] = 1 / np.sqrt(square) if square else 0.0

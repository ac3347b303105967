"""Items' TF-IDF vectors, and the kernels that every exact cosine is made of.

To score rows against a weighted set of met rows, inside a kernel:

    length = spread(vectors, met_rows, weights, dense)   # 0 if the parts cancel
    cosine = dot(vectors, row, dense) / length           # for each row of interest
    clear(vectors, met_rows, dense)

`dense` is `catalog.scratch()`: all zeros, and to be left so. The cosine of two items is the same
with one met row of weight 1. Each call costs one step per term of the rows that it is given.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows

ENTRY = np.dtype([("term", "<u4"), ("count", "<f4")])
# Weights are 32-bit floats, so parts that cancel leave a rounding error of about this share.
CANCELLED = 1e-6

Floats = NDArray[np.float64]


class Vectors(NamedTuple):
    """A row's vector has `count * idf[term] * scales[row]` for each entry in its span."""

    spans: NDArray[np.int64]
    entries: NDArray[np.void]
    idf: Floats
    scales: Floats


@kernel
def spread(vectors: Vectors, rows: Rows, weights: Floats, dense: Floats) -> float:
    """Write `P = sum(weights * F[rows])` into `dense`, in the form that `dot` reads. Gives |P|."""
    spans, entries, idf, scales = vectors
    square = largest = 0.0
    for position in range(len(rows)):
        row = rows[position]
        factor = weights[position] * scales[row]
        if factor == 0:
            continue
        largest = max(largest, abs(weights[position]))
        overlap = 0.0
        for entry in entries[spans[row, 0] : spans[row, 1]]:
            term = entry["term"]
            overlap += dense[term] * entry["count"]
            dense[term] += factor * entry["count"] * idf[term] * idf[term]
        square += 2 * factor * overlap + weights[position] ** 2
    return square**0.5 if square > (CANCELLED * largest) ** 2 else 0.0


@kernel
def dot(vectors: Vectors, row: int, dense: Floats) -> float:
    """The product of a row's unit vector with the `P` that was spread."""
    total = 0.0
    for position in range(vectors.spans[row, 0], vectors.spans[row, 1]):
        entry = vectors.entries[np.uint64(position)]
        total += dense[entry["term"]] * entry["count"]
    return total * vectors.scales[row]  # type: ignore[no-any-return]


@kernel
def clear(vectors: Vectors, rows: Rows, dense: Floats) -> None:
    """Undo `spread`."""
    for row in rows:
        for position in range(vectors.spans[row, 0], vectors.spans[row, 1]):
            dense[vectors.entries[np.uint64(position)]["term"]] = 0.0


@kernel
def rescale(vectors: Vectors, rows: Rows) -> None:
    """Give these rows unit length. A row with no weight at all gets the scale 0."""
    for row in rows:
        square = 0.0
        for entry in vectors.entries[vectors.spans[row, 0] : vectors.spans[row, 1]]:
            square += (entry["count"] * vectors.idf[entry["term"]]) ** 2
        vectors.scales[row] = square**-0.5 if square else 0.0

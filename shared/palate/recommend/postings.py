"""The rows that hold each term: the catalog's texts, turned on their side."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.recommend.vectors import Vectors, positions


class Postings(NamedTuple):
    """A term's postings are `starts[term]:starts[term + 1]`. They do not depend on the IDF."""

    starts: NDArray[np.int64]
    rows: NDArray[np.uint32]
    counts: NDArray[np.float32]

    @classmethod
    def empty(cls, frequencies: NDArray[np.int64]) -> Self:
        starts = np.append(0, frequencies.cumsum())
        return cls(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32))

    @classmethod
    def of(cls, vectors: Vectors, frequencies: NDArray[np.int64]) -> Self:
        postings = cls.empty(frequencies)
        _fill(vectors, postings.starts.copy(), postings.rows, postings.counts)
        return postings


@kernel
def _fill(
    vectors: Vectors, ends: NDArray[np.int64], rows: NDArray[np.uint32], counts: NDArray[np.float32]
) -> None:
    for row in range(len(vectors.spans)):
        previous, count = -1, 0
        for position in positions(vectors.spans, row):
            term = vectors.terms[position]
            count = count + 1 if term == previous else 1
            ends[term] += count == 1
            rows[ends[term] - 1], counts[ends[term] - 1] = row, count
            previous = term

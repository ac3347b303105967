"""Items' TF-IDF vectors, and the kernels that compare one item with another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Floats, Rows, Spans
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import LINE, prefetch

Terms = NDArray[np.uint32]


class Vectors(NamedTuple):
    """A row's terms are `terms[positions(vectors, row)]`, with repeats side by side.

    Each occurrence adds `idf[term] * scales[row]` to the row's vector, which has unit length.
    """

    spans: Spans
    terms: Terms
    idf: Floats
    scales: Floats
    idf_sums: Float32s  # by row, over its occurrences
    max_terms: int  # a longer row is truncated to this many


@kernel_helper
def term_count(vectors: Vectors, row: int) -> int:
    """How many terms a row has, with repeats."""
    return min(int(vectors.spans[row, 1] - vectors.spans[row, 0]), vectors.max_terms)


@kernel_helper
def positions(vectors: Vectors, row: int) -> range:
    """Where a row's terms are. Unsigned, which spares each access a test for a negative index."""
    start = vectors.spans[row, 0]
    return range(np.uint64(start), np.uint64(start + term_count(vectors, row)))


@kernel_helper
def prefetch_row(vectors: Vectors, row: int) -> None:
    """Start to fetch a row's first terms, so that several rows' cache misses overlap."""
    start, end = vectors.spans[row, 0], vectors.spans[row, 1]
    prefetch(vectors.scales, (row,))
    prefetch(vectors.idf_sums, (row,))
    for line in range(4):
        prefetch(vectors.terms, (min(start + line * LINE, end),))


@kernel_helper
def dot(vectors: Vectors, row: int, dense: Floats) -> float:
    """The dot product of a row's unit vector with P, where `dense` is `idf * P` by term."""
    total = 0.0
    for position in positions(vectors, row):
        total += dense[vectors.terms[position]]
    return float(total * vectors.scales[row])


@kernel
def rescale(vectors: Vectors, rows: Rows) -> None:
    """Set these rows' IDF sums, and the scales that give them unit length, or 0 if none does."""
    for row in rows:
        square, total, previous, repeats = 0.0, 0.0, -1, 0
        for position in positions(vectors, row):
            term = vectors.terms[position]
            repeats = repeats + 1 if term == previous else 0
            square += (2 * repeats + 1) * vectors.idf[term] ** 2  # odd numbers sum to count squared
            previous, total = term, total + vectors.idf[term]
        vectors.scales[row], vectors.idf_sums[row] = 1 / np.sqrt(square) if square else 0.0, total


# One term of one indexed item. `next` links the postings of a term, and 0 ends the chain.
POSTING = np.dtype([("term", "u4"), ("item", "u4"), ("next", "u4"), ("value", "f8")], align=True)


class ListIndex(NamedTuple):
    """An inverted index of the few items of one list, to compare any row with them all at once."""

    heads: NDArray[np.uint32]  # (terms,): each term's first posting
    postings: NDArray[np.void]
    sizes: NDArray[np.int64]  # the number of items, and of postings


@kernel
def new_index(vectors: Vectors, capacity: int) -> ListIndex:
    """An empty index for items that have `capacity` terms in all."""
    heads, postings = np.zeros(len(vectors.idf), np.uint32), np.empty(1 + capacity, POSTING)
    return ListIndex(heads, postings, np.zeros(2, np.int64))


@kernel_helper
def add_to_index(index: ListIndex, vectors: Vectors, row: int) -> None:
    """Make this row the index's next item."""
    item, last, previous, scale = index.sizes[0], index.sizes[1], -1, vectors.scales[row]
    for position in positions(vectors, row):
        term = vectors.terms[position]
        if term != previous:
            previous, last = term, last + 1
            posting = index.postings[np.uint64(last)]
            posting["term"], posting["item"], posting["value"] = term, item, 0
            posting["next"], index.heads[term] = index.heads[term], last
        index.postings[np.uint64(last)]["value"] += scale * vectors.idf[term] ** 2
    index.sizes[0], index.sizes[1] = item + 1, last


@kernel_helper
def cosines_with_index(index: ListIndex, vectors: Vectors, row: int, cosines: Floats) -> float:
    """Write the row's cosine with each indexed item into `cosines`, and return the highest."""
    for item in range(index.sizes[0]):
        cosines[item] = 0
    for position in positions(vectors, row):
        at = index.heads[vectors.terms[position]]
        while at:
            posting = index.postings[at]
            cosines[posting["item"]] += posting["value"]
            at = posting["next"]
    highest = 0.0
    for item in range(index.sizes[0]):
        cosines[item] *= vectors.scales[row]
        highest = max(highest, cosines[item])
    return highest


@kernel_helper
def clear_index(index: ListIndex) -> None:
    """Remove every item."""
    for at in range(1, 1 + index.sizes[1]):
        index.heads[index.postings[at]["term"]] = 0
    index.sizes[0] = index.sizes[1] = 0

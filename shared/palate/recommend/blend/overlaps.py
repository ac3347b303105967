"""The cosines of any row with all the items of a list, from a small index of the list's terms."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import step
from palate.kernels.simd import Singles
from palate.recommend.openings import OPENING_WORDS
from palate.recommend.vectors import Vectors, positions

# A term of a listed item, chained to the entry of the item before it that has the term.
ENTRY = np.dtype([("term", "u4"), ("place", "u4"), ("value", "f4"), ("earlier", "u4")], align=True)


class Index(NamedTuple):
    """Entry 0 ends every chain, so an empty index has the `end` 1."""

    latest: NDArray[np.uint32]  # each term's last entry
    entries: NDArray[np.void]
    cursors: NDArray[np.uint32]  # one for each word of a row
    cosines: Singles  # by place in the list

    @classmethod
    def empty(cls, terms: int, words: int, k: int) -> Self:
        return cls(
            np.zeros(terms, np.uint32),
            np.zeros(1 + words, ENTRY),
            np.zeros(OPENING_WORDS, np.uint32),
            np.zeros(k, np.float32),
        )


@step
def enter(index: Index, end: int, vectors: Vectors, row: int, place: int) -> int:
    """Add the row that has this place in the list. Gives the new end."""
    previous, scale = -1, vectors.scales[row]
    for position in positions(vectors.spans, row):
        term = vectors.terms[position]
        if term != previous:
            entry = index.entries[np.uint64(end)]
            entry["term"], entry["place"], entry["value"] = term, place, 0
            entry["earlier"], index.latest[term] = index.latest[term], end
            previous, end = term, end + 1
        index.entries[np.uint64(end - 1)]["value"] += scale * vectors.idf[term] ** 2
    return end


@step
def compare(index: Index, length: int, vectors: Vectors, row: int) -> float:
    """Fill in the row's cosines with a list of this length, and give the highest."""
    cosines, cursors, chains = index.cosines, index.cursors, 0
    for place in range(length):
        cosines[place] = 0
    for position in positions(vectors.spans, row):
        cursors[np.uint64(chains)] = at = index.latest[vectors.terms[position]]
        chains += at != 0
    while chains:  # One link of every chain in turn, since the links of one wait for each other.
        unfinished = 0
        for chain in range(chains):
            entry = index.entries[cursors[chain]]
            cosines[entry["place"]] += entry["value"]
            cursors[np.uint64(unfinished)] = at = entry["earlier"]
            unfinished += at != 0
        chains = unfinished
    scale, highest = np.float32(vectors.scales[row]), np.float32(0)
    for place in range(length):
        cosines[place] *= scale
        highest = max(highest, cosines[place])
    return float(highest)


@step
def clear(index: Index, end: int) -> None:
    for at in range(1, end):
        index.latest[index.entries[at]["term"]] = 0

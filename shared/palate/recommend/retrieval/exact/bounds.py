"""Upper bounds on every item's cosine, for 64 profiles in one pass over the catalog.

Each profile has a SIMD lane. Its weights are rounded up to one byte each, so that a term's weights
in all the profiles fill one cache line, and an item costs one vector addition per word.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Floats, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import aligned, convert, load, maximum, minimum, prefetch, store, zeros
from palate.recommend.items.vectors import Terms, Vectors
from palate.recommend.retrieval.exact.profile_vectors import LANES, ProfileVectors

MAX_WEIGHT = 127
MAX_BOUND = 255  # a bound is one byte, in units that each profile chooses
SUMMED_AT_ONCE = 256  # a sum of this many bytes cannot overflow 16 bits
UNROLLED = 8  # words per pass of the inner loop
ROWS_AHEAD, WORDS_AHEAD, WORDS_PER_LINE = 32, 512, 16  # how far ahead to prefetch
NEARLY_ONE = 1 - 2**-16  # adding it before truncating rounds up
MARGIN = 2**-8  # of a unit, for the errors of 32-bit floats


class QuantisedProfiles(NamedTuple):
    """The profiles' weights as bytes. Only terms in use get a cache line, so that all stay cached.

    Line 0 is all zeros, and stands for every other term.
    """

    lines: NDArray[np.uint32]  # by term
    terms: Terms  # by line
    weights: NDArray[np.int8]  # by line and lane
    gains: NDArray[np.float32]  # by lane: the units of bound that a weight of 1 is worth
    units: Floats  # by lane: the cosine that a unit of bound is worth

    @classmethod
    def empty(cls, terms: int) -> Self:
        lines, by_line = np.zeros(terms, np.uint32), np.zeros(terms + 2, np.uint32)
        weights = aligned(terms + 1, LANES, np.int8)
        return cls(lines, by_line, weights, np.zeros(LANES, np.float32), np.zeros(LANES))

    def clear(self, used: int) -> None:
        self.lines[self.terms[1:used]] = 0
        self.weights[:used] = self.gains[:] = 0


@kernel
def quantise(quantised: QuantisedProfiles, profiles: ProfileVectors, idf: Floats) -> int:
    """Write each profile into its lane of an empty `quantised`. Returns the lines in use."""
    lines, line_terms, weights, gains, units = quantised
    spans, terms, values = profiles
    used = 1
    for lane in range(len(spans)):
        peak = square = 0.0
        for position in indices(spans, lane):
            square += (max(values[position], 0.0) / idf[terms[position]]) ** 2
            peak = max(peak, values[position])
        if square == 0:
            continue
        # No cosine exceeds the length of the profile's positive part, so the bounds span that.
        steps, units[lane] = MAX_WEIGHT / peak, np.sqrt(square) / MAX_BOUND
        gains[lane] = 1 / (steps * units[lane])
        for position in indices(spans, lane):
            term = terms[position]
            is_new = lines[term] == 0
            line = lines[term] = lines[term] + is_new * used
            line_terms[np.uint64(used)] = term
            used += is_new
            weight = int(np.ceil(max(values[position], -peak) * steps))
            weights[np.uint64(line), lane] = min(weight, MAX_WEIGHT)
    return used


@kernel
def bound_rows(
    quantised: QuantisedProfiles, vectors: Vectors, allowed: Flags, bounds: NDArray[np.uint8]
) -> None:
    """Fill `bounds` (rows, LANES) with values that no cosine exceeds. 0 rules a row out."""
    lines, weights = quantised.lines, quantised.weights.ravel()
    gains = load(quantised.gains, (0,), LANES)
    spans, terms, scales = vectors.spans, vectors.terms, vectors.scales
    for row in range(len(allowed)):
        total, start, end = zeros(LANES), spans[row, 0], spans[row, 1]
        prefetch(bounds, (row + ROWS_AHEAD, 0))
        for line in range(3):
            prefetch(terms, (start + WORDS_AHEAD + line * WORDS_PER_LINE,))
        while allowed[row] and start < end:
            part, stop = convert(zeros(LANES), np.int16), min(start + SUMMED_AT_ONCE, end)
            while start + UNROLLED < stop:
                for offset in range(UNROLLED):
                    part += _weights_of(weights, lines[terms[np.uint64(start + offset)]])
                start += UNROLLED
            for offset in range(UNROLLED):  # padded with line 0: an uneven loop would mispredict
                line = lines[terms[np.uint64(min(start + offset, stop - 1))]]
                part += _weights_of(weights, line & (start + offset - stop >> 63))
            total, start = total + convert(part, np.float32), stop
        bound = minimum(maximum(total * gains * scales[row] + NEARLY_ONE, 0), MAX_BOUND)
        store(bounds, (row, 0), convert(bound, np.uint8))


@kernel_helper
def _weights_of(weights: NDArray[np.int8], line: int) -> Any:
    """One term's weight in every lane, as a vector of int16."""
    return convert(load(weights, (line * LANES,), LANES), np.int16)

"""Upper bounds on every item's cosine, for 64 profiles in one pass over the catalog.

Each profile has a lane. Its weights are rounded up to one byte each, so that a term's weights in
all the profiles fill one cache line, and an item costs one vector addition per word.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel, step
from palate.kernels.simd import (
    LINE,
    aligned,
    convert,
    larger,
    load,
    prefetch,
    smaller,
    store,
    zeros,
)
from palate.recommend.search.queries import LANES, Queries
from palate.recommend.vectors import Floats, Terms, Vectors, positions

TOP_WEIGHT = 127
TOP_LEVEL = 255
SUMMED_AT_ONCE = 256  # so many bytes cannot overflow 16 bits
STRIDE = 8
ROWS_AHEAD, WORDS_AHEAD = 32, 512  # how early memory is asked for
NEARLY_ONE = 1 - 2**-16  # adding it before truncating rounds up
MARGIN = 2**-8  # of a level, for the errors of 32-bit floats


class Board(NamedTuple):
    """The lanes' weights. Only terms in use get a line, which keeps them in the processor's cache.

    Line 0 is all zeros, and stands for every other term.
    """

    lines: NDArray[np.uint32]  # by term
    terms: Terms  # by line
    weights: NDArray[np.int8]  # by line and lane
    gains: NDArray[np.float32]  # by lane: the levels that a rounded weight of 1 is worth
    units: Floats  # by lane: the cosine that a level is worth

    @classmethod
    def blank(cls, terms: int) -> Self:
        lines, by_line = np.zeros(terms, np.uint32), np.zeros(terms + 2, np.uint32)
        weights = aligned(terms + 1, LANES, np.int8)
        return cls(lines, by_line, weights, np.zeros(LANES, np.float32), np.zeros(LANES))

    def wipe(self, used: int) -> None:
        self.lines[self.terms[1:used]] = 0
        self.weights[:used] = self.gains[:] = 0


@kernel
def fill_lanes(board: Board, queries: Queries, idf: Floats) -> int:
    """Write each profile in its lane of a blank board. Gives the number of lines in use."""
    lines, line_terms, weights, gains, units = board
    spans, terms, values = queries
    used = 1
    for lane in range(len(spans)):
        peak = square = 0.0
        for position in positions(spans, lane):
            square += (max(values[position], 0.0) / idf[terms[position]]) ** 2
            peak = max(peak, values[position])
        if square == 0:
            continue
        # No cosine exceeds the length of the profile's positive part, so the levels span that.
        steps, units[lane] = TOP_WEIGHT / peak, np.sqrt(square) / TOP_LEVEL
        gains[lane] = 1 / (steps * units[lane])
        for position in positions(spans, lane):
            term = terms[position]
            is_new = lines[term] == 0
            line = lines[term] = lines[term] + is_new * used
            line_terms[np.uint64(used)] = term
            used += is_new
            weight = int(np.ceil(max(values[position], -peak) * steps))
            weights[np.uint64(line), lane] = min(weight, TOP_WEIGHT)
    return used


@kernel
def bound_rows(
    board: Board, vectors: Vectors, allowed: NDArray[np.bool_], levels: NDArray[np.uint8]
) -> None:
    """Give each row, in each lane, a level that its cosine does not exceed. 0 rules it out."""
    lines, weights, gains = board.lines, board.weights.ravel(), load(board.gains, (0,), LANES)
    spans, terms, _, scales = vectors
    for row in range(len(allowed)):
        total, start, end = zeros(LANES), spans[row, 0], spans[row, 1]
        prefetch(levels, (row + ROWS_AHEAD, 0))
        for line in range(3):
            prefetch(terms, (start + WORDS_AHEAD + line * LINE,))
        while allowed[row] and start < end:
            part, stop = convert(zeros(LANES), np.int16), min(start + SUMMED_AT_ONCE, end)
            while start + STRIDE < stop:
                for offset in range(STRIDE):
                    part += _weights(weights, lines[terms[np.uint64(start + offset)]])
                start += STRIDE
            for offset in range(STRIDE):  # padded with line 0: an uneven loop would mispredict
                line = lines[terms[np.uint64(min(start + offset, stop - 1))]]
                part += _weights(weights, line & (start + offset - stop >> 63))
            total, start = total + convert(part, np.float32), stop
        level = smaller(larger(total * gains * scales[row] + NEARLY_ONE, 0), TOP_LEVEL)
        store(levels, (row, 0), convert(level, np.uint8))


@step
def _weights(weights: NDArray[np.int8], line: int) -> Any:
    return convert(load(weights, (line * LANES,), LANES), np.int16)

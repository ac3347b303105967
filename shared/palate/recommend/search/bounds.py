"""Upper bounds on every item's cosine, for 64 profiles in one pass over the catalog.

Each profile has a lane. Its terms are rounded up to one byte each, so that a term's weights in
all the profiles fill one cache line, and an item costs one vector addition per word.
"""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.search.lanes import add, convert, full, larger, load, multiply, smaller, store
from palate.recommend.vectors import Floats, Vectors, positions, spread

TOP_WEIGHT = 127
TOP_LEVEL = 255
SUMMED_AT_ONCE = 256  # bytes that cannot overflow 16 bits
# Adding this before truncating rounds up, and the margin makes up for 32-bit arithmetic.
NEARLY_ONE, MARGIN = 1 - 2**-16, 2**-8


@kernel
def fill_lane(
    vectors: Vectors, rows: Rows, weights: Floats, dense: Floats, lane: NDArray[np.int8]
) -> tuple[float, float]:
    """Write a profile's rounded weights by term. Gives its gain, and the cosine of one level.

    No item can score more than the length of the profile's positive part, so levels span that.
    """
    spans, terms, _, scales = vectors
    length = spread(vectors, rows, weights, dense)
    peak = square = 0.0
    for place in range(len(rows)):
        total = 0.0
        for position in positions(spans, rows[place]):
            positive = max(dense[terms[position]], 0.0)
            peak = max(peak, positive)
            total += positive
        square += total * weights[place] * scales[rows[place]]
    if length == 0 or square <= 0:
        return 0.0, 0.0

    steps = TOP_WEIGHT / peak
    for place in range(len(rows)):
        for position in positions(spans, rows[place]):
            weight = np.ceil(dense[terms[position]] * steps)
            lane[terms[position]] = min(max(weight, -TOP_WEIGHT), TOP_WEIGHT)
    level = np.sqrt(square) / TOP_LEVEL
    return 1 / (steps * level), level / length


@kernel
def clear_lane(vectors: Vectors, rows: Rows, lane: NDArray[np.int8]) -> None:
    for place in range(len(rows)):
        for position in positions(vectors.spans, rows[place]):
            lane[vectors.terms[position]] = 0


@kernel
def bound_rows(
    vectors: Vectors,
    allowed: NDArray[np.bool_],
    weights: NDArray[np.int8],
    gains: NDArray[np.float32],
    levels: NDArray[np.uint8],
) -> None:
    """Give each row, in each lane, a level that its cosine does not exceed. 0 rules it out."""
    spans, terms, _, scales = vectors
    zero, top, gain = full(np.float32(0)), full(np.float32(TOP_LEVEL)), load(gains, 0)
    for row in range(len(allowed)):
        total = zero
        start, end = spans[row, 0], spans[row, 1]
        while allowed[row] and start < end:
            part, stop = full(np.int16(0)), min(start + SUMMED_AT_ONCE, end)
            for position in range(np.uint64(start), np.uint64(stop)):
                part = add(part, convert(load(weights, terms[position]), np.int16))
            total, start = add(total, convert(part, np.float32)), stop
        bound = multiply(multiply(total, gain), full(np.float32(scales[row])))
        level = smaller(larger(add(bound, full(np.float32(NEARLY_ONE))), zero), top)
        store(levels, row, convert(level, np.uint8))

"""For each listed row, the met item that adds most to its score. The latest wins a tie."""

import numpy as np

from palate.kernels.arrays import Rows
from palate.kernels.compiling import kernel
from palate.kernels.simd import load, store, zeros
from palate.recommend.ranking import NO_ROW
from palate.recommend.search.met import Met, weighted
from palate.recommend.search.queries import LANES
from palate.recommend.vectors import Floats, Vectors, clear, dot, positions, spread

# Few items have weight unless alpha is near 1, and most of those are too light to be read at all.
FEW_WEIGHTED = 128


@kernel
def find_causes(vectors: Vectors, met: Met, dense: Floats, rows: Rows, causes: Rows) -> None:
    for profile in range(len(rows)):
        met_rows, weights = weighted(met, profile)
        listed, found = rows[profile], causes[profile]
        length = 0
        while length < len(listed) and listed[length] != NO_ROW:
            length += 1
        if len(met_rows) <= FEW_WEIGHTED:
            for place in range(length):
                found[place] = _cause(vectors, met_rows, weights, dense, listed[place : place + 1])
        else:
            for first in range(0, length, LANES):
                some = listed[first : min(length, first + LANES)]
                _side_by_side(vectors, met_rows, weights, dense, some, found[first:])


@kernel
def _cause(vectors: Vectors, met_rows: Rows, weights: Floats, dense: Floats, listed: Rows) -> int:
    spread(vectors, listed, np.ones(1), dense)
    most, cause = 0.0, NO_ROW
    for position in range(len(met_rows) - 1, -1, -1):
        if weights[position] > most:  # or else not even a cosine of 1 would do
            share = weights[position] * dot(vectors, met_rows[position], dense)
            if share > most:
                most, cause = share, met_rows[position]
    clear(vectors, listed, dense)
    return cause


@kernel
def _side_by_side(
    vectors: Vectors, met_rows: Rows, weights: Floats, dense: Floats, listed: Rows, causes: Rows
) -> None:
    """Give each listed row a lane, so that one pass over the met items serves them all."""
    spans, terms, idf, scales = vectors
    lines = 1  # `dense` holds each term's line. Line 0 stays blank.
    for row in listed:
        for position in positions(spans, row):
            if dense[terms[position]] == 0:
                dense[terms[position]] = lines
                lines += 1
    values = np.zeros((lines, LANES), np.float32)
    for lane in range(len(listed)):
        for position in positions(spans, listed[lane]):
            term = terms[position]
            values[int(dense[term]), lane] += scales[listed[lane]] * idf[term] * idf[term]

    products, most = np.empty(LANES, np.float32), np.zeros(LANES)
    for place in range(len(met_rows) - 1, -1, -1):
        row, total = met_rows[place], zeros(LANES)
        for position in positions(spans, row):
            total += load(values, (int(dense[terms[position]]), 0), LANES)
        store(products, (0,), total)
        for lane in range(len(listed)):
            share = weights[place] * scales[row] * products[lane]
            if share > most[lane]:
                most[lane], causes[lane] = share, row
    clear(vectors, listed, dense)

"""The best k rows so far. Scores are compared as published, and equal ones order by id."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Floats, Rows
from palate.kernels.compiling import kernel

MILLIONTHS = 1e6
LOWEST_SCORE = 2 / MILLIONTHS  # the first above 1e-6

Ids = tuple[NDArray[np.int64], NDArray[np.uint8]]  # spans by row, and UTF-8


@kernel
def cosine_needed(scores: Floats) -> float:
    """A cosine below this cannot win a place, however it rounds."""
    return float(max(scores[-1], LOWEST_SCORE) - 0.51 / MILLIONTHS)


@kernel
def insert(rows: Rows, scores: Floats, ids: Ids, row: int, cosine: float) -> None:
    """Insert a row into the sorted list `rows` (k,), if it makes it. Empty places score 0."""
    score = np.rint(cosine * MILLIONTHS) / MILLIONTHS
    place = len(rows) - 1 if score >= LOWEST_SCORE else -1
    while place >= 0 and score >= scores[place]:
        if score == scores[place] and _precedes(ids, rows[place], row):
            break
        if place + 1 < len(rows):
            rows[place + 1], scores[place + 1] = rows[place], scores[place]
        rows[place], scores[place] = row, score
        place -= 1


@kernel
def _precedes(ids: Ids, row: int, other: int) -> bool:
    """Whether the row's id sorts before the other's."""
    spans, text = ids
    length, other_length = spans[row, 1] - spans[row, 0], spans[other, 1] - spans[other, 0]
    for offset in range(min(length, other_length)):
        byte, other_byte = text[spans[row, 0] + offset], text[spans[other, 0] + offset]
        if byte != other_byte:
            return bool(byte < other_byte)
    return bool(length < other_length)

"""The best k rows so far. Scores are compared as published, and equal ones order by id."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Floats, Rows, Spans
from palate.kernels.compiling import kernel_helper

MILLIONTHS = 1e6
LOWEST_SCORE = 2 / MILLIONTHS  # the lowest rounded score above 1e-6

Ids = tuple[Spans, NDArray[np.uint8]]  # each row's id in UTF-8


class Top(NamedTuple):
    """The lists that a search fills. Empty places have the score 0."""

    rows: Rows  # (profiles, k)
    scores: Floats
    ids: Ids


@kernel_helper
def cosine_needed(top: Top, profile: int) -> float:
    """A cosine below this cannot win a place, however it rounds."""
    return float(max(top.scores[profile, -1], LOWEST_SCORE) - 0.51 / MILLIONTHS)


@kernel_helper
def insert(top: Top, profile: int, row: int, cosine: float) -> None:
    """Insert a row into one profile's sorted list, if it is good enough."""
    rows, scores = top.rows[profile], top.scores[profile]
    score = np.rint(cosine * MILLIONTHS) / MILLIONTHS
    place = len(rows) - 1 if score >= LOWEST_SCORE else -1
    while place >= 0 and score >= scores[place]:
        if score == scores[place] and _precedes(top.ids, rows[place], row):
            break
        if place + 1 < len(rows):
            rows[place + 1], scores[place + 1] = rows[place], scores[place]
        rows[place], scores[place] = row, score
        place -= 1


@kernel_helper
def _precedes(ids: Ids, row: int, other: int) -> bool:
    """Whether the row's id sorts before the other's."""
    spans, text = ids
    length, other_length = spans[row, 1] - spans[row, 0], spans[other, 1] - spans[other, 0]
    for offset in range(min(length, other_length)):
        byte, other_byte = text[spans[row, 0] + offset], text[spans[other, 0] + offset]
        if byte != other_byte:
            return bool(byte < other_byte)
    return bool(length < other_length)

"""The terms that did most to put a message's label ahead of the runner-up."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.scheme import MAX_EVIDENCE, MAX_PHRASE
from palate.classify.scoring import Scores
from palate.classify.terms import Terms
from palate.classify.tokens import NAME, RANGE, SPACE, sorts
from palate.kernels.compiling import kernel

TAB, NEWLINE, BLANK, COLON = b"\t\n :"


def evidence(terms: Terms, scores: Scores, ranked: NDArray[np.int64]) -> list[list[str]]:
    codes, _, spans, bounds = terms
    leads, chosen = np.empty(len(spans), np.float32), np.full((len(ranked), MAX_EVIDENCE), -1)
    _choose(
        spans,
        bounds,
        scores.logs,
        scores.rows,
        scores.scales,
        ranked,
        leads,
        leads.view(np.int32),
        chosen,
    )
    # One string to split is several times cheaper than a slice for each term.
    lines = np.empty(chosen.size * (2 * MAX_PHRASE + 4), np.uint32)
    length = _write(codes, sorts(), spans, chosen, lines)
    text = str(lines[: length - 1].data, "utf-32-le")
    return [line.split("\t") if line else [] for line in text.split("\n")]


@kernel
def _choose(
    spans: NDArray[np.void],
    bounds: NDArray[np.uint64],
    logs: NDArray[np.float32],
    rows: NDArray[np.uint32],
    scales: NDArray[np.float64],
    ranked: NDArray[np.int64],
    leads: NDArray[np.float32],
    bits: NDArray[np.int32],
    chosen: NDArray[np.int64],
) -> None:
    """Each message's strongest terms that share no word or field.

    `bits` is a view of `leads`. With an index below them, one `max` finds the strongest term.
    """
    for message in range(len(ranked)):
        first, stop = bounds[message, 0], bounds[message, 2]
        best, second = np.uint64(ranked[message, 0]), np.uint64(ranked[message, 1])
        for side in range(2):
            scale = np.float32(scales[message, side])
            for index in range(bounds[message, side], bounds[message, side + 1]):
                leads[index] = scale * (logs[rows[index], best] - logs[rows[index], second])
        start = end = field = np.uint32(0)  # of the term last taken
        for taken in range(MAX_EVIDENCE):
            most = np.int64(0)
            for index in range(first, stop):
                other = spans[index]
                is_hidden = other["start"] >= other["end"]
                overlaps = (other["start"] < end) & (start < other["end"])
                same_field = (field > 0) & (other["field"] == field)
                bits[index] *= not (is_hidden | overlaps | same_field)
                most = np.maximum(most, (np.int64(bits[index]) << 32) - np.int64(index))
            if not most:
                break
            chosen[message, taken] = strongest = -most & 0xFFFFFFFF
            span = spans[strongest]
            start, end, field = span["start"], span["end"], span["field"]


@kernel
def _write(
    codes: NDArray[np.uint32],
    sorts: NDArray[np.uint8],
    spans: NDArray[np.void],
    chosen: NDArray[np.int64],
    lines: NDArray[np.uint32],
) -> int:
    """A line for each message, with tabs between its terms. Returns their length."""
    length = 0

    def put(code: int, is_wanted: bool) -> None:
        nonlocal length
        lines[np.uint64(length)] = code
        length += is_wanted

    def copy(start: int, stop: int) -> None:
        """Up to a field's next marker, with each run of white space as one blank."""
        limit, was_space = length + MAX_PHRASE, True
        for at in range(start, stop):
            code = codes[np.uint64(at)]
            if length == limit or NAME <= code <= RANGE:
                break
            is_space = sorts[code] == SPACE
            put(BLANK if is_space else code, not (is_space & was_space))
            was_space = is_space

    for message in range(len(chosen)):
        for place in range(MAX_EVIDENCE):
            if chosen[message, place] < 0:
                break
            span = spans[chosen[message, place]]
            put(TAB, place > 0)
            if span["field"]:
                copy(span["field"], span["start"])
                put(COLON, True)
                put(BLANK, True)
            copy(span["start"], span["end"])
        put(NEWLINE, True)
    return length

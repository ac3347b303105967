"""The terms that did most to put a message's label ahead of the runner-up."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.features import Terms
from palate.classify.scheme import MAX_EVIDENCE, MAX_PHRASE
from palate.classify.scoring import Scores
from palate.classify.tokens import NAME, RANGE, SPACE, sorts
from palate.compiled import kernel

TAB, NEWLINE, BLANK, COLON = b"\t\n :"


def evidence(batch: Terms, scores: Scores, ranked: NDArray[np.int64]) -> list[list[str]]:
    codes, terms, starts = batch
    leads, chosen = np.empty(len(terms)), np.empty((len(ranked), MAX_EVIDENCE), np.int64)
    _choose(terms, starts, scores.logs, scores.rows, scores.scales, ranked, leads, chosen)
    # One string to split is several times cheaper than a slice for each term.
    lines = np.empty(chosen.size * (2 * MAX_PHRASE + 4), np.uint32)
    length = _write(codes, sorts(), terms, chosen, lines)
    text = str(lines[: length - 1].data, "utf-32-le")
    return [line.split("\t") if line else [] for line in text.split("\n")]


@kernel
def _choose(
    terms: NDArray[np.void],
    starts: NDArray[np.int64],
    logs: NDArray[np.float32],
    rows: NDArray[np.uint32],
    scales: NDArray[np.float64],
    ranked: NDArray[np.int64],
    leads: NDArray[np.float64],
    chosen: NDArray[np.int64],
) -> None:
    """Each message's strongest terms that share no word or field, then -1."""
    for message in range(len(ranked)):
        first, stop = np.uint64(starts[message]), np.uint64(starts[message + 1])
        best, second = np.uint64(ranked[message, 0]), np.uint64(ranked[message, 1])
        for index in range(first, stop):
            term, row = terms[index], rows[index]
            scale = scales[message, np.uint64(term["field"] > 0)] * (term["start"] < term["end"])
            leads[index] = scale * (logs[row, best] - logs[row, second])
        for taken in range(MAX_EVIDENCE):
            strongest, most = np.int64(-1), 0.0
            for index in range(first, stop):
                strongest = np.int64(index) if leads[index] > most else strongest
                most = max(most, leads[index])
            chosen[message, taken] = strongest
            if strongest < 0:
                break
            start, end, field = (
                terms[strongest]["start"],
                terms[strongest]["end"],
                terms[strongest]["field"],
            )
            for index in range(first, stop):
                other = terms[index]
                overlaps = (other["start"] < end) & (start < other["end"])
                leads[index] *= not (overlaps | ((field > 0) & (other["field"] == field)))


@kernel
def _write(
    codes: NDArray[np.uint32],
    sorts: NDArray[np.uint8],
    terms: NDArray[np.void],
    chosen: NDArray[np.int64],
    lines: NDArray[np.uint32],
) -> int:
    """A line for each message, with tabs between its terms. Returns their length."""
    length = 0
    for message in range(len(chosen)):
        for place in range(MAX_EVIDENCE):
            if chosen[message, place] < 0:
                break
            term = terms[chosen[message, place]]
            if place:
                lines[length] = TAB
                length += 1
            if term["field"]:
                length = _copy(codes, sorts, term["field"], term["start"], lines, length)
                lines[length], lines[length + 1] = COLON, BLANK
                length += 2
            length = _copy(codes, sorts, term["start"], term["end"], lines, length)
        lines[length] = NEWLINE
        length += 1
    return length


@kernel
def _copy(
    codes: NDArray[np.uint32],
    sorts: NDArray[np.uint8],
    start: int,
    stop: int,
    lines: NDArray[np.uint32],
    length: int,
) -> int:
    """Copy up to a field's next marker, with each run of white space as one blank."""
    limit = length + MAX_PHRASE
    for at in range(start, stop):
        if length == limit or NAME <= codes[at] <= RANGE:
            break
        if sorts[codes[at]] != SPACE:
            lines[length] = codes[at]
            length += 1
        elif at > start and lines[length - 1] != BLANK:
            lines[length] = BLANK
            length += 1
    return length

"""The phrases that did most to put a message's label ahead of the runner-up."""

import numpy as np
from numpy.typing import NDArray

from palate.classify.counts import Counts
from palate.classify.features import KIND_BITS, UNSHOWN, Features
from palate.classify.likelihood import Floors, Likelihoods
from palate.classify.scheme import MAX_EVIDENCE, MAX_PHRASE
from palate.classify.tokens import NAME, RANGE, SPACE, sorts
from palate.compiled import kernel

TAB, NEWLINE, BLANK, COLON = b"\t\n :"


def evidence(
    features: Features,
    found: Likelihoods,
    counts: Counts,
    floors: Floors,
    weights: NDArray[np.float64],
    ranked: NDArray[np.int64],
) -> list[list[str]]:
    keys, starts, owners, phrases, codes = features
    credits, ends = np.zeros(len(phrases)), np.empty(len(ranked), np.int64)
    scales = found.scales * weights
    notes = counts.table, counts.cells, floors.logs
    _credit(*notes, found.places, starts, owners, scales, ranked, credits, ends)
    # One string to split is several times cheaper than a slice for each phrase.
    lines = np.empty(len(ranked) * MAX_EVIDENCE * (2 * MAX_PHRASE + 4), np.uint32)
    length = _write(codes, sorts(), phrases, credits, ends, lines)
    text = str(lines[: length - 1], "utf-32-le")
    return [line.split("\t") if line else [] for line in text.split("\n")]


@kernel
def _credit(
    table: NDArray[np.void],
    cells: NDArray[np.void],
    log_floors: NDArray[np.float64],
    places: NDArray[np.uint32],
    starts: NDArray[np.int64],
    owners: NDArray[np.uint32],
    scales: NDArray[np.float64],
    ranked: NDArray[np.int64],
    credits: NDArray[np.float64],
    ends: NDArray[np.int64],
) -> None:
    """Give each phrase its share of the lead, and note where each message's phrases end."""
    end = UNSHOWN + 1
    for message in range(len(ranked)):
        best, second = np.uint64(ranked[message, 0]), np.uint64(ranked[message, 1])
        for index in range(starts[message], starts[message + 1]):
            feature, owner = table[places[np.uint64(index)]], owners[np.uint64(index)]
            end = max(end, np.int64(owner) + 1)
            if feature["size"]:
                kind = feature["key"] & KIND_BITS
                lead = log_floors[kind, best] - log_floors[kind, second]
                for at in range(feature["start"], feature["start"] + feature["size"]):
                    label = cells[at]["label"]
                    lead += cells[at]["gain"] * (int(label == best) - int(label == second))
                credits[owner] += scales[message, kind] * feature["weight"] * lead
        ends[message] = end


@kernel
def _write(
    codes: NDArray[np.uint32],
    sorts: NDArray[np.uint8],
    phrases: NDArray[np.void],
    credits: NDArray[np.float64],
    ends: NDArray[np.int64],
    lines: NDArray[np.uint32],
) -> int:
    """A line for each message: its best phrases that share no word or field, between tabs."""
    length, first = 0, UNSHOWN + 1
    for end in ends:
        for rank in range(MAX_EVIDENCE):
            best, most = UNSHOWN, 0.0
            for index in range(first, end):
                if credits[np.uint64(index)] > most:
                    best, most = index, credits[np.uint64(index)]
            if best == UNSHOWN:
                break
            start, stop, field = (
                phrases[best]["start"],
                phrases[best]["end"],
                phrases[best]["field"],
            )
            for index in range(first, end):
                other = phrases[np.uint64(index)]
                overlaps = (other["start"] < stop) & (start < other["end"])
                if overlaps | ((field > 0) & (other["field"] == field)):
                    credits[np.uint64(index)] = 0.0
            if rank:
                lines[length] = TAB
                length += 1
            if field:
                length = _copy(codes, sorts, field, start, lines, length)
                lines[length], lines[length + 1] = COLON, BLANK
                length += 2
            length = _copy(codes, sorts, start, stop, lines, length)
        lines[length] = NEWLINE
        length, first = length + 1, end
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

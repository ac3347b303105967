"""Scores messages term by term. A term's row, with its parts summed in, is worked out once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.classify.counts import Counts
from palate.classify.features import FIELD_WORD, KIND_BITS, WORD, Terms, features_of
from palate.classify.likelihood import DAMPING, Floors, Sums
from palate.compiled import kernel

CACHED_SCORES = 16_000_000  # rows times labels


class Scores(NamedTuple):
    logits: NDArray[np.float64]  # by message and label
    recognised: NDArray[np.bool_]
    logs: NDArray[np.float32]  # by row and label
    rows: NDArray[np.uint32]  # of each term
    scales: NDArray[np.float64]  # by message: the damping of its text, and of its fields


class Scorer:
    """Holds for as long as the counts stay as they are."""

    def __init__(
        self,
        counts: Counts,
        floors: Floors,
        weights: NDArray[np.float64],
        offsets: NDArray[np.float64],
    ) -> None:
        self._counts, self._floors, self._weights, self._offsets = counts, floors, weights, offsets
        self._sums, self._used = Sums.zeros(0, len(offsets)), 0

    def score(self, batch: Terms) -> Scores:
        codes, terms, starts = batch
        self._make_room(len(terms))
        counts, messages = self._counts, len(starts) - 1
        rows, wanted = np.empty(len(terms), np.uint32), np.empty(len(terms), np.int64)
        recognised = np.zeros(messages, np.bool_)
        places = counts.find(terms["key"])
        first = self._used
        self._used = _assign(
            counts.table, counts.version, places, terms, starts, first, rows, wanted, recognised
        )
        if self._used > first:
            keys, owners = features_of(codes, terms[wanted[: self._used - first]])
            self._sums.add(first + owners, keys, counts, self._floors, self._weights)
        logits, scales = np.empty((messages, len(self._offsets))), np.empty((messages, 2))
        _sum(*self._sums, rows, terms, starts, self._offsets, logits, scales)
        return Scores(logits, recognised, self._sums.logs, rows, scales)

    def _make_room(self, terms: int) -> None:
        """Start afresh when the rows run out, with more of them up to a limit."""
        rows, labels = self._sums.logs.shape
        if self._used + terms > rows:
            most = min(CACHED_SCORES // labels, 4 * int(self._counts.distinct.sum()))
            wanted = max(min(4 * (rows + terms), most), terms + 1)
            if wanted == rows:  # cheaper than fresh pages
                self._sums.logs[:] = self._sums.known[:] = 0
            else:
                self._sums = Sums.zeros(wanted, labels)
            self._used = 1  # row 0 stays zero, for terms that say nothing
            self._counts.forget_rows()


@kernel
def _assign(
    table: NDArray[np.void],
    version: int,
    places: NDArray[np.uint32],
    terms: NDArray[np.void],
    starts: NDArray[np.int64],
    first: int,
    rows: NDArray[np.uint32],
    wanted: NDArray[np.int64],
    recognised: NDArray[np.bool_],
) -> int:
    """Find each term's row. New ones run from `first` to the result, for the `wanted` terms."""
    free = first
    for message in range(len(recognised)):
        for index in range(np.uint64(starts[message]), np.uint64(starts[message + 1])):
            feature, kind = table[places[index]], terms[index]["key"] & KIND_BITS
            is_known = feature["size"] > 0
            recognised[message] |= is_known & ((kind == WORD) | (kind >= FIELD_WORD))
            rows[index] = feature["row"] * is_known
            # An unknown word may have known parts, but it has no place to note its row in.
            if (is_known & (feature["version"] != version)) | ((not is_known) & (kind == WORD)):
                rows[index], wanted[free - first] = free, index
                if is_known:
                    feature["row"], feature["version"] = free, version
                free += 1
    return free


@kernel
def _sum(
    logs: NDArray[np.float32],
    known: NDArray[np.int32],
    rows: NDArray[np.uint32],
    terms: NDArray[np.void],
    starts: NDArray[np.int64],
    offsets: NDArray[np.float64],
    logits: NDArray[np.float64],
    scales: NDArray[np.float64],
) -> None:
    for message in range(len(logits)):
        first, stop = np.uint64(starts[message]), np.uint64(starts[message + 1])
        in_all = in_fields = 0
        for index in range(first, stop):
            in_all += known[rows[index]]
            in_fields += known[rows[index]] * (terms[index]["field"] > 0)
        scales[message, 0] = (1 + in_all - in_fields) ** -DAMPING
        scales[message, 1] = (1 + in_fields) ** -DAMPING
        for label in range(len(offsets)):
            logits[message, label] = offsets[label]
        for index in range(first, stop):
            row, scale = rows[index], scales[message, np.uint64(terms[index]["field"] > 0)]
            for label in range(len(offsets)):
                logits[message, label] += scale * logs[row, label]

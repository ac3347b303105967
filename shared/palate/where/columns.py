"""One name's values for many records, arranged so that a condition tests them all at once."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Floats, Ragged, Rows, Spans, grown, indices, spans_of
from palate.kernels.compiling import kernel

MISSING, NUMBER, STRING, LIST = range(4)  # a boolean is a number, as in Python
CACHED_MASKS = 16
RaggedRows = tuple[Spans, Rows]


class Column:
    """By row: each value, its kind, its number or NaN, and the codes of what it holds.

    A code is a small integer that stands for a string or a number. A list has one for each element.
    """

    def __init__(self, values: Sequence[Any] = ()) -> None:
        self.values: NDArray[np.object_] = np.zeros(0, object)
        self.kinds: NDArray[np.int8] = np.zeros(0, np.int8)
        self.numbers: Floats = np.zeros(0)
        self.codes = Ragged(np.dtype(np.int32))
        self.code_of: dict[Any, int] = {}
        self.kinds_held: set[int] = set()
        self._postings: RaggedRows | None = None
        self._masks: dict[tuple[int, ...], Flags] = {}
        self.put(np.arange(len(values), dtype=np.int32), values)

    def put(self, rows: Rows, values: Sequence[Any]) -> None:
        """Set these rows' values. None is no value."""
        self.codes.reserve(rows)
        size = len(self.codes.spans)
        if size > len(self.values):
            self.values = np.append(self.values, np.full(size - len(self.values), None))
        self.kinds, self.numbers = grown(self.kinds, size), grown(self.numbers, size, np.nan)
        new = np.fromiter(values, object, len(values))
        is_changed = self.values[rows] != new
        if not is_changed.any():
            return
        rows, new = rows[is_changed], new[is_changed]
        self.values[rows], self.kinds[rows] = new, [kind_of(value) for value in new]
        self.numbers[rows] = np.where(self.kinds[rows] == NUMBER, new, np.nan)
        code_of = self.code_of
        held = [dict.fromkeys(v if isinstance(v, list) else () if v is None else [v]) for v in new]
        codes = [code_of.setdefault(value, len(code_of)) for value in chain.from_iterable(held)]
        self.codes.put(rows, [*map(len, held)], np.array(codes, np.int32))
        self.kinds_held = set(np.bincount(self.kinds).nonzero()[0].tolist())
        self._postings, self._masks = None, {}

    @property
    def postings(self) -> RaggedRows:
        """The rows that hold each code."""
        if self._postings is None:
            counts = _count_codes(self.codes.arrays, len(self.code_of))
            spans = spans_of(counts)
            self._postings = (
                spans,
                _rows_by_code(self.codes.arrays, spans[:, 0].copy(), counts.sum()),
            )
        return self._postings

    def holding(self, values: Iterable[Any], size: int) -> Flags:
        """Whether each of the first `size` rows is, or is a list with, one of these values.

        Do not change the result: it is kept, since a few values are usually asked for often.
        """
        codes = [self.code_of[value] for value in values if value in self.code_of]
        if (key := (size, *codes)) not in self._masks:
            if len(self._masks) == CACHED_MASKS:
                del self._masks[next(iter(self._masks))]
            self._masks[key] = rows_with(self.postings, np.array(codes, np.int32), size)
        return self._masks[key]


def kind_of(value: object) -> int:
    if isinstance(value, str):
        return STRING
    return MISSING if value is None else LIST if isinstance(value, list) else NUMBER


@kernel
def rows_with(postings: RaggedRows, codes: Rows, size: int) -> Flags:
    """A mask (size,) of the rows that hold any of these codes."""
    (spans, rows), found = postings, np.zeros(size, np.bool_)
    for code in codes:
        for at in indices(spans, code):
            found[np.uint32(rows[at])] = True
    return found


@kernel
def _count_codes(codes: RaggedRows, distinct: int) -> NDArray[np.int64]:
    """How many rows hold each code."""
    (spans, values), counts = codes, np.zeros(distinct, np.int64)
    for row in range(len(spans)):
        for at in indices(spans, row):
            counts[values[at]] += 1
    return counts


@kernel
def _rows_by_code(codes: RaggedRows, starts: NDArray[np.int64], total: int) -> Rows:
    """A counting sort of the rows, given where each code's rows start."""
    (spans, values), rows = codes, np.empty(total, np.int32)
    for row in range(len(spans)):
        for at in indices(spans, row):
            rows[starts[values[at]]] = row
            starts[values[at]] += 1
    return rows

"""One name's values for many records, arranged so that a condition tests them all at once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from palate.kernels.arrays import (
    Flags,
    Floats,
    Ragged,
    Rows,
    Spans,
    grown,
    indices,
    joined,
    spans_of,
)
from palate.kernels.compiling import kernel

KINDS = MISSING, NUMBER, STRING, LIST = range(4)  # a boolean is a number, as in Python
CACHED_TESTS = 32
RaggedRows = tuple[Spans, Rows]


class Dictionary:
    """A column's distinct values. A value's code is its index in the arrays, and never changes.

    values    None, whose code is 0, then numbers, strings, lists and the lists' elements
    kinds     of those values
    numbers   NaN for what is no number
    elements  the codes of what a list holds, or a single value's own
    """

    def __init__(self) -> None:
        self.values: NDArray[np.object_] = np.array([None])
        self.kinds: NDArray[np.int8] = np.array([MISSING], np.int8)
        self.numbers: Floats = np.array([np.nan])
        self.elements = Ragged(np.dtype(np.int32))
        self.elements.spans = spans_of([0])
        self._codes: dict[Hashable, int] = {None: 0}  # a list is here as a tuple
        self._tests: dict[bytes, Flags] = {}

    def __len__(self) -> int:
        return len(self._codes)

    def encode(self, values: Iterable[Any]) -> NDArray[np.intp]:
        """Their codes. New values get new ones."""
        keys = [tuple(value) if isinstance(value, list) else value for value in values]
        if new := [key for key in dict.fromkeys(keys) if key not in self._codes]:
            self._add(new)
        return np.fromiter(map(self._codes.__getitem__, keys), np.intp, len(keys))

    def holding(self, values: Sequence[Hashable]) -> Flags:
        """By code, whether the value is, or is a list with, one of these."""

        def test(codes: slice) -> Flags:
            wanted = np.zeros(len(self), np.bool_)
            wanted[[self._codes.get(value, 0) for value in values]] = True
            return _any_wanted((self.elements.spans[codes], self.elements.values), wanted)

        return self.tested(("holding", values), test)

    def tested(self, name: object, test: Callable[[slice], Flags]) -> Flags:
        """By code, a test's results. They are kept under `name`, so only new codes are tested."""
        key = xxh3_128_digest(repr(name).encode())  # a name may hold megabytes of a request
        results = self._tests.pop(key, np.zeros(0, np.bool_))
        if len(results) < len(self):
            results = np.append(results, test(slice(len(results), len(self))))
        self._tests[key] = results
        if len(self._tests) > CACHED_TESTS:
            del self._tests[next(iter(self._tests))]
        return results

    def _add(self, keys: list[Any]) -> None:
        lists = [key for key in keys if isinstance(key, tuple)]
        held = [[value for value in dict.fromkeys(key) if value is not None] for key in lists]
        every = dict.fromkeys(chain(keys, *held))
        singles = [key for key in every if not isinstance(key, tuple) and key not in self._codes]
        start, end = len(self), len(self) + len(singles) + len(lists)
        self._codes.update(zip(singles + lists, range(start, end), strict=True))

        values = np.fromiter(chain(singles, map(list, lists)), object, end - start)
        kinds = np.fromiter(map(kind_of, values), np.int8, end - start)
        self.values, self.kinds = grown(self.values, end), grown(self.kinds, end)
        self.values[start:end], self.kinds[start:end] = values, kinds
        self.numbers = grown(self.numbers, end)
        self.numbers[start:end] = np.where(kinds == NUMBER, values, np.nan)
        elements = np.fromiter(map(self._codes.__getitem__, chain(singles, *held)), np.int32)
        lengths = [1] * len(singles) + [*map(len, held)]
        self.elements.put(np.arange(start, end, dtype=np.int32), lengths, elements)


class Column:
    """Dictionary-encoded, so that a test runs once for each distinct value. By row:

    codes     of its value
    numbers   its number, or NaN
    elements  the codes of what its list holds, or its single value's own
    """

    def __init__(self, values: Sequence[Any] = ()) -> None:
        self.dictionary = Dictionary()
        self.codes: NDArray[np.intp] = np.zeros(0, np.intp)
        self.numbers: Floats = np.zeros(0)
        self.elements = Ragged(np.dtype(np.int32))
        self._rows_by_kind = np.zeros(len(KINDS), np.int64)
        self._postings: RaggedRows | None = None
        self.put(np.arange(len(values), dtype=np.int32), values)

    def put(self, rows: Rows, values: Sequence[Any]) -> None:
        """Set these rows' values. None is no value."""
        self.elements.reserve(rows)
        size, dictionary = len(self.elements.spans), self.dictionary
        self.codes, self.numbers = grown(self.codes, size), grown(self.numbers, size, np.nan)
        new = dictionary.encode(values)
        is_changed = self.codes[rows] != new
        if not is_changed.any():
            return
        rows, new = rows[is_changed], new[is_changed]
        for codes, sign in ((self.codes[rows], -1), (new, 1)):
            self._rows_by_kind += sign * np.bincount(dictionary.kinds[codes], minlength=len(KINDS))
        self.codes[rows], self.numbers[rows] = new, dictionary.numbers[new]
        spans = dictionary.elements.spans[new]
        lengths = spans[:, 1] - spans[:, 0]
        self.elements.put(rows, lengths, joined(spans, dictionary.elements.values, lengths.sum()))
        self._postings = None

    def has_only(self, kind: int) -> bool:
        """Whether every value that a row has is of this kind."""
        return not any(self._rows_by_kind[other] for other in KINDS if other not in (kind, MISSING))

    @property
    def postings(self) -> RaggedRows:
        """The rows that have each code among their `elements`."""
        if self._postings is None:
            counts = _count_codes(self.elements.arrays, len(self.dictionary))
            spans = spans_of(counts)
            rows = _rows_by_code(self.elements.arrays, spans[:, 0].copy(), counts.sum())
            self._postings = spans, rows
        return self._postings

    def sharing(self, rows: Rows, size: int, at_least: int = 1) -> Flags:
        """Whether each of the first `size` rows has an element that so many of `rows` have."""
        spans = self.elements.spans[rows]
        held = joined(spans, self.elements.values, np.diff(spans).sum())
        codes, counts = np.unique(held, return_counts=True)
        return _rows_with(self.postings, codes[counts >= at_least], size)


def kind_of(value: object) -> int:
    if isinstance(value, str):
        return STRING
    return MISSING if value is None else LIST if isinstance(value, list) else NUMBER


@kernel
def _any_wanted(elements: RaggedRows, wanted: Flags) -> Flags:
    """For each span of `elements`, whether it has a code that is `wanted` (codes,)."""
    (spans, codes), found = elements, np.zeros(len(elements[0]), np.bool_)
    for owner in range(len(spans)):
        for at in indices(spans, owner):
            found[owner] |= wanted[np.uint32(codes[at])]
    return found


@kernel
def _rows_with(postings: RaggedRows, codes: Rows, size: int) -> Flags:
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

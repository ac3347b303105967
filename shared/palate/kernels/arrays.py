"""Arrays that grow one item at a time and are read by kernels."""

from functools import lru_cache
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from palate.kernels.compiling import kernel, kernel_helper

T = TypeVar("T", bound=np.generic)
Rows = NDArray[np.int32]
Spans = NDArray[np.int64]  # (owners, 2): where each owner's values start and end
Flags = NDArray[np.bool_]
Float32s = NDArray[np.float32]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Records = NDArray[np.void]
RaggedKeys = tuple[Spans, NDArray[np.int64]]  # any number of keys for each row


def grown(array: NDArray[T], length: int, fill: Any = 0) -> NDArray[T]:
    """The array itself if it has this length already, or else a copy with room to spare."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


def allocate(names: list[str], free: list[int], count: int) -> list[int]:
    """Indices for `count` new names: free ones first, then blanks added at the end."""
    reused, first = [free.pop() for _ in range(min(count, len(free)))], len(names)
    names += [""] * (count - len(reused))
    return [*reused, *range(first, len(names))]


class Ragged(Generic[T]):
    """Any number of values for each row: `values[spans[row, 0]:spans[row, 1]]`.

    A value is never overwritten, so `values` with a copy of `spans` is a snapshot.
    """

    def __init__(self, dtype: np.dtype[T]) -> None:
        self.spans: Spans = np.zeros((0, 2), np.int64)
        self.values: NDArray[T] = np.empty(0, dtype)
        self.used = 0  # how much of `values` has been written

    def __getitem__(self, row: int) -> NDArray[T]:
        return self.values[self.spans[row, 0] : self.spans[row, 1]]

    @property
    def arrays(self) -> tuple[Spans, NDArray[T]]:
        """The spans and the values, as kernels take them."""
        return self.spans, self.values

    def reserve(self, rows: Rows) -> None:
        """Make sure that these rows exist, if only with no values."""
        self.spans = grown(self.spans, int(rows.max(initial=-1)) + 1)

    def put(self, rows: Rows, lengths: ArrayLike, values: NDArray[T]) -> None:
        """Replace the values of these rows. `values` holds the new ones end to end."""
        self.reserve(rows)
        if self.used + len(values) > len(self.values):
            self.used = int(np.diff(self.spans).sum())
            capacity = 2 * (self.used + len(values)) + len(self.spans)
            self.values = joined(self.spans, self.values, capacity)
            self.spans = spans_of(np.diff(self.spans)[:, 0])
        self.spans[rows] = self.used + spans_of(lengths)
        self.values[self.used : self.used + len(values)] = values
        self.used += len(values)


def spans_of(lengths: ArrayLike) -> Spans:
    """The spans of values that lie end to end.

    >>> spans_of([2, 0, 1]).tolist()
    [[0, 2], [2, 2], [2, 3]]
    """
    ends = np.cumsum(lengths, dtype=np.int64)
    return np.column_stack([ends - np.asarray(lengths, np.int64), ends])


@lru_cache
def matrix_spans(rows: int, columns: int) -> Spans:
    """The spans of a flattened matrix's rows. They are cached, so do not change them."""
    return spans_of([columns] * rows)


@kernel
def joined(spans: Spans, values: NDArray[T], capacity: int) -> NDArray[T]:
    """The values of these spans end to end, at the start of a new array of length `capacity`."""
    result, used = np.empty(capacity, values.dtype), 0
    for owner in range(len(spans)):
        for position in indices(spans, owner):
            result[np.uint64(used)] = values[position]
            used += 1
    return result


@kernel_helper
def indices(spans: Spans, owner: int) -> range:
    """The indices in a span. Unsigned, which spares each access a test for a negative index."""
    return range(np.uint64(spans[owner, 0]), np.uint64(spans[owner, 1]))

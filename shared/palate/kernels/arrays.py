"""Growing arrays, for data that changes one item at a time and is read by kernels."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from palate.kernels.compiling import kernel
from palate.recommend.keys import key_of

T = TypeVar("T", bound=np.generic)
Rows = NDArray[np.int32]


def grown(array: NDArray[T], length: int, fill: Any = 0) -> NDArray[T]:
    """The array itself if it has this length already, or else a copy with room to spare."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


def take_slots(names: list[str], free: list[int], count: int) -> list[int]:
    """Positions for `count` new names: free ones first, then blanks added at the end."""
    reused, first = [free.pop() for _ in range(min(count, len(free)))], len(names)
    names += [""] * (count - len(reused))
    return [*reused, *range(first, len(names))]


class Ragged(Generic[T]):
    """A run of values for each row: `values[spans[row, 0]:spans[row, 1]]`.

    A value is never overwritten, so `values` with a copy of `spans` is a snapshot.
    """

    def __init__(self, dtype: np.dtype[T]) -> None:
        self.spans: NDArray[np.int64] = np.zeros((0, 2), np.int64)
        self.values: NDArray[T] = np.empty(0, dtype)
        self._used = 0

    def __getitem__(self, row: int) -> NDArray[T]:
        return self.values[self.spans[row, 0] : self.spans[row, 1]]

    @property
    def runs(self) -> tuple[NDArray[np.int64], NDArray[T]]:
        """The spans and the values, as kernels take them."""
        return self.spans, self.values

    def reserve(self, rows: Rows) -> None:
        """Make sure that these rows exist, if only with empty runs."""
        self.spans = grown(self.spans, int(rows.max(initial=-1)) + 1)

    def put(self, rows: Rows, lengths: ArrayLike, values: NDArray[T]) -> None:
        """Replace the runs of these rows. `values` holds the new ones end to end."""
        self.reserve(rows)
        if self._used + len(values) > len(self.values):
            self._compact(room=len(values))
        ends = self._used + np.cumsum(lengths, dtype=np.int64)
        self.spans[rows, 0], self.spans[rows, 1] = ends - np.asarray(lengths), ends
        self.values[self._used : self._used + len(values)] = values
        self._used += len(values)

    def _compact(self, room: int) -> None:
        needed = int((self.spans[:, 1] - self.spans[:, 0]).sum()) + room
        values = np.empty(2 * needed + len(self.spans), self.values.dtype)
        source, target = self.values.view(np.uint8), values.view(np.uint8)
        self._used = _pack(self.spans, values.itemsize, source, target)
        self.values = values


def keys_of(names: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(key_of, names), np.int64)


def put_keys(ragged: Ragged[np.int64], rows: Rows, names: Sequence[Collection[str]]) -> None:
    """Give each row the keys of its names."""
    ragged.put(rows, [*map(len, names)], keys_of(chain.from_iterable(names)))


@kernel
def _pack(
    spans: NDArray[np.int64], width: int, source: NDArray[np.uint8], target: NDArray[np.uint8]
) -> int:
    used = 0
    for row in range(len(spans)):
        start, length = spans[row, 0], spans[row, 1] - spans[row, 0]
        for byte in range(length * width):
            target[np.uint64(used * width + byte)] = source[np.uint64(start * width + byte)]
        spans[row, 0], spans[row, 1] = used, used + length
        used += length
    return used

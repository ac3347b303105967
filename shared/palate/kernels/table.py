"""A hash table from 64-bit keys to small integers that kernels can read and write."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel

ABSENT = -1

# Pairs of key and value, with linear probing. Keys are hashes already, so they index it directly.
Table = NDArray[np.int64]


def new_table(keys: int = 0) -> Table:
    """An empty table with room for this many keys."""
    return np.full((2 << keys.bit_length(), 2), ABSENT, np.int64)


def set_of(keys: NDArray[np.int64]) -> Table:
    """A table that holds these keys, for a kernel to test membership in."""
    table = new_table(len(keys))
    put_all(table, keys, np.zeros(len(keys), np.int32))
    return table


def with_room(table: Table, keys: int) -> Table:
    """The table itself if it has room for this many keys in all, or else a larger copy."""
    if 2 * keys <= len(table):
        return table
    larger = new_table(keys)
    put_all(larger, table[:, 0].copy(), table[:, 1].astype(np.int32))
    return larger


@kernel
def position_of(table: Table, key: int) -> int:
    """Where the key is, or else where it would go."""
    mask = len(table) - 1
    at = key & mask
    while table[at, 1] != ABSENT and table[at, 0] != key:
        at = (at + 1) & mask
    return at


@kernel
def look_up(table: Table, key: int) -> int:
    """The key's value, or ABSENT."""
    return int(table[position_of(table, key), 1])


@kernel
def look_up_all(table: Table, keys: NDArray[np.int64]) -> NDArray[np.int32]:
    """The value of each key, or ABSENT."""
    values = np.empty(len(keys), np.int32)
    for position in range(len(keys)):
        values[position] = look_up(table, keys[position])
    return values


@kernel
def put_all(table: Table, keys: NDArray[np.int64], values: NDArray[np.int32]) -> None:
    """Set the value of each key. Pairs whose value is ABSENT are skipped."""
    for position in range(len(keys)):
        if values[position] != ABSENT:
            at = position_of(table, keys[position])
            table[at, 0], table[at, 1] = keys[position], values[position]


@kernel
def remove_all(table: Table, keys: NDArray[np.int64]) -> None:
    """Remove these keys. Later keys move back into each gap, so churn leaves no tombstones."""
    mask = len(table) - 1
    for key in keys:
        gap = position_of(table, key)
        at = (gap + 1) & mask
        while table[gap, 1] != ABSENT and table[at, 1] != ABSENT:
            if (at - table[at, 0]) & mask >= (at - gap) & mask:
                table[gap, 0], table[gap, 1] = table[at, 0], table[at, 1]
                gap = at
            at = (at + 1) & mask
        table[gap, 1] = ABSENT

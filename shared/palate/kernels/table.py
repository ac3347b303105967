"""A map from 64-bit keys to small integers that kernels can read and write."""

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
def slot_of(table: Table, key: int) -> int:
    """Where the key is, or else where it would go."""
    mask = len(table) - 1
    slot = key & mask
    while table[slot, 1] != ABSENT and table[slot, 0] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def look_up(table: Table, key: int) -> int:
    """The key's value, or ABSENT."""
    return int(table[slot_of(table, key), 1])


@kernel
def look_up_all(table: Table, keys: NDArray[np.int64]) -> NDArray[np.int32]:
    values = np.empty(len(keys), np.int32)
    for position in range(len(keys)):
        values[position] = look_up(table, keys[position])
    return values


@kernel
def put_all(table: Table, keys: NDArray[np.int64], values: NDArray[np.int32]) -> None:
    for position in range(len(keys)):
        if values[position] != ABSENT:
            slot = slot_of(table, keys[position])
            table[slot, 0], table[slot, 1] = keys[position], values[position]


@kernel
def remove_all(table: Table, keys: NDArray[np.int64]) -> None:
    """Close each gap by moving later keys back, so that churn leaves no tombstones."""
    mask = len(table) - 1
    for key in keys:
        gap = slot_of(table, key)
        slot = (gap + 1) & mask
        while table[gap, 1] != ABSENT and table[slot, 1] != ABSENT:
            if (slot - table[slot, 0]) & mask >= (slot - gap) & mask:
                table[gap, 0], table[gap, 1] = table[slot, 0], table[slot, 1]
                gap = slot
            slot = (slot + 1) & mask
        table[gap, 1] = ABSENT

"""A feature is a 64-bit key: a hash, with the feature's kind in its low bits."""

import numpy as np

from palate.kernels.compiling import kernel

KINDS = 9
WORD, SIGN, PAIR, PREFIX, GRAM3, GRAM4, SHAPE, FIELD_WORD, FIELD_VALUE = range(KINDS)
KIND_BITS = np.uint64(0b1111)


@kernel
def key_of(hashed: np.uint64, kind: int) -> np.uint64:
    """Never 0, which marks an empty place in a table."""
    hashed = ((hashed ^ (hashed >> np.uint64(32))) + np.uint64(kind)) * np.uint64(
        0xD6E8FEB86659FD93
    )
    return (hashed & ~np.uint64(0b11111)) | np.uint64(0b10000 + kind)


@kernel
def home_of(key: np.uint64, places: int) -> np.uint64:
    """Where the search for a key starts, in a table with so many places."""
    return ((key >> np.uint64(32)) * np.uint64(places)) >> np.uint64(32)


@kernel
def next_place(place: np.uint64, places: int) -> np.uint64:
    return place + np.uint64(1) if place < np.uint64(places - 1) else np.uint64(0)


@kernel
def is_another(found: np.uint64, key: np.uint64) -> bool:
    """Whether a place is neither empty nor the key's, in one test that is nearly always false."""
    return bool(min(found, found ^ key))

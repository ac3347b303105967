"""A 64-bit hash of characters, or of other hashes, for kernels."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel_helper

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, and 2**64 over the golden ratio


@kernel_helper
def extend_hash(hashed: int, value: int) -> int:
    """The 64-bit hash of a sequence with one more value. The empty sequence has the hash 0."""
    # Unsigned, since the compiler may assume that a signed product never overflows.
    product = (np.uint64(hashed) * np.uint64(31) ^ np.uint64(value)) * _MULTIPLIER
    return int(np.int64(product ^ (product >> np.uint64(32))))


@kernel_helper
def hash_of(codes: NDArray[np.uint32], start: int, end: int) -> int:
    """The hash of `codes[start:end]`."""
    hashed = 0
    for position in range(start, end):
        hashed = extend_hash(hashed, codes[position])
    return hashed

"""A 64-bit hash of characters, or of other hashes, for kernels."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel_helper

_MULTIPLIER = -0x61C8864680B583EB  # odd, and 2**64 over the golden ratio


@kernel_helper
def extend_hash(hashed: int, value: int) -> int:
    """The 64-bit hash of a sequence with one more value. The empty sequence has the hash 0."""
    product = (hashed * 31 ^ value) * _MULTIPLIER
    return product ^ ((product >> 32) & 0xFFFFFFFF)


@kernel_helper
def hash_of(codes: NDArray[np.uint32], start: int, end: int) -> int:
    """The hash of `codes[start:end]`."""
    hashed = 0
    for position in range(start, end):
        hashed = extend_hash(hashed, codes[position])
    return hashed

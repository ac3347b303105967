"""A feature is known by its key: its kind in the high bits, above 59 bits of a hash."""

from enum import IntEnum
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel_helper


class Kind(IntEnum):
    WORD = 0
    PUNCTUATION = 1
    PAIR = 2
    PREFIX = 3
    GRAM3 = 4
    GRAM4 = 5
    SHAPE = 6  # of a word's digits, or the text's length
    FIELD_WORD = 7  # or a pair of them
    FIELD_VALUE = 8


KINDS = len(Kind)
HASH_BITS = 59

Keys = NDArray[np.int64]
KeyOrKeys = TypeVar("KeyOrKeys", int, Keys)


@kernel_helper
def key_of(kind: int, hashed: int) -> int:
    return (kind << HASH_BITS) | (hashed & ((1 << HASH_BITS) - 1))


@kernel_helper
def kind_of(key: KeyOrKeys) -> KeyOrKeys:
    return key >> HASH_BITS

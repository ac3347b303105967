"""A counting sort that is quick because it only roughly orders the heaviest of many values."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, T
from palate.kernels.compiling import kernel

# A float32 is bucketed by its top bits: eight buckets to a doubling, from 2**-14 up.
BUCKETS, BUCKET_SHIFT, LOWEST_BUCKET = 192, 20, (127 - 14) << 3


@kernel
def roughly_sorted(values: NDArray[T], weights: Float32s, wanted: int, into: NDArray[T]) -> int:
    """Write the values that have a positive weight, heaviest first, and return their count.

    Weights within an eighth of each other may tie, and ties keep their order. It stops after the
    tie that brings the count to `wanted`.
    """
    buckets, starts = np.empty(len(values), np.uint8), np.zeros(BUCKETS + 2, np.uint32)
    for at in range(len(values)):
        bits = int(np.int32(np.float32(weights[at]).view(np.int32)))
        height = min(max((bits >> BUCKET_SHIFT) - LOWEST_BUCKET, 0), BUCKETS - 1)
        buckets[at] = BUCKETS - 1 - height if bits > 0 else BUCKETS
    for bucket in buckets:
        starts[np.uint64(bucket + 1)] += 1
    end = 0
    while end < BUCKETS and starts[end] < wanted:
        starts[end + 1] += starts[end]
        end += 1
    count = int(starts[end])
    for at in range(len(values)):
        if buckets[at] < end:
            into[starts[buckets[at]]] = values[at]
            starts[buckets[at]] += 1
    return count

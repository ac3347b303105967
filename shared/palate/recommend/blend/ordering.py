"""A rough sort, for when only the strongest few of a thousand will be read."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import step
from palate.kernels.simd import Singles

# Sorting is by a float32's top bits: eight buckets to each doubling, from 2**-14 up.
BUCKETS, BUCKET_SHIFT, LOWEST_BUCKET = 192, 20, (127 - 14) << 3


class Queue(NamedTuple):
    """Fill in `count` entries and strengths, then read them strongest first:

    place = link(queue, count)
    while place < count:
        entry, place = queue.entries[place], queue.following[place]
    """

    entries: NDArray[np.uint32]
    strengths: Singles
    following: NDArray[np.uint32]
    tails: NDArray[np.uint32]  # by bucket. One more bucket takes what has no strength.

    @classmethod
    def empty(cls, room: int) -> Self:
        return cls(
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
            np.empty(room + 1 + BUCKETS, np.uint32),
            np.empty(1 + BUCKETS, np.uint32),
        )


@step
def link(queue: Queue, count: int) -> int:
    """Chain the positive strengths, falling to within a tenth, and give the first one's place.

    It uses the strengths up.
    """
    following, tails, buckets = queue.following, queue.tails, queue.strengths.view(np.uint32)
    for place in range(count):
        bits = int(np.int32(buckets[place]))
        height = min(max((bits >> BUCKET_SHIFT) - LOWEST_BUCKET, 0), BUCKETS - 1)
        buckets[place] = height if bits > 0 else BUCKETS
    for bucket in range(1 + BUCKETS):
        tails[bucket] = count + bucket  # so a bucket's first place will be found there
    for place in range(count):
        bucket = buckets[place]
        following[tails[bucket]] = place
        tails[bucket] = place
    first = count
    for bucket in range(BUCKETS):
        if tails[bucket] < count:
            following[tails[bucket]] = first
            first = following[count + bucket]
    return first

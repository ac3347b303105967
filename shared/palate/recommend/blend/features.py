"""What the mix knows about a candidate. An item's feature is zero when nothing speaks for it."""

from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import step
from palate.kernels.simd import store, zeros

# Candidates are scored this many at a time.
BLOCK = 32
# The shape is (FEATURES, candidates), with room for whole blocks.
Features = NDArray[np.float32]


class Feature(IntEnum):
    """Stored lessons and snapshots are laid out by this: change their versions with it."""

    COSINE = 0  # with the liked part of the profile
    COSINE_LAST = auto()  # with the last item alone
    COSINE_LONG = auto()  # with the recent items, nearly alike in weight
    SHARED_LAST = auto()  # words in common with the last item, however usual
    TITLE = auto()
    TITLE_LAST = auto()

    NOVELTY = auto()  # the share of the item's summed IDF on terms that no recent item has

    NEAR = auto()  # by every edge and link at once
    LINKED = auto()
    AFTER_LAST = auto()
    BEFORE_LAST = auto()
    AFTER_RECENT = auto()
    BEFORE_RECENT = auto()
    NEAR_LONG = auto()
    NEIGHBOURS = auto()  # how many recent items have an edge to it
    FOLLOWS = auto()  # the recent items' share of edges that lead to it

    # These wait for a second user's like. An item on trial has all but the first.
    TRENDING = auto()
    HEAT = auto()  # the first of one for each half-life
    KNOWN = 23  # after those six
    AUDIENCE = auto()
    AGE = auto()
    IDLE = auto()
    AUDIENCE_GAP = auto()  # how far its audience is in size from those of the recent items
    AUDIENCE_GAP_LAST = auto()
    AGE_GAP = auto()
    AGE_GAP_LAST = auto()

    FRESH = auto()  # published within days
    YOUNG = auto()  # published within months

    # These describe the user. They change how much the others count.
    BIAS = auto()
    HISTORY = auto()
    FOCUS = auto()  # how alike the recent items are
    LIKED_SHARE = auto()
    RECENT_AUDIENCE = auto()
    RECENT_AGE = auto()
    RECENT_IDLE = auto()
    LAST_AUDIENCE = auto()
    LAST_IDLE = auto()

    # These are promises to the operator, so the mix does not learn them.
    UNDISCOVERED = auto()  # hardly read, and to the user's taste
    UNREAD = auto()  # hardly read, all the more if it is new
    DISLIKED = auto()


FEATURES = max(Feature) + 1
LEARNED = int(Feature.UNDISCOVERED)

GROUPS = {
    "content": [*range(Feature.COSINE, Feature.NOVELTY), Feature.UNDISCOVERED],
    "novelty": [Feature.NOVELTY],
    "proximity": [*range(Feature.NEAR, Feature.TRENDING)],
    "trend": [*range(Feature.TRENDING, Feature.FRESH)],
    "freshness": [Feature.FRESH, Feature.YOUNG, Feature.UNREAD],
}
# The feature that a signal's pinned weight multiplies.
LEADS = {
    "content": Feature.COSINE,
    "novelty": Feature.NOVELTY,
    "proximity": Feature.NEAR,
    "trend": Feature.TRENDING,
    "freshness": Feature.UNREAD,
}


def in_blocks(count: int) -> int:
    return count + -count % BLOCK


@step
def blank(features: Features, count: int) -> None:
    for feature in range(FEATURES):
        for first in range(0, count, BLOCK):
            store(features, (feature, first), zeros(BLOCK))


@step
def squash(value: float | np.float32) -> float:
    """Half of log2(1 + value), in straight lines between powers of two: a float's own bits."""
    bits = np.float32(np.float32(1) + np.float32(value)).view(np.int32)
    return np.float32(np.int32(bits - (127 << 23))) * np.float32(0.5**24)  # type: ignore[return-value]

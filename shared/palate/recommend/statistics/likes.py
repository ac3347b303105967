"""Likes as the statistics count them, and how much one user's likes may weigh."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Records
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.profile import LIKED, Profiles

PRECEDING = 10
# A like names no user. But a user's count of met items rises with each like, so limits on that
# count bound what any one user can teach. Past the first, ever fewer of their likes are examples
# for the ranker; past the second, their likes weigh ever less; past the third, they teach nothing.
EVERY_EXAMPLE_MET, FULL_WEIGHT_MET, MAX_MET = 100, 300, 2_000
# One user's burst shows as a streak of likes whose counts rise. Past this length it barely trends.
FULL_WEIGHT_STREAK = 8
# Every like may be an example until there have been this many in all. Then ever fewer are.
MATURE_LIKES, MIN_EXAMPLE_SHARE = 50_000, 1 / 32

LIKE = np.dtype(
    [
        ("key", "<i8"),
        ("preceding", "<i8", (PRECEDING,)),  # what the user met before, latest first; no dislikes
        ("count", "<u4"),  # of those
        ("neutral", "<u4"),  # how many of them came since the user's last like
        ("met", "<u4"),  # how many items the user had met
    ]
)


def example_chance(met: int, likes_learned: int) -> float:
    """The chance that a like becomes an example, if its user has met this many items."""
    share = min(1.0, max(MIN_EXAMPLE_SHARE, (MATURE_LIKES / (1 + likes_learned)) ** 2))
    return share * min(1.0, EVERY_EXAMPLE_MET / max(1, met)) ** 2


@kernel_helper
def user_weight(met: int) -> float:
    """The weight of a like by a user who has met this many items."""
    return min(1.0, FULL_WEIGHT_MET / max(1, met))


@kernel_helper
def streak_weight(streak: int) -> float:
    """The share of its weight that the like at this position in a streak has in trends."""
    return min(1.0, (FULL_WEIGHT_STREAK / streak) ** 2)


@kernel
def first_likes(
    profiles: Profiles, keys: NDArray[np.int64], max_met: int
) -> tuple[Records, NDArray[np.int64]]:
    """The LIKE records of those likes that teach something, and their indices.

    Like `i` is of `keys[i]`, by profile `i`. It teaches nothing if the item was met already, or if
    the profile holds `max_met` items, since a full profile may have forgotten the item.
    """
    likes, kept, count = np.zeros(len(keys), LIKE), np.empty(len(keys), np.int64), 0
    for profile in range(len(keys)):
        met = profiles.met[profiles.starts[profile] : profiles.starts[profile + 1]]
        skip = len(met) >= max_met
        for entry in met:
            skip |= entry["key"] == keys[profile]
        if skip:
            continue
        like, kept[count] = likes[count], profile
        like["key"], like["met"] = keys[profile], len(met)
        count += 1
        for entry in met[::-1]:
            if like["count"] == PRECEDING:
                break
            if entry["weight"] > 0 or (entry["opinion"] == LIKED and entry["weight"] == 0):
                like["preceding"][like["count"]] = entry["key"]
                if like["neutral"] == like["count"] and entry["opinion"] != LIKED:
                    like["neutral"] += 1
                like["count"] += 1
    return likes[:count], kept[:count]

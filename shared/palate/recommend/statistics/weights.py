"""How much a like counts, by its user's history, its strength and its time.

Each is judged against what is usual on the site, which the likes themselves show.
"""

from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Records
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.statistics.likes import BUCKETS
from palate.recommend.users.profile_update import STRENGTH_PER_DOUBLING

# The likes of a user who has met more items than this weigh ever less.
FULL_WEIGHT_MET = 300
# Past this many in a row, one user's likes add little to trends.
FULL_WEIGHT_STREAK = 8
# An id is trusted in full from half the usual history, and always from this many items.
TRUSTED_HISTORY = 10
# Below this share of that, trust falls faster, so that 200 new ids count as a fifth of a user.
BARELY_KNOWN = 1 / 3
# What is usual is a mean over about this many likes.
USUAL_LIKES = 1_000
# Past this many met items, a user's likes have ever less weight in that mean.
MEAN_WEIGHT_MET = 100
# The strongest like counts as this many usual ones.
MAX_STRENGTH = 8.0
# The present is the time that one in this many of the buckets of users has reached.
PRESENT_ONE_IN = 32
# Changes smaller than this are not worth finding the present again.
PRESENT_STEP_SECONDS = 60
# A bucket's time goes back after this many older likes in a row, as when an old log is imported.
OLDER_LIKES_TO_GO_BACK = 32

NORMS = np.dtype(
    [
        ("log_history", "<f8"),  # the usual log of 1 + `met`. It starts at 0, trusting everybody
        ("strength", "<f8"),  # the usual strength of a first like
        ("strengths_seen", "<f8"),
        ("last_bucket", "<i8"),
        ("last_met", "<i8"),
        ("streak", "<i8"),  # how many likes in a row seem to be one user's
        ("present", "<i8"),
        ("delay", "<i8"),  # the usual one among the buckets
        ("times", "<u4", (BUCKETS,)),  # of each bucket's latest like, or 0
        ("delays", "<u4", (BUCKETS,)),  # of the same likes
        ("older_likes", "u1", (BUCKETS,)),  # since then
    ]
)


class Weights(NamedTuple):
    trust: float  # how much of a user this id counts as, from 0 to 1
    trend: float
    graph: float
    seconds_late: float  # how long before the present the like happened


@kernel
def weigh_like(norms: Records, like: np.void) -> Weights:
    """The like's weights. It also joins the `norms` (1,), for the likes after it."""
    usual, met = norms[0], like["met"]
    if not like["strength"]:  # format 1 says nothing of a like's user or time
        return Weights(1.0, 1.0, 1.0, 0.0)
    trusted = min(TRUSTED_HISTORY, np.exp(usual["log_history"]) / 2)
    share = min(1.0, (1 + met) / trusted)
    trust = (share * min(1.0, share / BARELY_KNOWN)) ** 2
    weight = min(1.0, FULL_WEIGHT_MET / max(1, met))
    if like["earlier_likes"] == 0:
        _follow_usual(usual, like)
    added = _in_usual_likes(usual, like["strength"]) - _in_usual_likes(usual, like["strongest"])
    trend = trust * weight * added * _streak_weight(usual, like) if added > 0 else 0.0
    _follow_present(norms, like)
    # With few users the present lags, but on a live site the unusual delay still shows a backfill.
    late = max(0, usual["present"] - like["time"], like["delay"] - usual["delay"])
    seconds_late = late if like["time"] else 0
    return Weights(trust, trend, weight * np.sqrt(trust), float(seconds_late))


@kernel_helper
def _follow_usual(usual: np.void, like: np.void) -> None:
    """Move the usual history and strength. One id's likes count as 200 at most, in all."""
    share = min(1.0, MEAN_WEIGHT_MET / max(1, like["met"])) ** 2
    usual["log_history"] += share * (np.log1p(like["met"]) - usual["log_history"]) / USUAL_LIKES
    usual["strengths_seen"] = seen = min(USUAL_LIKES, usual["strengths_seen"] + share)
    usual["strength"] += share * (like["strength"] - usual["strength"]) / seen


@kernel_helper
def _in_usual_likes(usual: np.void, strength: int) -> float:
    """How many usual likes one of this strength is worth. Only the ratios of betas matter."""
    if not strength:
        return 0.0
    return float(min(MAX_STRENGTH, 2 ** ((strength - usual["strength"]) / STRENGTH_PER_DOUBLING)))


@kernel_helper
def _streak_weight(usual: np.void, like: np.void) -> float:
    """Extend or end the streak, and return the share of its weight that the like has in trends."""
    is_same_user = like["bucket"] == usual["last_bucket"] and like["met"] >= usual["last_met"]
    usual["streak"] = usual["streak"] + 1 if is_same_user and like["met"] else 1
    usual["last_bucket"], usual["last_met"] = like["bucket"], like["met"]
    return float(min(1.0, (FULL_WEIGHT_STREAK / usual["streak"]) ** 2))


@kernel
def _follow_present(norms: Records, like: np.void) -> None:
    """Estimate the present time. An id moves only one bucket, and no one bucket decides."""
    usual, bucket = norms[0], like["bucket"]
    times, delays, older_likes = usual["times"], usual["delays"], usual["older_likes"]
    step = np.int64(like["time"]) - np.int64(times[bucket])
    older_likes[bucket] = older_likes[bucket] + 1 if step < 0 else 0
    if like["time"] and (
        step >= PRESENT_STEP_SECONDS or older_likes[bucket] >= OLDER_LIKES_TO_GO_BACK
    ):
        times[bucket], delays[bucket], older_likes[bucket] = like["time"], like["delay"], 0
        (used,) = times.nonzero()
        ahead = min(len(used) - 1, max(1, len(used) // PRESENT_ONE_IN))
        usual["present"] = np.partition(times[used], len(used) - 1 - ahead)[len(used) - 1 - ahead]
        usual["delay"] = np.partition(delays[used], ahead)[ahead]

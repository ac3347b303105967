"""Likes as the statistics count them, and how many of one user's may train a ranker."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Floats, Records
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.keys import key_of
from palate.recommend.profile import LIKED, MAX_COUNT, NEUTRAL, Profiles
from palate.recommend.users.applying import Like
from palate.recommend.users.profile_update import strength_of

PRECEDING = 10
# A like names no user. But a user's counts rise with each like, so limits on them bound what any
# one user can teach. Past this many likes, ever fewer of theirs are examples for the ranker.
EVERY_EXAMPLE_LIKES = 300
# Only this many of one user's likes of an item count towards its demand.
COUNTED_LIKES = 8
# A user who has met this many items teaches nothing.
MAX_MET = 2_000
# Every like may be an example until there have been this many in all. Then ever fewer are.
MATURE_LIKES, MIN_EXAMPLE_SHARE = 50_000, 1 / 32
# Users are hashed into this many buckets: enough to tell one id from many, and too few to name it.
BUCKETS = 256

LIKE = np.dtype(
    [
        ("key", "<i8"),
        ("preceding", "<i8", (PRECEDING,)),  # what the user met before, latest first; no dislikes
        ("count", "<u2"),  # of those
        ("neutral", "<u2"),  # how many of them came since the user's last like
        ("met", "<u2"),  # how many other items the user had met
        ("history", "<u2"),  # how many likes the user had sent, or `met` if that is more
        ("time", "<u4"),  # when it happened, in epoch seconds; 0 if that is not known
        ("delay", "<u4"),  # seconds from then until Kafka took it
        ("bucket", "u1"),
        ("strength", "u1"),  # 0 if it is not known
        ("strongest", "u1"),  # of the user's earlier likes of the item, or 0
        ("earlier_likes", "u1"),  # how many of those there were
    ]
)


def example_chances(likes: Records, likes_learned: int) -> Floats:
    """The chance that each like becomes an example."""
    share = min(1.0, max(MIN_EXAMPLE_SHARE, (MATURE_LIKES / (1 + likes_learned)) ** 2))
    own = EVERY_EXAMPLE_LIKES / np.maximum(EVERY_EXAMPLE_LIKES, likes["history"])
    # A count that has stopped rising bounds nothing.
    return np.where(likes["earlier_likes"] < MAX_COUNT, share * own**2, 0)


def as_records(likes: Sequence[Like]) -> Records:
    """A LIKE record for each."""
    events = [
        (e.item_key, time, max(0, e.time // 1000 - time), key_of(e.user_id) % BUCKETS)
        for _, e, time, _ in likes
    ]
    betas = np.array([like.event.beta for like in likes], float)
    profiles = Profiles.of([like.profile for like in likes])
    return _records(profiles, np.array(events, np.int64).reshape(-1, 4), betas)


def worth_counting(likes: Records) -> Records:
    """A user's first few likes of an item, and any stronger one, in the order they happened."""
    is_early = likes["earlier_likes"] < COUNTED_LIKES
    kept = likes[is_early | (likes["strength"] > likes["strongest"])]
    return kept.take(kept["time"].argsort(kind="stable"))


@kernel
def _records(profiles: Profiles, events: NDArray[np.int64], betas: Floats) -> Records:
    """`events` (likes, 4) has each like's key, time, delay and bucket."""
    likes = np.zeros(len(events), LIKE)
    for at in range(len(likes)):
        like, met = likes[at], profiles.met[profiles.starts[at] : profiles.starts[at + 1]]
        like["key"], like["time"], like["delay"], like["bucket"] = events[at]
        others, history = len(met), 0
        for entry in met:
            history += entry["likes"]
            if entry["key"] == like["key"]:
                like["strongest"], like["earlier_likes"] = entry["strength"], entry["likes"]
                others -= 1
        like["met"], like["history"] = min(others, 0xFFFF), min(max(others, history), 0xFFFF)
        like["strength"] = strength_of(betas[at])
        if not like["earlier_likes"]:
            _note_preceding(like, met)
    return likes


@kernel_helper
def _note_preceding(like: np.void, met: Records) -> None:
    for at in range(len(met) - 1, -1, -1):
        entry = met[at]
        if like["count"] == PRECEDING:
            break
        is_neutral = entry["opinion"] == NEUTRAL and entry["weight"] != 0
        if (entry["opinion"] == LIKED or is_neutral) and entry["key"] != like["key"]:
            like["preceding"][like["count"]] = entry["key"]
            like["neutral"] += is_neutral and like["neutral"] == like["count"]
            like["count"] += 1

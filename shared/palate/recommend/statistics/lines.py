"""A like as a line item of a basket, as in an order. It names no user."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Records
from palate.kernels.compiling import kernel
from palate.recommend.keys import key_of
from palate.recommend.profile import VISIT_GAP_SECONDS, Profiles
from palate.recommend.users.applying import Like
from palate.times import DAY_SECONDS

ANY_TYPE = 0
# The weight of a user's first like of a type on an item. Whole numbers add up alike in any order.
UNIT = 120

LINE = np.dtype(
    [("key", "<i8"), ("basket", "<i8"), ("type", "<u4"), ("day", "<u2"), ("weight", "u1")]
)


@lru_cache
def type_key(event_type: str | None) -> int:
    return ANY_TYPE if event_type is None else 1 + key_of(event_type) % (2**32 - 1)


def lines_of(likes: Sequence[Like], max_met: int) -> Records:
    """A user who has met `max_met` items adds no lines, as their profile may have lost some."""
    numbers = [
        (event.item_key, basket, type_key(event.type), time, profile.type_bit(event.type))
        for profile, event, time, basket in likes
    ]
    profiles = Profiles.of([like.profile for like in likes])
    return _lines(profiles, np.array(numbers, np.int64).reshape(-1, 5), max_met)


@kernel
def _lines(profiles: Profiles, likes: NDArray[np.int64], max_met: int) -> Records:
    """From `likes` (profiles, 5): each one's key, basket, type, time and its profile's type bit.

    On the user's nth visit to the item, a type's first like weighs 1/n and the rest nothing. So
    people who come back count, and one who does it a thousand times counts as five.
    """
    lines, count = np.zeros(len(likes), LINE), 0
    for profile in range(len(likes)):
        key, basket, kind, time, type_bit = likes[profile]
        met, weight = profiles.met[profiles.starts[profile] : profiles.starts[profile + 1]], UNIT
        for entry in met:
            if entry["key"] == key and entry["types"] & type_bit and entry["visits"]:
                if time - entry["time"] >= VISIT_GAP_SECONDS:
                    weight = UNIT // (1 + entry["visits"])
                else:
                    weight = 0 if entry["visit_types"] & type_bit else UNIT // entry["visits"]
        line = lines[count]
        line["key"], line["basket"], line["type"] = key, basket, kind
        line["day"], line["weight"] = time // DAY_SECONDS, weight
        count += len(met) < max_met
    return lines[:count]

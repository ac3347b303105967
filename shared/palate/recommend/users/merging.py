"""Adding one user's history to another's, as when a visitor logs in."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from palate.recommend.profile import MAX_COUNT, MAX_MET_FACTOR, MET, Profile
from palate.recommend.users import impressions
from palate.recommend.users.events import History, Merge

# A part of a history holds at most this much, which keeps it far below Kafka's limit on a record.
PART_ITEMS, PART_MERGES = 2000, 100

T = TypeVar("T")


def combined(first: Profile, second: Profile, second_wins_ties: bool = True) -> Profile:
    """Weights and counts add, and the later opinion of an item wins.

    >>> liked, disliked = Profile().updated(7, 1, 1.0, True), Profile().updated(7, 1, -3.0, False)
    >>> combined(liked, disliked).met[["key", "weight", "opinion"]].tolist()
    [(7, -2.0, -1)]
    """
    empty = Profile(types=tuple(dict.fromkeys(first.types + second.types)))
    ours, theirs = _with_types_of(empty, first), _with_types_of(empty, second)
    met = np.concatenate([ours, theirs])
    # Timestamps may be out of order, and each profile must keep its own order.
    reached = np.concatenate([np.maximum.accumulate(part["time"]) for part in (ours, theirs)])
    order = np.argsort(reached, kind="stable")

    _, a, b = np.intersect1d(ours["key"], theirs["key"], assume_unique=True, return_indices=True)
    b += len(ours)
    is_before = np.less_equal if second_wins_ties else np.less
    earlier, later = np.where(is_before(met["time"][a], met["time"][b]), [a, b], [b, a])
    met["weight"][later] += met["weight"][earlier]
    met["types"][later] |= met["types"][earlier]
    met["strength"][later] = np.maximum(met["strength"][earlier], met["strength"][later])
    for counts in (met["visits"], met["likes"]):
        counts[later] += np.minimum(counts[earlier], MAX_COUNT - counts[later])
    shown = impressions.combined(first.shown, second.shown)
    return Profile(met[order[~np.isin(order, earlier)]].tobytes(), empty.types, shown=shown)


def trimmed(profile: Profile, max_met: int) -> Profile:
    """With no more items than events alone could have left."""
    return replace(profile, packed=profile.packed[-MAX_MET_FACTOR * max_met * MET.itemsize :])


def decayed(profile: Profile, factor: float) -> Profile:
    met = profile.met.copy()
    met["weight"] *= factor
    return Profile(met.tobytes(), profile.types, shown=profile.shown)


def in_parts(
    profile: Profile, updated_at: int, merged: Sequence[Merge], awaited: dict[int, float]
) -> list[History]:
    """One part or more. No item is in two, so each can be added on its own."""
    entries = _chunks(profile.packed, PART_ITEMS * MET.itemsize)
    parts = [
        History(bytes(packed), profile.types, updated_at, tuple(merges))
        for packed, merges in zip_longest(entries, _chunks(merged, PART_MERGES), fillvalue=())
    ]
    parts[-1].awaited, parts[-1].shown = awaited, profile.shown
    return parts


def _chunks(whole: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (whole[start : start + size] for start in range(0, len(whole) or 1, size))


def _with_types_of(target: Profile, profile: Profile) -> NDArray[np.void]:
    """The profile's entries, with the bits that the target has for their event types."""
    met = profile.met.copy()
    for field in ("types", "visit_types"):
        met[field] = 0
        for name in profile.types:
            has_it = profile.met[field] & profile.type_bit(name) > 0
            met[field][has_it] |= target.type_bit(name)
    return met

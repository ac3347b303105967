"""The part of each profile that the signals read: its last few items, newest first."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.memory import slot_of
from palate.recommend.profile import Profiles
from palate.recommend.ranking import NO_ROW
from palate.recommend.table import Table, look_up

RECENT = 16
LOOK_BACK = 256
# A dislike that has decayed below this share of the heaviest weight no longer shows in a list.
FADED = 0.02

SHORT_DECAY = (0.75 ** np.arange(RECENT)).astype(np.float32)
LONG_DECAY = (0.95 ** np.arange(RECENT)).astype(np.float32)

PAST = np.dtype([("row", "i4"), ("slot", "i4"), ("weight", "f4"), ("liked", "?")], align=True)


class History(NamedTuple):
    """Dislikes are kept apart, so that nothing learned can turn one into a reason to recommend."""

    recent: NDArray[np.void]  # (profiles, RECENT) of PAST, weights relative to the heaviest
    lengths: NDArray[np.int32]
    disliked: NDArray[np.void]
    disliked_lengths: NDArray[np.int32]
    seeds: NDArray[np.int64]  # as good as random, and the same for the same profile

    @classmethod
    def of(cls, profiles: Profiles, rows: Table, slots: Table) -> Self:
        count = len(profiles.starts) - 1
        past, lengths = np.zeros((2, count, RECENT), PAST), np.zeros((2, count), np.int32)
        seeds = np.zeros(count, np.int64)
        _read(profiles, rows, slots, past, lengths, seeds)
        return cls(past[0], lengths[0], past[1], lengths[1], seeds)


@kernel
def _read(
    profiles: Profiles,
    rows: Table,
    slots: Table,
    past: NDArray[np.void],
    lengths: Rows,
    seeds: NDArray[np.int64],
) -> None:
    met, starts = profiles
    for profile in range(len(starts) - 1):
        end = starts[profile + 1]
        start = max(starts[profile], end - LOOK_BACK)
        heaviest = 1e-30
        for position in range(start, end):
            heaviest = max(heaviest, abs(met[position]["weight"]))
            seeds[profile] ^= met[position]["key"] & 0xFFFFFFFF
        for position in range(end - 1, start - 1, -1):
            entry = met[position]
            weight = entry["weight"] / heaviest
            side = 1 if weight < 0 else 0
            matters = weight < -FADED if side else weight > 0 or entry["liked"]
            if matters and lengths[side, profile] < RECENT:
                row = look_up(rows, entry["key"])
                if row != NO_ROW:
                    place = past[side, profile, lengths[side, profile]]
                    place["row"], place["slot"] = row, slot_of(slots, entry["key"])
                    place["weight"], place["liked"] = abs(weight), entry["liked"]
                    lengths[side, profile] += 1

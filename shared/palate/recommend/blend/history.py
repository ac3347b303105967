"""The part of a profile that the signals read: its last few items, newest first."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import step
from palate.kernels.table import Table, look_up
from palate.recommend.blend.memory import slot_of
from palate.recommend.ranking import NO_ROW

RECENT = 16
LOOK_BACK = 256
# A dislike that has decayed below this share of the heaviest weight no longer shows in a list.
FADED = 0.02

SHORT_DECAY = (0.75 ** np.arange(RECENT)).astype(np.float32)
LONG_DECAY = (0.95 ** np.arange(RECENT)).astype(np.float32)

PAST = np.dtype([("row", "i4"), ("slot", "i4"), ("weight", "f4"), ("liked", "?")], align=True)


class History(NamedTuple):
    """Dislikes are kept apart, so that nothing learned can turn one into a reason to recommend."""

    recent: NDArray[np.void]  # up to RECENT of PAST, weights relative to the heaviest
    disliked: NDArray[np.void]
    met: NDArray[np.void]  # the whole profile
    seed: int  # as good as random, and the same for the same profile


@step
def read_history(
    met: NDArray[np.void], rows: Table, slots: Table, room: NDArray[np.void]
) -> History:
    """`room` is PAST of the shape (2, RECENT)."""
    start, heaviest, seed = max(0, len(met) - LOOK_BACK), 1e-30, 0
    for position in range(start, len(met)):
        heaviest = max(heaviest, abs(met[position]["weight"]))
        seed ^= met[position]["key"] & 0xFFFFFFFF
    recent = disliked = 0
    for position in range(len(met) - 1, start - 1, -1):
        entry = met[position]
        weight = entry["weight"] / heaviest
        side, count = (1, disliked) if weight < 0 else (0, recent)
        matters = weight < -FADED if side else weight > 0 or entry["liked"]
        row = look_up(rows, entry["key"]) if matters and count < RECENT else NO_ROW
        if row != NO_ROW:
            past = room[side, count]
            past["row"], past["slot"] = row, slot_of(slots, entry["key"])
            past["weight"], past["liked"] = abs(weight), entry["liked"]
            recent, disliked = recent + 1 - side, disliked + side
    return History(room[0, :recent], room[1, :disliked], met, seed)

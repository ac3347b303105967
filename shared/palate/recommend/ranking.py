"""What every ranking takes and gives."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from palate.recommend.profile import Profiles

REASON_KINDS = ("content", "proximity", "trend", "new")
NO_ROW = -1
# Lists are cheapest in batches of this many. The exact search gives each a byte of a cache line.
BATCH_SIZE = 64


class Ranked(NamedTuple):
    """One list per profile, best first, in arrays (lists, k). List `i` has `lengths[i]` places."""

    lengths: NDArray[np.int32]
    rows: NDArray[np.int32]
    scores: NDArray[np.float32]
    because_kinds: NDArray[np.int8]  # indices into REASON_KINDS
    because_rows: NDArray[np.int32]  # a met item, or NO_ROW


class Ranking(Protocol):
    def rank(self, profiles: Profiles, k: int, allowed: NDArray[np.bool_], now: float) -> Ranked:
        """Each profile's best `k` unmet items, among the catalog rows that are `allowed`."""

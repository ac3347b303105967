"""What every ranking takes and gives."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from palate.recommend.query import Query

REASON_KINDS = ("content", "proximity", "trend", "new", "repeat")
NO_ROW = NO_REASON = -1
# Lists are cheapest in batches of this many. The exact search gives each a byte of a cache line.
BATCH_SIZE = 64


class Ranked(NamedTuple):
    """One list per profile, best first, in arrays (lists, k). List `i` has `lengths[i]` places."""

    lengths: NDArray[np.int32]
    rows: NDArray[np.int32]
    scores: NDArray[np.float32]
    because_kinds: NDArray[np.int8]  # indices into REASON_KINDS, or NO_REASON
    because_rows: NDArray[np.int32]  # a met item, or NO_ROW

    @property
    def places(self) -> tuple[NDArray[Any], ...]:
        """The arrays that have a value for each place."""
        return self[1:]

    def widened(self, k: int) -> "Ranked":
        """With room for `k` places."""
        extra = k - self.rows.shape[1]
        if extra <= 0:
            return self
        wide = [np.hstack([part, np.zeros((len(part), extra), part.dtype)]) for part in self.places]
        return Ranked(self.lengths, *wide)

    def page(self, offset: int, k: int) -> "Ranked":
        lengths = (self.lengths - offset).clip(0, k)
        return Ranked(lengths, *[part[:, offset : offset + k] for part in self.places])


class Ranking(Protocol):
    def rank(self, query: "Query") -> Ranked:
        """One tier of each of the query's lists."""

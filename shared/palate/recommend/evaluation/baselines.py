"""The rankings that ignore taste: what was liked most, ever or lately."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import grown
from palate.recommend.catalog import Catalog
from palate.recommend.profile import Profile

# In likes, across all users.
HALF_LIVES = (5, 15, 50, 150, 500, 1_500, 5_000, 15_000, 50_000)


class Popularity:
    """Counts each user's first like of each item, in all and at each half-life."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._rates = np.array([0.0, *(1 / half_life for half_life in HALF_LIVES)])
        self._clock = 0
        self._indices: dict[int, int] = {}
        self._keys = np.zeros(0, np.int64)
        # log2 of a count that is scaled up with time, so that nothing else needs scaling down.
        self._log_counts = np.zeros((0, len(self._rates)))

    def count(self, key: int) -> None:
        index = self._indices.setdefault(key, len(self._indices))
        self._keys = grown(self._keys, index + 1)
        self._log_counts = grown(self._log_counts, index + 1, -np.inf)
        self._clock += 1
        self._keys[index] = key
        self._log_counts[index] = np.logaddexp2(self._log_counts[index], self._clock * self._rates)

    def best(
        self, profile: Profile, k: int, allowed: NDArray[np.bool_], half_lives: Sequence[int | None]
    ) -> list[list[str]]:
        """The `k` most liked unmet items at each half-life. None counts all likes alike."""
        catalog = self._catalog
        is_unmet = np.append(allowed, False)  # NO_ROW (-1) indexes the appended False
        is_unmet[catalog.rows_of(profile.met["key"])] = False
        rows = catalog.rows_of(self._keys[: len(self._indices)])
        (listable,) = is_unmet[rows].nonzero()
        lists = []
        for half_life in half_lives:
            negated = -self._log_counts[listable, (None, *HALF_LIVES).index(half_life)]
            top = np.argpartition(negated, k)[:k] if len(negated) > k else np.arange(len(negated))
            lists.append([catalog.ids[row] for row in rows[listable[top[negated[top].argsort()]]]])
        return lists

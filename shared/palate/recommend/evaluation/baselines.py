"""The rankings that ignore taste: what was liked most, ever or lately."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import grown
from palate.recommend.catalog import Catalog
from palate.recommend.profile import Profile

# In likes, across all users.
HALF_LIVES = (5, 15, 50, 150, 500, 1_500, 5_000, 15_000, 50_000)


class Charts:
    """Counts each user's first like of each item, in all and at each half-life."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._rates = np.array([0.0, *(1 / half_life for half_life in HALF_LIVES)])
        self._clock = 0
        self._places: dict[int, int] = {}
        self._keys = np.zeros(0, np.int64)
        # log2 of a count that is scaled up with time, so that nothing else needs scaling down.
        self._heat = np.zeros((0, len(self._rates)))

    def count(self, key: int) -> None:
        place = self._places.setdefault(key, len(self._places))
        self._keys, self._heat = grown(self._keys, place + 1), grown(self._heat, place + 1, -np.inf)
        self._clock += 1
        self._keys[place] = key
        self._heat[place] = np.logaddexp2(self._heat[place], self._clock * self._rates)

    def best(
        self, profile: Profile, k: int, allowed: NDArray[np.bool_], half_lives: Sequence[int | None]
    ) -> list[list[str]]:
        """The `k` most liked unmet items at each half-life. None counts all likes alike."""
        catalog = self._catalog
        open_rows = np.append(allowed, False)  # NO_ROW lands on the last
        open_rows[catalog.rows_of(profile.met["key"])] = False
        rows = catalog.rows_of(self._keys[: len(self._places)])
        (places,) = open_rows[rows].nonzero()
        lists = []
        for half_life in half_lives:
            cold = -self._heat[places, (None, *HALF_LIVES).index(half_life)]
            top = np.argpartition(cold, k)[:k] if len(cold) > k else np.arange(len(cold))
            lists.append([catalog.ids[row] for row in rows[places[top[cold[top].argsort()]]]])
        return lists

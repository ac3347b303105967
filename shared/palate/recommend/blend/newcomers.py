"""When each item appeared, and the latest to do so, which no like can nominate yet."""

import numpy as np
from numpy.typing import NDArray

from palate.recommend.arrays import Rows, grown
from palate.recommend.catalog import Catalog
from palate.recommend.vectors import Floats

LATEST = 256
# A list considers this many of the very latest, and as many of the others.
CONSIDERED = 4


class Newcomers:
    """`born` is a row's `published_at`, or else when it arrived, or NaN if it was there first."""

    def __init__(self, catalog: Catalog) -> None:
        self.born: Floats = np.zeros(0)
        self._catalog = catalog
        self._arrived_at: Floats = np.zeros(0)
        self._latest: Rows = np.zeros(0, np.int32)

    def update(self, changed: Rows, since: int, now: float) -> None:
        """Take in the rows that changed after revision `since`, which is 0 the first time."""
        catalog = self._catalog
        self.born = grown(self.born, len(catalog.ids), np.nan)
        self._arrived_at = grown(self._arrived_at, len(catalog.ids), np.nan)
        if since:
            self._arrived_at[changed[catalog.arrived[changed] > since]] = now
        published = catalog.published_at[changed]
        self.born[changed] = np.where(np.isnan(published), self._arrived_at[changed], published)

        rows = np.union1d(self._latest, changed[~np.isnan(self.born[changed])])
        appeared = np.fmax(self.born[rows], self._arrived_at[rows])
        self._latest = rows[np.lexsort((-catalog.arrived[rows], -appeared))[:LATEST]]

    def considered(self, seeds: NDArray[np.int64]) -> Rows:
        """Some latest rows for each seed. Over many seeds every one of them comes first."""
        count = len(self._latest)
        if not count:
            return np.zeros((len(seeds), 0), np.int32)
        steps = np.arange(2 * CONSIDERED)
        return self._latest[(seeds[:, None] * (steps < CONSIDERED) + steps % CONSIDERED) % count]

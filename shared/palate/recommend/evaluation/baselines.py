"""The rankings that only count: what was liked most, ever or lately, and by the user."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import nlargest
from itertools import compress

import numpy as np

from palate.kernels.arrays import Flags, grown
from palate.recommend.catalog import Catalog
from palate.recommend.items.availability import keys_of
from palate.recommend.profile import VISIT_GAP_SECONDS
from palate.times import DAY_SECONDS

# In likes, across all users.
HALF_LIVES = (5, 15, 50, 150, 500, 1_500, 5_000, 15_000, 50_000)
FAVOURITES_HALF_LIFE_SECONDS = 120 * DAY_SECONDS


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

    def trend(self, keys: Iterable[int], half_life: int) -> list[float]:
        """A number for each item that rises with its count at this half-life."""
        counts, indices = self._log_counts[:, 1 + HALF_LIVES.index(half_life)], self._indices
        return [counts[indices[key]] if key in indices else -np.inf for key in keys]

    def best(self, k: int, allowed: Flags, half_lives: Sequence[int | None]) -> list[list[str]]:
        """The `k` most liked allowed items at each half-life. None counts all likes alike."""
        catalog = self._catalog
        rows = catalog.rows_of(self._keys[: len(self._indices)])
        (listable,) = np.append(allowed, False)[rows].nonzero()  # NO_ROW (-1) indexes the False
        lists = []
        for half_life in half_lives:
            negated = -self._log_counts[listable, (None, *HALF_LIVES).index(half_life)]
            top = np.argpartition(negated, k)[:k] if len(negated) > k else np.arange(len(negated))
            lists.append([catalog.ids[row] for row in rows[listable[top[negated[top].argsort()]]]])
        return lists


class Favourites:
    """Each user's own items, by the number of visits that liked them, the recent counting most."""

    def __init__(self, catalog: Catalog, popularity: Popularity) -> None:
        self._catalog, self._popularity = catalog, popularity
        # By user and item: log2 of a count that is scaled up with time, and when it last rose.
        self._counts: dict[str, dict[str, tuple[float, int]]] = defaultdict(dict)

    def count(self, user_id: str, item_id: str, time: int) -> None:
        """With no time, every like counts."""
        own = self._counts[user_id]
        count, last = own.get(item_id, (-np.inf, 0))
        if not time or time - last >= VISIT_GAP_SECONDS:
            count, last = np.logaddexp2(count, time / FAVOURITES_HALF_LIFE_SECONDS), time
        own[item_id] = count, last

    def best(self, user_id: str, k: int, listable: Flags, half_life: int) -> list[str]:
        """Ties, such as the items of one order, are broken by their trend at this half-life."""
        own = self._counts[user_id]
        keys = keys_of(list(own))
        trends = self._popularity.trend(keys.tolist(), half_life)
        ranked = zip(own.values(), trends, own, strict=True)
        is_listable = np.append(listable, False)[self._catalog.rows_of(keys)]
        return [item_id for *_, item_id in nlargest(k, compress(ranked, is_listable))]

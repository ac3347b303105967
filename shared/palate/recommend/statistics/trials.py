"""To how many users each new item was shown before anyone read it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.recommend.catalog import Catalog
from palate.recommend.ranking import NO_ROW
from palate.recommend.statistics.graph import NO_SLOT
from palate.recommend.statistics.items import ItemStatistics
from palate.recommend.users.impressions import Showing

MAX_ITEMS = 10_000  # those shown most lately


def first_showings(
    showings: Sequence[Showing], catalog: Catalog, statistics: ItemStatistics, now: float
) -> bytes:
    """The keys of the unread new items, once for each user who had not been shown them yet."""
    if not showings or not len(new := catalog.new_items(now).rows):
        return b""
    unread = new[statistics.join(catalog).slots[new] == NO_SLOT]
    keys = np.frombuffer(b"".join(showing.item_keys for showing in showings), "<i8")
    ends = np.cumsum([len(showing.item_keys) // keys.itemsize for showing in showings])
    (places,) = np.isin(catalog.rows_of(keys), unread).nonzero()
    owners = ends.searchsorted(places, "right").tolist()
    pairs = dict.fromkeys(zip(owners, (keys[at].tobytes() for at in places), strict=True))
    return b"".join(key for owner, key in pairs if key not in showings[owner].shown_before)


class Trials:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._users: dict[int, int] = {}  # by item key, the least recently shown first
        self._by_row: NDArray[np.int64] | None = None
        self._row_changes = catalog.row_changes

    def count(self, item_keys: bytes) -> None:
        for key in np.frombuffer(item_keys, "<i8").tolist():
            self._users[key], self._by_row = self._users.pop(key, 0) + 1, None
            if len(self._users) > MAX_ITEMS:
                del self._users[next(iter(self._users))]

    def by_row(self) -> NDArray[np.int64]:
        catalog = self._catalog
        if self._by_row is None or self._row_changes != catalog.row_changes:
            keys, users = self._pairs().T
            rows, self._row_changes = catalog.rows_of(keys.copy()), catalog.row_changes
            self._by_row = np.zeros(len(catalog.ids), np.int64)
            self._by_row[rows[rows != NO_ROW]] = users[rows != NO_ROW]
        return self._by_row

    def dump(self) -> bytes:
        return self._pairs().tobytes()

    def load(self, data: bytes) -> None:
        self._users, self._by_row = dict(np.frombuffer(data, "<i8").reshape(-1, 2).tolist()), None

    def _pairs(self) -> NDArray[np.int64]:
        return np.array(list(self._users.items()), "<i8").reshape(-1, 2)

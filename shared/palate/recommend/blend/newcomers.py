"""When each item appeared, and the latest to do so, which no like can nominate yet."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows, grown
from palate.recommend.blend.memory import NOBODY, Memory, slot_of
from palate.recommend.catalog import Catalog
from palate.recommend.table import Table
from palate.recommend.vectors import Floats

LATEST = 256
# A list considers this many of the very latest, and as many of the others.
CONSIDERED = 4
NEW_SECONDS = 2 * 86_400
# An import is taken to go on for this long after three quarters of the catalog have arrived.
MIN_TAIL_SECONDS, MAX_TAIL_SECONDS = 1.0, 3_600.0
SAMPLED_ARRIVALS = 1_000


class Newcomers:
    """`born` is a row's `published_at` once that has come, or else its arrival, or NaN.

    An arrival counts only if it is later than the bulk of the catalog's.
    """

    def __init__(self, catalog: Catalog, memory: Memory) -> None:
        self.born: Floats = np.zeros(0)
        self._catalog, self._memory = catalog, memory
        self._arrived_at: Floats = np.zeros(0)  # NaN for a free row
        self._new: Rows = np.zeros(0, np.int32)  # latest first
        self._new_until: Floats = np.zeros(0)
        self._holds_from = self._holds_until = 0.0

    def update(self, changed: Rows, since: int, now: float) -> None:
        """Take in the rows that changed after revision `since`, which is 0 the first time."""
        catalog = self._catalog
        self._arrived_at = grown(self._arrived_at, len(catalog.ids), np.nan)
        arrived = changed[catalog.arrived[changed] > since]
        stated = catalog.arrived_at[arrived]
        self._arrived_at[arrived] = np.where(np.isnan(stated), now if since else 0.0, stated)
        self._arrived_at[changed[catalog.rows_of(catalog.keys[changed]) != changed]] = np.nan
        self._holds_until = -np.inf

    def advance(self, now: float) -> None:
        """Date the rows again if the catalog has changed, or a `published_at` has come."""
        if self._holds_from <= now < self._holds_until:
            return
        catalog, size = self._catalog, len(self._catalog.ids)
        published, arrived = catalog.published_at[:size], self._arrived_at[:size]
        self._holds_from = now
        self._holds_until = published.min(where=published > now, initial=np.inf)
        arrived = np.where(arrived > _end_of_bulk(arrived), arrived, np.nan)
        self.born = np.where(published <= now, published, arrived)

        until = np.fmax(self.born, arrived) + NEW_SECONDS
        rows = np.flatnonzero(until > now).astype(np.int32)
        self._new = rows[np.lexsort((-catalog.arrived[rows], -until[rows]))]
        self._new_until = until[self._new]

    def considered(self, seeds: NDArray[np.int64], allowed: NDArray[np.bool_], now: float) -> Rows:
        """Some latest rows for each seed. Over many seeds every one of them comes first."""
        keys = self._catalog.keys
        latest = _unread(self._new, self._new_until, now, allowed, keys, self._memory.slots)
        if not len(latest):
            return np.zeros((len(seeds), 0), np.int32)
        steps = np.arange(2 * CONSIDERED)
        return latest[(seeds[:, None] * (steps < CONSIDERED) + steps % CONSIDERED) % len(latest)]


def _end_of_bulk(arrivals: Floats) -> float:
    """Tukey's upper fence, kept close enough that a catalog which grew for years has news too."""
    arrivals = arrivals[~np.isnan(arrivals)]
    sample = np.sort(arrivals[:: 1 + len(arrivals) // SAMPLED_ARRIVALS])
    if not len(sample):
        return np.inf
    lower, upper = sample[len(sample) // 4], sample[3 * (len(sample) - 1) // 4]
    return float(upper + min(max(1.5 * (upper - lower), MIN_TAIL_SECONDS), MAX_TAIL_SECONDS))


@kernel
def _unread(
    rows: Rows,
    until: Floats,
    now: float,
    allowed: NDArray[np.bool_],
    keys: NDArray[np.int64],
    slots: Table,
) -> Rows:
    """The first of these rows that are still new, allowed and unread."""
    found, count = np.empty(LATEST, np.int32), 0
    for place in range(len(rows)):
        if count == LATEST or until[place] <= now:
            break
        found[count] = row = rows[place]
        if allowed[row] and slot_of(slots, keys[row]) == NOBODY:
            count += 1
    return found[:count]

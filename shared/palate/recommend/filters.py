"""Which rows a list may hold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Ragged, Rows, grown, keys_of, put_keys
from palate.kernels.compiling import kernel
from palate.kernels.table import ABSENT, Table, look_up, set_of
from palate.recommend.vectors import Floats
from palate.records import Filters, Item


class Listings:
    """What decides whether each row can be recommended."""

    def __init__(self) -> None:
        self.listed_until: Floats = np.zeros(0)  # -inf if hidden or erased, inf if never expiring
        self.published_at: Floats = np.zeros(0)
        self.tags = Ragged(np.dtype(np.int64))
        self._withdrawals = 0
        self._counted_until, self._next_expiry = -np.inf, np.inf

    def put(self, rows: Rows, items: Sequence[Item | None]) -> None:
        put_keys(self.tags, rows, [set(item.tags or ()) if item else () for item in items])
        self.listed_until = grown(self.listed_until, len(self.tags.spans), -np.inf)
        self.published_at = grown(self.published_at, len(self.tags.spans), np.nan)
        self.published_at[rows] = np.array([item and item.published_at for item in items], float)

        until = np.array([_listed_until(item) for item in items], float)
        listed = until > self._counted_until
        self._withdrawals += int((~listed & (self.listed_until[rows] > self._counted_until)).sum())
        self._next_expiry = until.min(where=listed, initial=self._next_expiry)
        self.listed_until[rows] = until

    def withdrawals(self, now: float) -> int:
        if now >= self._next_expiry:
            until = self.listed_until
            self._withdrawals += int(((until > self._counted_until) & (until <= now)).sum())
            self._next_expiry = until.min(where=until > now, initial=np.inf)
        self._counted_until = max(self._counted_until, now)
        return self._withdrawals


def _listed_until(item: Item | None) -> float:
    if item is None or not item.available:
        return -np.inf
    return np.inf if item.expires_at is None else item.expires_at


class Mask:
    """The rows that pass some filters, kept up as items change and time passes."""

    def __init__(self, filters: Filters) -> None:
        self.revision = 0
        self._allowed: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self._required = set_of(keys_of(filters.require_tags))
        self._excluded = set_of(keys_of(filters.exclude_tags))
        self._filters = filters
        self._deadlines: Floats = np.zeros(0)  # when each row stops passing
        self._holds_from, self._holds_until = -np.inf, np.inf

    def revise(self, listings: Listings, rows: Rows) -> None:
        """Judge these rows again."""
        deadlines, filters = listings.listed_until[rows], self._filters
        if filters.max_age_seconds is not None:
            too_old_at = np.nextafter(listings.published_at[rows] + filters.max_age_seconds, np.inf)
            deadlines = np.minimum(deadlines, np.nan_to_num(too_old_at, nan=-np.inf))
        if filters.require_tags or filters.exclude_tags:
            needed = len(set(filters.require_tags))
            passed = _tags_pass(*listings.tags.runs, rows, self._required, needed, self._excluded)
            deadlines[~passed] = -np.inf
        self._deadlines = grown(self._deadlines, len(listings.listed_until), -np.inf)
        self._allowed = grown(self._allowed, len(self._deadlines))
        self._deadlines[rows] = deadlines
        self._judge(rows, self._holds_from)

    def at(self, now: float) -> NDArray[np.bool_]:
        if not self._holds_from <= now < self._holds_until:
            self._holds_from, self._holds_until = -np.inf, np.inf
            self._judge(slice(None), now)
        return self._allowed

    def _judge(self, rows: Rows | slice, now: float) -> None:
        """Set the mask, and narrow the time for which it holds to between two deadlines."""
        deadlines = self._deadlines[rows]
        self._allowed[rows] = ahead = deadlines > now
        self._holds_from = deadlines.max(where=~ahead, initial=self._holds_from)
        self._holds_until = deadlines.min(where=ahead, initial=self._holds_until)


@kernel
def _tags_pass(
    spans: NDArray[np.int64],
    tags: NDArray[np.int64],
    rows: Rows,
    required: Table,
    needed: int,
    excluded: Table,
) -> NDArray[np.bool_]:
    passed = np.empty(len(rows), np.bool_)
    for place in range(len(rows)):
        found = barred = 0
        for position in range(spans[rows[place], 0], spans[rows[place], 1]):
            found += look_up(required, tags[position]) != ABSENT
            barred += look_up(excluded, tags[position]) != ABSENT
        passed[place] = found == needed and not barred
    return passed

"""Which rows a list may hold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Ragged, Rows
from palate.recommend.keys import key_of
from palate.records import Filters


class Listings(NamedTuple):
    """What filters look at, by row."""

    listed_until: NDArray[np.float64]  # -inf if hidden or erased, inf if it never expires
    published_at: NDArray[np.float64]
    tags: Ragged[np.int64]


class Mask:
    """The rows that pass some filters, kept up as items change and time passes."""

    def __init__(self, filters: Filters) -> None:
        self.revision = 0
        self.allowed: NDArray[np.bool_] = np.zeros(0, np.bool_)
        self._required = keys_of(filters.require_tags)
        self._excluded = keys_of(filters.exclude_tags)
        self._max_age = filters.max_age_seconds
        self._deadlines = np.zeros(0)
        self._holds_from, self._holds_until = -np.inf, np.inf

    def revise(self, listings: Listings, rows: Rows) -> None:
        """Judge these rows again."""
        deadlines = listings.listed_until[rows]
        if self._max_age is not None:
            too_old_at = np.nextafter(listings.published_at[rows] + self._max_age, np.inf)
            deadlines = np.minimum(deadlines, np.nan_to_num(too_old_at, nan=-np.inf))
        if len(self._required) or len(self._excluded):
            tags = listings.tags
            passed = _tags_pass(tags.spans, tags.values, rows, self._required, self._excluded)
            deadlines[~passed] = -np.inf
        if missing := len(listings.listed_until) - len(self._deadlines):
            self._deadlines = np.append(self._deadlines, np.full(missing, -np.inf))
            self.allowed = np.append(self.allowed, np.zeros(missing, np.bool_))
        self._deadlines[rows] = deadlines
        self._judge(rows, self._holds_from)

    def at(self, now: float) -> NDArray[np.bool_]:
        if not self._holds_from <= now < self._holds_until:
            self._holds_from, self._holds_until = -np.inf, np.inf
            self._judge(slice(None), now)
        return self.allowed

    def _judge(self, rows: Rows | slice, now: float) -> None:
        """Set the mask, and narrow the time for which it holds to between two deadlines."""
        deadlines = self._deadlines[rows]
        self.allowed[rows] = ahead = deadlines > now
        self._holds_from = deadlines.max(where=~ahead, initial=self._holds_from)
        self._holds_until = deadlines.min(where=ahead, initial=self._holds_until)


def keys_of(names: "list[str] | tuple[str, ...]") -> NDArray[np.int64]:
    return np.array([key_of(name) for name in names], np.int64)


@kernel
def _tags_pass(
    spans: NDArray[np.int64],
    tags: NDArray[np.int64],
    rows: Rows,
    required: NDArray[np.int64],
    excluded: NDArray[np.int64],
) -> NDArray[np.bool_]:
    passed = np.empty(len(rows), np.bool_)
    for position, row in enumerate(rows):
        found = barred = 0
        for tag in tags[spans[row, 0] : spans[row, 1]]:
            for key in required:
                found += key == tag
            for key in excluded:
                barred += key == tag
        passed[position] = found == len(required) and not barred
    return passed

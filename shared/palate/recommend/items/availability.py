"""Which rows a list may hold."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Floats, Ragged, RaggedKeys, Rows, grown, indices
from palate.kernels.compiling import kernel
from palate.kernels.table import ABSENT, Table, look_up, set_of
from palate.recommend.keys import key_of
from palate.records import Filters, Item


def keys_of(names: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(key_of, names), np.int64)


def put_keys(ragged: Ragged[np.int64], rows: Rows, names: Sequence[Collection[str]]) -> None:
    """Give each row the keys of its names."""
    ragged.put(rows, [*map(len, names)], keys_of(chain.from_iterable(names)))


class Availability:
    """What decides whether each row can be recommended."""

    def __init__(self) -> None:
        self.available_until: Floats = np.zeros(0)  # -inf if hidden or erased, inf if no expiry
        self.published_at: Floats = np.zeros(0)
        self.tags = Ragged(np.dtype(np.int64))
        self._withdrawals = 0
        self._counted_until, self._next_expiry = -np.inf, np.inf

    def put(self, rows: Rows, items: Sequence[Item | None]) -> None:
        put_keys(self.tags, rows, [set(item.tags or ()) if item else () for item in items])
        self.available_until = grown(self.available_until, len(self.tags.spans), -np.inf)
        self.published_at = grown(self.published_at, len(self.tags.spans), np.nan)
        published = np.array([item and item.published_at for item in items], float)
        # A date that moves into the future puts an item that may be listed under embargo.
        is_postponed = (published > self._counted_until) & (published != self.published_at[rows])
        self.published_at[rows] = published

        until = np.array([_available_until(item) for item in items], float)
        listed = until > self._counted_until
        were_listed = self.available_until[rows] > self._counted_until
        self._withdrawals += int((were_listed & (~listed | is_postponed)).sum())
        self._next_expiry = until.min(where=listed, initial=self._next_expiry)
        self.available_until[rows] = until

    def is_available(self, rows: Rows | slice, now: float) -> Flags:
        return (self.available_until[rows] > now) & ~(self.published_at[rows] > now)

    def withdrawals(self, now: float) -> int:
        """How often an available item has been hidden, erased or postponed, or has expired."""
        if now >= self._next_expiry:
            until = self.available_until
            self._withdrawals += int(((until > self._counted_until) & (until <= now)).sum())
            self._next_expiry = until.min(where=until > now, initial=np.inf)
        self._counted_until = max(self._counted_until, now)
        return self._withdrawals


def _available_until(item: Item | None) -> float:
    if item is None or not item.available:
        return -np.inf
    return np.inf if item.expires_at is None else item.expires_at


class Mask:
    """The rows that pass some filters, kept up as items change and time passes."""

    def __init__(self, filters: Filters) -> None:
        self.revision = 0
        self._allowed: Flags = np.zeros(0, np.bool_)
        self._required = set_of(keys_of(filters.require_tags))
        self._excluded = set_of(keys_of(filters.exclude_tags))
        self._filters = filters
        self._starts: Floats = np.zeros(0)  # when each row starts to pass, or NaN
        self._deadlines: Floats = np.zeros(0)  # and when it stops
        self._valid_from, self._valid_until = -np.inf, np.inf

    def update(self, availability: Availability, rows: Rows) -> None:
        """Test these rows against the filters again."""
        deadlines, filters = availability.available_until[rows], self._filters
        if filters.max_age_seconds is not None:
            last_moment = availability.published_at[rows] + filters.max_age_seconds
            too_old_at = np.nextafter(last_moment, np.inf)
            deadlines = np.minimum(deadlines, np.nan_to_num(too_old_at, nan=-np.inf))
        if filters.require_tags or filters.exclude_tags:
            tags, needed = availability.tags.arrays, len(set(filters.require_tags))
            passed = _tags_pass(tags, rows, self._required, needed, self._excluded)
            deadlines[~passed] = -np.inf
        self._deadlines = grown(self._deadlines, len(availability.available_until), -np.inf)
        self._allowed = grown(self._allowed, len(self._deadlines))
        self._starts = grown(self._starts, len(self._deadlines), np.nan)
        self._starts[rows], self._deadlines[rows] = availability.published_at[rows], deadlines
        self._apply_times(rows, self._valid_from)

    def at(self, now: float) -> Flags:
        if not self._valid_from <= now < self._valid_until:
            self._valid_from, self._valid_until = -np.inf, np.inf
            self._apply_times(slice(None), now)
        return self._allowed

    def _apply_times(self, rows: Rows | slice, now: float) -> None:
        """Set these rows of the mask, which is then valid only until the next start or deadline."""
        starts, deadlines = self._starts[rows], self._deadlines[rows]
        self._allowed[rows] = (deadlines > now) & ~(starts > now)
        for times in (starts, deadlines):
            self._valid_from = times.max(where=times <= now, initial=self._valid_from)
            self._valid_until = times.min(where=times > now, initial=self._valid_until)


@kernel
def _tags_pass(
    tags: RaggedKeys, rows: Rows, required: Table, needed: int, excluded: Table
) -> Flags:
    """For each of `rows`, whether it has all `needed` required tags and no excluded one."""
    (spans, keys), passed = tags, np.empty(len(rows), np.bool_)
    for at in range(len(rows)):
        found = barred = 0
        for position in indices(spans, rows[at]):
            found += look_up(required, keys[position]) != ABSENT
            barred += look_up(excluded, keys[position]) != ABSENT
        passed[at] = found == needed and not barred
    return passed

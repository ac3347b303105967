"""When each item appeared, and the latest to do so, which no like can nominate yet."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.table import Table
from palate.recommend.blend.memory import NOBODY, slot_of
from palate.recommend.blend.timeline import Entries, Timeline
from palate.recommend.catalog import Catalog
from palate.recommend.vectors import Floats

LATEST = 256
# A list considers this many of the very latest, and as many of the others.
CONSIDERED = 4
NEW_SECONDS = 2 * 86_400
# The timelines reach this much further back, as callers' times are seldom quite in order.
SLACK_SECONDS = 3_600
# An import is taken to go on for this long after three quarters of the catalog have arrived.
MIN_TAIL_SECONDS, MAX_TAIL_SECONDS = 1.0, 3_600.0
SAMPLED_ARRIVALS = 1_000


class Dates(NamedTuple):
    """A `published_at` counts once it has come, and an arrival if it is after the bulk's."""

    published_at: Floats
    arrived_at: Floats
    end_of_bulk: float
    now: float


class Newcomers:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._published, self._arrived = Timeline(), Timeline()
        self._end_of_bulk = np.inf
        self._horizon = -np.inf  # the timelines may have dropped any entry up to this

    def update(self, changed: Rows, since: int, now: float) -> None:
        """Take in the rows that changed after revision `since`, which is 0 the first time."""
        catalog, after = self._catalog, now - NEW_SECONDS - SLACK_SECONDS
        self._horizon = max(self._horizon, after)
        changed = changed[catalog.arrived[changed].argsort()]
        self._published.put(changed, catalog.published_at[changed], after)
        erased = catalog.rows_of(catalog.keys[changed]) != changed
        came_or_went = erased | (catalog.arrived[changed] > since)
        if came_or_went.any():
            stated = catalog.arrived_at[changed]
            times = np.where(np.isnan(stated), now if since else 0.0, stated)
            times[erased] = np.nan
            self._arrived.put(changed[came_or_went], times[came_or_went], after)
            self._end_of_bulk = _end_of_bulk(self._arrived.times[: len(catalog.ids)])

    def timelines(self, now: float) -> tuple[Entries, Entries]:
        if now - NEW_SECONDS < self._horizon:  # The clock has gone back.
            self._horizon = now - NEW_SECONDS - SLACK_SECONDS
            rows = self._catalog.arrived[: len(self._catalog.ids)].argsort().astype(np.int32)
            self._published.put_again(rows, self._horizon)
            self._arrived.put_again(rows, self._horizon)
        return self._published.entries, self._arrived.entries

    def dates(self, now: float) -> Dates:
        return Dates(self._published.times, self._arrived.times, self._end_of_bulk, float(now))


def _end_of_bulk(arrivals: Floats) -> float:
    """Tukey's upper fence, kept close enough that a catalog which grew for years has news too."""
    sample = arrivals[:: 1 + len(arrivals) // SAMPLED_ARRIVALS]
    sample = np.sort(sample[~np.isnan(sample)])
    if not len(sample):
        return np.inf
    lower, upper = sample[len(sample) // 4], sample[3 * (len(sample) - 1) // 4]
    return float(upper + min(max(1.5 * (upper - lower), MIN_TAIL_SECONDS), MAX_TAIL_SECONDS))


@step
def born(dates: Dates, row: int) -> float:
    """The row's `published_at` if that counts, or else its arrival, or NaN."""
    published, arrived = dates.published_at[row], dates.arrived_at[row]
    if published <= dates.now:
        return float(published)
    return float(arrived) if arrived > dates.end_of_bulk else np.nan


@step
def list_newcomers(
    dates: Dates,
    timelines: tuple[Entries, Entries],
    allowed: NDArray[np.bool_],
    keys: NDArray[np.int64],
    slots: Table,
    latest: Rows,
) -> int:
    """Write the LATEST rows that are new, allowed and unread, each by the later of its dates."""
    published, arrived = timelines
    publications = np.searchsorted(published.times, dates.now, side="right")
    count, arrivals = 0, len(arrived.rows)
    while count < LATEST:
        publication = published.times[publications - 1] if publications else -np.inf
        arrival = arrived.times[arrivals - 1] if arrivals else -np.inf
        arrival = arrival if arrival > dates.end_of_bulk else -np.inf
        if max(publication, arrival) <= dates.now - NEW_SECONDS:
            break
        if arrival >= publication:
            arrivals -= 1
            row = arrived.rows[arrivals]
            stated = dates.published_at[row]
            is_later = dates.arrived_at[row] == arrival and not arrival < stated <= dates.now
        else:
            publications -= 1
            row = published.rows[publications]
            came = dates.arrived_at[row]
            came_later = came >= publication and came > dates.end_of_bulk
            is_later = dates.published_at[row] == publication and not came_later
        if is_later and allowed[row] and slot_of(slots, keys[row]) == NOBODY:
            latest[count] = row
            count += 1
    return count


@step
def considered(latest: Rows, turn: int, which: int) -> int:
    """One of the 2 * CONSIDERED rows of a turn. Over many turns, every row is number 0."""
    return int(latest[(turn * (which < CONSIDERED) + which % CONSIDERED) % len(latest)])

"""The items that each user was shown and has ignored. Each is demoted, then rests, then returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Rows, Spans, indices, spans_of
from palate.kernels.compiling import kernel
from palate.kernels.table import Table, look_up
from palate.recommend.catalog import Catalog
from palate.recommend.lists.met import RowsByList
from palate.recommend.profile import Profile
from palate.recommend.ranking import NO_ROW
from palate.recommend.users.impressions import ATTENTION, SHOWN, entries
from palate.times import DAY_SECONDS

DEFAULT_MAX_IMPRESSIONS = 5
REST_SECONDS = 7 * DAY_SECONDS  # a resting item is left out until this long after it was shown
# An impression counts towards a rest for this long, and its part in fading shrinks to 0 by then.
MEMORY_SECONDS = 30 * DAY_SECONDS


class Ignored(NamedTuple):
    """For each list, the distinct rows that its user has ignored."""

    spans: Spans
    rows: Rows
    fading: Float32s  # how often, as a share of `max_impressions`. Old and low ones count less
    is_resting: NDArray[np.bool_]


def find_ignored(
    users: Sequence[Profile], catalog: Catalog, now: float, max_impressions: int | None
) -> Ignored | None:
    """None if no user has been shown anything."""
    parts = [user.shown for user in users]
    if not any(parts):
        return None
    spans = spans_of([len(part) // SHOWN.itemsize for part in parts])
    most = max_impressions or DEFAULT_MAX_IMPRESSIONS
    return _ignored(entries(b"".join(parts)), spans, catalog.table, len(catalog.ids), now, most)


@kernel
def _ignored(
    shown: NDArray[np.void], spans: Spans, table: Table, size: int, now: float, most: int
) -> Ignored:
    """`shown` holds every user's impressions, which `spans` (users, 2) cuts apart."""
    found_spans, rows, used = np.empty_like(spans), np.empty(len(shown), np.int32), 0
    counts, fading = np.zeros(len(shown), np.int32), np.zeros(len(shown), np.float32)
    is_recent = np.zeros(len(shown), np.bool_)
    places = np.zeros(size, np.int32)  # by row: 1 + its last index in `rows`
    for user in range(len(spans)):
        first = used
        for at in indices(spans, user):
            age = max(0.0, now - shown[at]["time"])
            row = look_up(table, shown[at]["key"])
            if row == NO_ROW or not shown[at]["ignored"] or age >= MEMORY_SECONDS:
                continue
            if places[row] <= first:
                rows[used], used = row, used + 1
                places[row] = used
            place = places[row] - 1
            counts[place] += 1
            fading[place] += (1 - age / MEMORY_SECONDS) * ATTENTION[shown[at]["position"]] / most
            is_recent[place] |= age < REST_SECONDS
        found_spans[user, 0], found_spans[user, 1] = first, used
    for place in range(used):
        is_recent[place] &= counts[place] >= most
    return Ignored(found_spans, rows[:used], fading[:used], is_recent[:used])


@kernel
def with_resting(listed: RowsByList, ignored: Ignored) -> RowsByList:
    """Each list's rows, and those that are resting for its user."""
    spans, rows = np.empty_like(ignored.spans), [np.int32(0) for _ in range(0)]
    for list_ in range(len(spans)):
        spans[list_, 0] = len(rows)
        for at in indices(listed.spans, list_):
            rows.append(listed.rows[at])
        for at in indices(ignored.spans, list_):
            if ignored.is_resting[at]:
                rows.append(ignored.rows[at])
        spans[list_, 1] = len(rows)
    return RowsByList(spans, np.array(rows, np.int32))

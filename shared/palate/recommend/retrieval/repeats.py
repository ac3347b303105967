"""The user's own items, where a list may repeat them: the latest, and then the favourites."""

import numpy as np

from palate.kernels.arrays import Rows, Spans
from palate.kernels.compiling import kernel
from palate.kernels.table import Table, look_up
from palate.recommend.blend_query import RECENT, BlendQuery
from palate.recommend.profile import MAX_COUNT, Profiles
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source
from palate.recommend.retrieval.sorting import roughly_sorted
from palate.times import DAY_SECONDS

LIMIT = 96
# An item's visits count half when the last of them was this long before the user's latest event.
HALF_AFTER_SECONDS = 90 * DAY_SECONDS


def retrieve(query: BlendQuery) -> Retrieved:
    if not query.spec.may_repeat:
        return NOTHING
    return Retrieved(*_favourites(query.profiles, query.catalog.table), query.scaled(LIMIT))


SOURCE = Source("repeats", retrieve)


@kernel
def _favourites(profiles: Profiles, table: Table) -> tuple[Spans, Rows]:
    (met, starts), count = profiles, len(profiles.starts) - 1
    spans, rows = np.empty((count, 2), np.int64), np.empty(len(met), np.int32)
    found, weights = np.empty(len(met), np.int32), np.empty(len(met), np.float32)
    for list_ in range(count):
        start, end = starts[list_], starts[list_ + 1]
        for ago in range(end - start):
            entry = met[end - 1 - ago]
            age = max(0.0, np.float64(met[end - 1]["time"]) - entry["time"])
            habit = max(0.5, entry["visits"]) / (1 + age / HALF_AFTER_SECONDS)
            found[ago] = look_up(table, entry["key"])
            weights[ago] = MAX_COUNT if ago < RECENT else habit
        size = roughly_sorted(found[: end - start], weights, end - start, rows[start:])
        spans[list_, 0], spans[list_, 1] = start, start + size
    return spans, rows

"""The `new` source: items by when they were published, or else by when they arrived."""

import numpy as np

from palate.kernels.arrays import Floats
from palate.kernels.compiling import kernel
from palate.recommend.query import Query
from palate.recommend.retrieval import highest
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.times import DAY_SECONDS

# The first import says nothing of an undated item's age, so those come after all others.
UNKNOWN_AGE_DAYS = 1e6


def retrieve(query: Query) -> Retrieved:
    catalog, size = query.catalog, len(query.allowed)
    dates = catalog.published_at[:size], catalog.arrived_at[:size]
    import_ended_at = catalog.new_items(query.now).import_ended_at
    return highest.for_all(query, _scores(*dates, import_ended_at, float(query.now)))


SOURCE = Source("latest", retrieve)


@kernel
def _scores(published: Floats, arrived: Floats, import_ended_at: float, now: float) -> Floats:
    """A score is 1 when the item appears, and a half after a day."""
    scores = np.empty(len(published))
    for row in range(len(scores)):
        is_undated = np.isnan(published[row])
        days = max(0.0, now - (arrived[row] if is_undated else published[row])) / DAY_SECONDS
        is_of_unknown_age = is_undated and arrived[row] <= import_ended_at
        scores[row] = 1 / (1 + days + UNKNOWN_AGE_DAYS * is_of_unknown_age)
    return scores

"""The `new` source: items by when they were published, or else by when they arrived."""

import numpy as np

from palate.recommend.query import Query
from palate.recommend.retrieval import highest
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.times import DAY_SECONDS

# The first import says nothing of an undated item's age, so those come after all others.
UNKNOWN_AGE_DAYS = 1e6


def retrieve(query: Query) -> Retrieved:
    """A score is 1 when the item appears, and a half after a day."""
    catalog, size = query.catalog, len(query.allowed)
    published, arrived = catalog.published_at[:size], catalog.arrived_at[:size]
    is_undated = np.isnan(published)
    days = (query.now - np.where(is_undated, arrived, published)).clip(0) / DAY_SECONDS
    was_imported = arrived <= catalog.new_items(query.now).import_ended_at
    days += UNKNOWN_AGE_DAYS * (is_undated & was_imported)
    return highest.for_all(query, 1 / (1 + days))


SOURCE = Source("latest", retrieve)

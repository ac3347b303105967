"""A cart's list draws on all its items: each has a share of the first ten places."""

from collections import Counter

import numpy as np

from palate.recommend.query import Query
from palate.recommend.rules.base import EMPTY, Order, Scored

PLACES = 10
# The latest SHARED_PLACES items of a context share that many places, with at most MAX_SHARE each.
SHARED_PLACES, MAX_SHARE = 9, 5


def cover_context(query: Query, scored: Scored, order: Order) -> Order:
    """Move up the best candidates from the own list of any item that has less than its share."""
    if not query.context_lists:
        return order
    # A row that is in several of those lists counts for the one that ranks it highest.
    ranked = [
        (at, i, row) for i, own in enumerate(query.context_lists) for at, row in enumerate(own)
    ]
    owners = {int(row): item for _, item, row in sorted(ranked, reverse=True)}
    share = min(MAX_SHARE, SHARED_PLACES // len(query.context_lists))

    order = order.copy()
    for own_order in order:
        is_first, counts = np.zeros(len(own_order), np.bool_), Counter[int]()
        for at, row in enumerate(scored.candidates.rows[own_order[own_order != EMPTY]].tolist()):
            if row in owners and counts[owners[row]] < share:
                counts[owners[row]] += 1
                is_first[at] = True
        is_first[np.flatnonzero(~is_first)[: PLACES - counts.total()]] = True
        own_order[:] = own_order[np.argsort(~is_first, kind="stable")]
    return order

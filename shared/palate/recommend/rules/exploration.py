"""New items get a chance: one list in four ends with a recent item that nobody has read."""

import numpy as np

from palate.recommend.query import BlendQuery
from palate.recommend.rules.base import Order, Scored
from palate.recommend.rules.diversity import defer_duplicates

MIN_LENGTH = 3
# An item that is this close to one of the user's dislikes gets no free place.
MAX_DISLIKE_COSINE = 0.1


def reserve_last_place(query: BlendQuery, scored: Scored, order: Order) -> Order:
    """Move each exploring list's first new candidate up to place k, unless it is higher."""
    (new,) = scored.candidates.came_from("new_items").nonzero()
    if query.k < MIN_LENGTH or not len(new):
        return order
    lists, firsts = np.unique(scored.candidates.lists[new], return_index=True)
    new = new[firsts]
    wanted = query.explores[lists] & (scored.features["dislike_cosine"][new] < MAX_DISLIKE_COSINE)
    lists, new, last = lists[wanted], new[wanted], query.k - 1
    if not len(lists):
        return order

    rest = order[lists, last:]
    moved = np.argsort(rest != new[:, None], axis=1, kind="stable")
    order = order.copy()
    order[lists, last:] = np.take_along_axis(rest, moved, axis=1)
    order[lists] = defer_duplicates(query, scored, order[lists])  # it may be one itself
    return order

"""New items get a chance: one list in four has a recent item that nobody has read, at place ten."""

import numpy as np

from palate.recommend.blend_query import BlendQuery
from palate.recommend.rules.base import Order, Scored
from palate.recommend.rules.diversity import defer_duplicates

MIN_PLACE = 3
# An item that is this close to one of the user's dislikes gets no exploration slot.
MAX_DISLIKE_COSINE = 0.1


def reserve_place(query: BlendQuery, scored: Scored, order: Order) -> Order:
    """Move each exploring list's first new candidate up to that place, unless it is higher."""
    place, is_reranking = query.spec.exploration_place, query.spec.candidates is not None
    if not MIN_PLACE <= place <= query.k or is_reranking or not query.is_first_tier:
        return order
    (new,) = scored.candidates.came_from("new_items").nonzero()
    if not len(new):
        return order
    lists, firsts = np.unique(scored.candidates.lists[new], return_index=True)
    new = new[firsts]
    wanted = query.explores[lists] & (scored.features["dislike_cosine"][new] < MAX_DISLIKE_COSINE)
    lists, new, above = lists[wanted], new[wanted], place - 1
    if not len(lists):
        return order

    rest, moved = order[lists, above:], order.copy()
    new_first = np.argsort(rest != new[:, None], axis=1, kind="stable")
    moved[lists, above:] = np.take_along_axis(rest, new_first, axis=1)
    # A near-duplicate of a higher item stays where it was.
    is_kept = defer_duplicates(query, scored, moved, place)[:, above] == moved[:, above]
    return np.where(is_kept[:, None], moved, order)

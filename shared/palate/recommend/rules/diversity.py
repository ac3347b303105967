"""A near-duplicate of a listed item is listed only if no other candidate is left."""

import numpy as np

from palate.kernels.arrays import Rows
from palate.kernels.compiling import kernel
from palate.recommend.query import BlendQuery
from palate.recommend.rules.base import EMPTY, Order, Scored
from palate.recommend.vectors import (
    Vectors,
    add_to_index,
    clear_index,
    cosines_with_index,
    new_index,
)


def defer_duplicates(query: BlendQuery, scored: Scored, order: Order) -> Order:
    if query.options.diversity == 0:
        return order
    vectors, max_cosine = query.catalog.corpus.truncated, 1.0 - query.options.diversity
    return _deferred(vectors, scored.candidates.rows, order, query.k, max_cosine)


@kernel
def _deferred(vectors: Vectors, rows: Rows, order: Order, k: int, max_cosine: float) -> Order:
    """`order` with near-duplicates of higher items moved to the end, until k items are kept."""
    index = new_index(vectors, min(k * vectors.max_terms, len(vectors.terms)))
    result, cosines = np.full_like(order, EMPTY), np.empty(k)
    duplicates = np.empty(order.shape[1], np.int32)
    for list_ in range(len(order)):
        kept = deferred = 0
        for position in range(order.shape[1]):
            candidate = order[list_, position]
            if candidate == EMPTY:
                break
            if kept < k:
                if cosines_with_index(index, vectors, rows[candidate], cosines) > max_cosine:
                    duplicates[deferred] = candidate
                    deferred += 1
                    continue
                add_to_index(index, vectors, rows[candidate])
            result[list_, kept] = candidate
            kept += 1
        for position in range(deferred):
            result[list_, kept + position] = duplicates[position]
        clear_index(index)
    return result

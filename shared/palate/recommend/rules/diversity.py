"""A near-duplicate of a listed item is listed only if no other candidate is left."""

import numpy as np

from palate.kernels.arrays import Rows, indices
from palate.kernels.compiling import kernel
from palate.recommend.met import RowsByList
from palate.recommend.query import Query
from palate.recommend.rules.base import EMPTY, Order, Scored
from palate.recommend.vectors import (
    Vectors,
    add_to_index,
    clear_index,
    cosines_with_index,
    new_index,
)


def defer_duplicates(query: Query, scored: Scored, order: Order, k: int | None = None) -> Order:
    if not query.diversity:
        return order
    vectors, rows = query.catalog.corpus.truncated, scored.candidates.rows
    return _deferred(vectors, query.listed, rows, order, k or query.k, 1.0 - query.diversity)


@kernel
def _deferred(
    vectors: Vectors, listed: RowsByList, rows: Rows, order: Order, k: int, max_cosine: float
) -> Order:
    """`order` with near-duplicates of higher items moved to the end, until k items are kept."""
    most = k
    for list_ in range(len(order)):
        most = max(most, k + listed.spans[list_, 1] - listed.spans[list_, 0])
    index = new_index(vectors, min(most * vectors.max_terms, len(vectors.terms)))
    result, cosines = np.full_like(order, EMPTY), np.empty(most)
    duplicates = np.empty(order.shape[1], np.int32)
    for list_ in range(len(order)):
        for at in indices(listed.spans, list_):
            add_to_index(index, vectors, listed.rows[at])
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

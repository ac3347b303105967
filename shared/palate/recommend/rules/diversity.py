"""A near-duplicate of a listed item is listed only if no other candidate is left.

Items that the same people take together, such as the colours of a set, are not duplicates.
"""

import numpy as np

from palate.kernels.arrays import Floats, Rows, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.blend_query import BlendQuery
from palate.recommend.items.vectors import (
    Vectors,
    add_to_index,
    clear_index,
    cosines_with_index,
    new_index,
)
from palate.recommend.lists.met import RowsByList
from palate.recommend.query import Query
from palate.recommend.rules.base import EMPTY, Order, Scored
from palate.recommend.statistics.graph import UNIT, weight_between
from palate.recommend.statistics.items import Statistics

# Two items go together if the edge between them has this weight, and this cosine.
MIN_WEIGHT, MIN_COSINE = 5 * UNIT, 0.03


def defer_duplicates(query: Query, scored: Scored, order: Order, k: int | None = None) -> Order:
    if not query.diversity:
        return order
    vectors, rows = query.catalog.corpus.truncated, scored.candidates.rows
    statistics = query.statistics if isinstance(query, BlendQuery) else None
    max_cosine = 1.0 - query.diversity
    return _deferred(vectors, statistics, query.listed, rows, order, k or query.k, max_cosine)


@kernel
def _deferred(
    vectors: Vectors,
    statistics: Statistics | None,
    listed: RowsByList,
    rows: Rows,
    order: Order,
    k: int,
    max_cosine: float,
) -> Order:
    """`order` with near-duplicates of higher items moved to the end, until k items are kept."""
    most = k
    for list_ in range(len(order)):
        most = max(most, k + listed.spans[list_, 1] - listed.spans[list_, 0])
    index = new_index(vectors, min(most * vectors.max_terms, len(vectors.terms)))
    result, cosines = np.full_like(order, EMPTY), np.empty(most)
    duplicates, indexed = np.empty(order.shape[1], np.int32), np.empty(most, np.int32)
    for list_ in range(len(order)):
        for at in indices(listed.spans, list_):
            indexed[index.sizes[0]] = listed.rows[at]
            add_to_index(index, vectors, listed.rows[at])
        kept = deferred = 0
        for position in range(order.shape[1]):
            candidate = order[list_, position]
            if candidate == EMPTY:
                break
            if kept < k:
                row, count = rows[candidate], index.sizes[0]
                is_duplicate = cosines_with_index(index, vectors, row, cosines) > max_cosine
                if statistics is not None and is_duplicate:
                    is_duplicate = not _goes_with_all(
                        statistics, row, indexed[:count], cosines, max_cosine
                    )
                if is_duplicate:
                    duplicates[deferred] = candidate
                    deferred += 1
                    continue
                indexed[count] = row
                add_to_index(index, vectors, row)
            result[list_, kept] = candidate
            kept += 1
        for position in range(deferred):
            result[list_, kept + position] = duplicates[position]
        clear_index(index)
    return result


@kernel_helper
def _goes_with_all(
    statistics: Statistics, row: int, others: Rows, cosines: Floats, max_cosine: float
) -> bool:
    """Whether the row goes together with each of the others whose text is too like its own."""
    items, slot = statistics.items, statistics.slots[row]
    for at in range(len(others)):
        if cosines[at] > max_cosine:
            other = statistics.slots[others[at]]
            least = MIN_COSINE * np.sqrt(items[slot]["degree"] * items[other]["degree"])
            if weight_between(statistics.edges[slot], other) < max(MIN_WEIGHT, least):
                return False
    return True

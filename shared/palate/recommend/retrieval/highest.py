"""Retrieval for a source that has a score for every row."""

from heapq import heapreplace

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Floats, Rows, spans_of
from palate.kernels.compiling import kernel
from palate.recommend.query import Query
from palate.recommend.retrieval.candidates import Retrieved


def highest(query: Query, scores: Floats, among: Rows | None = None) -> tuple[Rows, Floats]:
    """Enough of the best allowed rows to fill any list, and the requested ones, with boosts.

    Ties go by key, since workers number their rows differently, or in the `candidates`' order.
    """

    def boosted(rows: Rows | slice) -> Floats:
        return scores[rows] * query.odds(rows) if query.boosts else scores[rows]

    some, count = slice(None) if among is None else among, query.depth + query.most_excluded
    best = _best(boosted(some), query.allowed[some], query.catalog.keys[some], count)
    rows = best if among is None else among[best]
    if query.spec.candidates:
        rows = query.requested
    elif len(query.requested):
        rows = np.concatenate([rows, query.requested])
    rows = rows[np.argsort(-boosted(rows), kind="stable")]
    return rows, boosted(rows)


def for_all(query: Query, scores: Floats) -> Retrieved:
    """For scores that are the same for every list."""
    rows, own = highest(query, scores)
    limit = query.depth + len(query.requested)
    return Retrieved(spans_of([len(rows)]), rows, limit, own.astype(np.float32))


@kernel
def _best(scores: Floats, eligible: Flags, keys: NDArray[np.int64], count: int) -> Rows:
    """Up to `count` eligible rows, in falling order of score and then rising order of key."""
    heap, least = [(-np.inf, 0, -1)] * max(1, count), (-np.inf, 0, -1)
    # Backwards, since later rows are usually newer, and rising scores would each enter the heap.
    for row in range(len(eligible) - 1, -1, -1):
        if scores[row] >= least[0] and eligible[row] and (scores[row], ~keys[row], row) > least:
            heapreplace(heap, (scores[row], ~keys[row], row))
            least = heap[0]
    return np.array([row for _, _, row in sorted(heap)[::-1][:count] if row >= 0], np.int32)

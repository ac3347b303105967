"""Retrieval for a source that has a score for every row."""

import numpy as np

from palate.kernels.arrays import Flags, Floats, Rows, spans_of
from palate.recommend.query import Query
from palate.recommend.retrieval.candidates import Retrieved


def highest(query: Query, scores: Floats, eligible: Flags) -> tuple[Rows, Floats]:
    """Enough of the best eligible rows to fill any list, and the requested ones, with boosts.

    Ties go by key, since workers number their rows differently, or in the order of
    the `candidates`.
    """
    keys, count = query.catalog.keys, query.depth + query.most_excluded
    rows = np.flatnonzero(eligible).astype(np.int32)
    own = scores[rows] * query.odds(rows) if query.boosts else scores[rows]
    if len(rows) > count > 0:
        least = np.partition(own, -count)[-count]
        above, tied = rows[own > least], rows[own == least]
        room = count - len(above)
        rows = np.concatenate([above, tied[np.argpartition(keys[tied], room - 1)[:room]]])
    rows = rows[keys[rows].argsort()]
    if len(query.requested):
        rows = np.concatenate([rows[:0] if query.spec.candidates else rows, query.requested])
    own = scores[rows] * query.odds(rows)
    order = np.argsort(-own, kind="stable")
    return rows[order], own[order]


def for_all(query: Query, scores: Floats) -> Retrieved:
    """For scores that are the same for every list."""
    rows, own = highest(query, scores, query.allowed)
    return Retrieved(
        spans_of([len(rows)]), rows, query.depth + len(query.requested), own.astype(np.float32)
    )

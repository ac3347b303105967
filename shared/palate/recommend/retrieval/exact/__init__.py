"""The `content` ranking's source: an exact search for the rows with the highest cosines."""

import numpy as np

from palate.kernels.arrays import Floats, Rows, Spans, indices, matrix_spans
from palate.kernels.compiling import kernel
from palate.recommend.items.vectors import Vectors, dot
from palate.recommend.query import Query
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import NOTHING, Retrieved
from palate.recommend.retrieval.exact import by_term
from palate.recommend.retrieval.exact.by_row import RowSearch
from palate.recommend.retrieval.exact.profile_vectors import (
    LANES,
    ProfileVectors,
    profile_vectors,
    scatter,
)
from palate.recommend.retrieval.exact.top import Top


class ExactSearch:
    """Takes the cheaper of two searches, which give the same lists.

    Both skip the rows that the pipeline would drop, or their best k would not fill a list.
    """

    def __init__(self) -> None:
        self._by_row = RowSearch()

    def __call__(self, query: Query) -> Retrieved:
        catalog, shape = query.catalog, (len(query), query.depth)
        top = Top(np.full(shape, NO_ROW, np.int32), np.zeros(shape), catalog.encoded_ids.arrays)
        if query.k and query.spec.candidates is None:
            profiles = profile_vectors(catalog.vectors, query.met)
            can_bound = len(query) <= LANES and not query.boosts
            by_rows = can_bound and not by_term.is_cheaper(catalog, profiles)
            (self._by_row.search if by_rows else by_term.search)(query, profiles, top)
        return Retrieved.of_matrix(top.rows, query.depth, top.scores)


def score_requested(query: Query) -> Retrieved:
    """The requested rows with their cosines, which may be 0 or less."""
    if not (count := len(query.requested)):
        return NOTHING
    spans, rows = matrix_spans(len(query), count), np.tile(query.requested, len(query))
    scores = query.boosted(text_cosines(query, spans, rows), rows).round(6)
    return Retrieved(spans, rows, count, scores.astype(np.float32))


def text_cosines(query: Query, spans: Spans, rows: Rows) -> Floats:
    """Of each list's profile with the rows in its span."""
    vectors = query.catalog.vectors
    return _cosines(vectors, profile_vectors(vectors, query.met), spans, rows)


@kernel
def _cosines(vectors: Vectors, profiles: ProfileVectors, spans: Spans, rows: Rows) -> Floats:
    """An array (rows,)."""
    dense, cosines = np.zeros(len(vectors.idf)), np.empty(len(rows))
    for profile in range(len(spans)):
        scatter(profiles, profile, dense, 1.0)
        for at in indices(spans, profile):
            cosines[at] = dot(vectors, rows[at], dense)
        scatter(profiles, profile, dense, 0.0)
    return cosines

"""The `content` ranking's source: an exact search for the rows with the highest cosines."""

import numpy as np

from palate.recommend.query import Query
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Retrieved
from palate.recommend.retrieval.exact import by_term
from palate.recommend.retrieval.exact.by_row import RowSearch
from palate.recommend.retrieval.exact.profile_vectors import LANES, profile_vectors
from palate.recommend.retrieval.exact.top import Top


class ExactSearch:
    """Takes the cheaper of two searches, which give the same lists.

    Both skip the rows that the pipeline would drop, or their best k would not fill a list.
    """

    def __init__(self) -> None:
        self._by_row = RowSearch()

    def __call__(self, query: Query) -> Retrieved:
        catalog, shape = query.catalog, (len(query), query.k)
        top = Top(np.full(shape, NO_ROW, np.int32), np.zeros(shape), catalog.encoded_ids.arrays)
        if query.k:
            profiles = profile_vectors(catalog.vectors, query.met)
            by_rows = len(query) <= LANES and not by_term.is_cheaper(catalog, profiles)
            (self._by_row.search if by_rows else by_term.search)(query, profiles, top)
        return Retrieved.of_matrix(top.rows, query.k, top.scores)

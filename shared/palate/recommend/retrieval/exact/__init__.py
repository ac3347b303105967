"""The `content` ranking's source: an exact search for the rows with the highest cosines."""

import numpy as np

from palate.recommend.query import Query
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Retrieved
from palate.recommend.retrieval.exact import by_term
from palate.recommend.retrieval.exact.by_row import RowSearch
from palate.recommend.retrieval.exact.profile_vectors import LANES, profile_vectors


class ExactSearch:
    """Each group of profiles takes the cheaper of two searches, which give the same lists."""

    def __init__(self) -> None:
        self._by_row = RowSearch()

    def __call__(self, query: Query) -> Retrieved:
        catalog, met, k = query.catalog, query.met, query.k
        rows, scores = np.full((len(query), k), NO_ROW, np.int32), np.zeros((len(query), k))
        for start in range(0, len(query) if k else 0, LANES):
            group = slice(start, start + LANES)
            profiles = profile_vectors(catalog.vectors, met.of_lists(group))
            search = (
                by_term.search if by_term.is_cheaper(catalog, profiles) else self._by_row.search
            )
            # It must skip what the pipeline would drop, or its best k would not fill the list.
            excluded = query.excluded.of_lists(group)
            search(catalog, profiles, query.allowed, excluded, rows[group], scores[group])
        return Retrieved.of_matrix(rows, k, scores)

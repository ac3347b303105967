"""The `content` ranking: unmet items in falling order of cosine with the profile."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.recommend.catalog import Catalog
from palate.recommend.profile import Profiles
from palate.recommend.ranking import KINDS, NO_ROW, Ranked
from palate.recommend.search.by_row import RowSearch
from palate.recommend.search.by_term import TermSearch
from palate.recommend.search.causes import find_causes
from palate.recommend.search.met import Met
from palate.recommend.search.queries import LANES, Queries
from palate.recommend.vectors import Floats


class ContentRanking:
    """Exact at every size. One pass over the catalog serves up to 64 profiles, so batch them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._by_row, self._by_term = RowSearch(catalog), TermSearch(catalog)

    def rank(self, profiles: Profiles, k: int, allowed: NDArray[np.bool_], now: float) -> Ranked:
        """Each profile's best `k`. The arrays have the shape (profiles, k)."""
        met = Met.of(profiles, self._catalog.table)
        rows, scores = self._best(met, k, allowed)
        causes = np.full_like(rows, NO_ROW)
        find_causes(self._catalog.vectors, met, self._catalog.scratch(), rows, causes)
        lengths = (rows != NO_ROW).sum(axis=1, dtype=np.int32)
        kinds = np.full(rows.shape, KINDS.index("content"), np.int8)
        return Ranked(lengths, rows, scores.astype(np.float32), kinds, causes)

    def _best(self, met: Met, k: int, allowed: NDArray[np.bool_]) -> tuple[Rows, Floats]:
        if len(allowed) != len(self._catalog.ids):
            raise ValueError("`allowed` must have one place per row: ask the catalog for it again")
        count = len(met.spans)
        rows, scores = np.full((count, k), NO_ROW, np.int32), np.zeros((count, k))
        for start in range(0, count if k else 0, LANES):
            group = slice(start, start + LANES)
            some = Met(met.rows, met.weights, met.spans[group])
            queries = Queries.of(some, self._catalog.vectors, self._catalog.scratch())
            search = self._by_term if self._by_term.is_cheaper(queries) else self._by_row
            search.fill(some, queries, allowed, rows[group], scores[group])
        return rows, scores

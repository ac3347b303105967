"""The `content` ranking: unmet items in falling order of cosine with the profile."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.catalog import Catalog
from palate.recommend.profile import Profiles
from palate.recommend.ranking import Ranked
from palate.recommend.vectors import clear, dot, spread


class ContentRanking:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def rank(self, profiles: Profiles, k: int, allowed: NDArray[np.bool_], now: float) -> Ranked:
        """Each profile's best `k`. The arrays have the shape (profiles, k)."""
        catalog, n = self._catalog, len(profiles.starts) - 1
        out = Ranked(
            np.zeros(n, np.int32),
            np.full((n, k), -1, np.int32),
            np.zeros((n, k), np.float32),
            np.zeros((n, k), np.int8),
            np.full((n, k), -1, np.int32),
        )
        all_rows = catalog.rows_of(profiles.met["key"])
        for i in range(n):
            part = slice(profiles.starts[i], profiles.starts[i + 1])
            rows, weights = all_rows[part], profiles.met["weight"][part].astype(float)
            rows, weights = rows[rows >= 0], weights[rows >= 0]
            scores = (
                _cosines(
                    catalog.vectors,
                    rows,
                    weights,
                    np.arange(len(allowed), dtype=np.int32),
                    catalog.scratch(),
                ).round(6)
                * allowed
            )
            scores[rows] = 0
            floor = max(np.partition(scores, -k)[-k] if k < len(scores) else 0, 1.5e-6)
            best = sorted(
                np.flatnonzero(scores >= floor), key=lambda r: (-scores[r], catalog.ids[r])
            )[:k]
            out.lengths[i] = len(best)
            out.rows[i, : len(best)], out.scores[i, : len(best)] = best, scores[best]
            for place, row in enumerate(best):
                parts = _cosines(
                    catalog.vectors, np.array([row], np.int32), np.ones(1), rows, catalog.scratch()
                )
                out.because_rows[i, place] = rows[(parts * weights).argmax()]
        return out

    def candidates(self, profiles: Profiles, count: int, allowed: NDArray[np.bool_]) -> Rows:
        """About the `count` best unmet, allowed rows of each profile, in no order.

        The shape is (profiles, count), padded with NO_ROW. It is cheaper than `rank`, not exact.
        """
        return self.rank(profiles, count, allowed, 0.0).rows

    def warm(self, budget_seconds: float) -> bool:
        """Fill caches for about this long. Says whether there is more to do."""
        return False


@kernel
def _cosines(vectors, met, weights, rows, dense):
    scores = np.zeros(len(rows))
    length = spread(vectors, met, weights, dense)
    if length:
        for i, row in enumerate(rows):
            scores[i] = dot(vectors, row, dense) / length
    clear(vectors, met, dense)
    return scores

"""The search for a few profiles: add up the postings of each one's terms."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows, grown
from palate.kernels.compiling import kernel
from palate.recommend.catalog import Catalog
from palate.recommend.postings import Postings
from palate.recommend.search.met import Met
from palate.recommend.search.queries import Queries, lay_out
from palate.recommend.search.top import Ids, entry_cosine, offer
from palate.recommend.vectors import Floats, Vectors, dot, positions

# A word in the search by row takes as long as this many postings.
POSTINGS_PER_WORD = 1.5


class TermSearch:
    """Rows that changed after the postings were made are scored from their own terms."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._sums: Floats = np.zeros(0)

    def is_cheaper(self, queries: Queries) -> bool:
        """Whether this is faster than a pass over every word of the catalog."""
        catalog, vocabulary = self._catalog, self._catalog.corpus.vocabulary
        unposted_words = len(catalog.corpus.unposted) * vocabulary.words / max(1, len(catalog))
        budget = vocabulary.words * POSTINGS_PER_WORD
        budget -= len(queries.spans) * (len(catalog.ids) + unposted_words)
        return budget > 0 and int(vocabulary.frequencies.take(queries.terms).sum()) < budget

    def fill(
        self, met: Met, queries: Queries, allowed: NDArray[np.bool_], rows: Rows, scores: Floats
    ) -> None:
        """Fill in the profiles' lists."""
        catalog, corpus = self._catalog, self._catalog.corpus
        vectors, dense, ids = catalog.vectors, catalog.scratch(), catalog.encoded_ids.runs
        sums = self._sums = grown(self._sums, len(allowed))
        for profile, (start, _, end) in enumerate(met.spans.tolist()):
            _add_up(vectors, queries, profile, dense, corpus.postings, corpus.unposted, sums)
            sums[met.rows[start:end]] = 0
            _pick(sums, vectors.scales, allowed, ids, rows[profile], scores[profile])
            sums[:] = 0


@kernel
def _add_up(
    vectors: Vectors,
    queries: Queries,
    profile: int,
    dense: Floats,
    postings: Postings,
    unposted: Rows,
    sums: Floats,
) -> None:
    """Make `sums * scales` every row's cosine."""
    starts, rows, counts = postings
    for place in positions(queries.spans, profile):
        term, value = queries.terms[place], queries.values[place]
        if term + 1 < len(starts):
            for position in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
                sums[rows[position]] += value * counts[position]
    lay_out(queries, profile, dense, 1.0)
    for row in unposted:
        scale = vectors.scales[row]
        sums[row] = dot(vectors, row, dense) / scale if scale else 0.0
    lay_out(queries, profile, dense, 0.0)


@kernel
def _pick(
    sums: Floats, scales: Floats, allowed: NDArray[np.bool_], ids: Ids, rows: Rows, scores: Floats
) -> None:
    needed = entry_cosine(scores)
    for row in range(len(allowed)):
        if sums[row] * scales[row] >= needed and allowed[row]:
            offer(rows, scores, ids, row, sums[row] * scales[row])
            needed = entry_cosine(scores)

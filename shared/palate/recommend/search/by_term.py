"""The search for a few profiles: add up the postings of each one's terms."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows, grown
from palate.recommend.catalog import Catalog
from palate.recommend.postings import Postings
from palate.recommend.search.met import Met, weighted
from palate.recommend.search.top import Ids, entry_cosine, offer
from palate.recommend.vectors import Floats, Vectors, clear, dot, in_terms, spread

# A word in the search by row takes as long as this many postings.
POSTINGS_PER_WORD = 1.5


class TermSearch:
    """Rows that changed after the postings were made are scored from their own terms."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._sums: Floats = np.zeros(0)

    def is_cheaper(self, met: Met) -> bool:
        """Whether this is faster than a pass over every word of the catalog."""
        catalog, vocabulary = self._catalog, self._catalog.corpus.vocabulary
        unposted_words = len(catalog.corpus.unposted) * vocabulary.words // max(1, len(catalog))
        budget = int(vocabulary.words * POSTINGS_PER_WORD)
        budget -= len(met.spans) * (len(catalog.ids) + unposted_words)
        return budget > 0 and _fits(
            catalog.vectors, met, catalog.scratch(), vocabulary.frequencies, budget
        )

    def fill(self, met: Met, allowed: NDArray[np.bool_], rows: Rows, scores: Floats) -> None:
        """Fill in the profiles' lists."""
        catalog, corpus = self._catalog, self._catalog.corpus
        vectors, dense = catalog.vectors, catalog.scratch()
        sums = self._sums = grown(self._sums, len(allowed))
        for profile, (start, _, end) in enumerate(met.spans):
            _add_up(vectors, *weighted(met, profile), dense, corpus.postings, corpus.unposted, sums)
            sums[met.rows[start:end]] = 0
            _pick(
                sums,
                vectors.scales,
                allowed,
                catalog.encoded_ids.runs,
                rows[profile],
                scores[profile],
            )
            sums[:] = 0


@kernel
def _fits(
    vectors: Vectors, met: Met, dense: Floats, frequencies: NDArray[np.int64], budget: int
) -> bool:
    for profile in range(len(met.spans)):
        rows, weights = weighted(met, profile)
        for term in in_terms(vectors, rows, weights, dense)[0]:
            budget -= frequencies[term]
        if budget <= 0:
            return False
    return True


@kernel
def _add_up(
    vectors: Vectors,
    met_rows: Rows,
    weights: Floats,
    dense: Floats,
    postings: Postings,
    unposted: Rows,
    sums: Floats,
) -> None:
    """Make `sums * scales` every row's cosine."""
    starts, rows, counts = postings
    terms, values = in_terms(vectors, met_rows, weights, dense)
    for place in range(len(terms)):
        term = terms[place]
        if term + 1 < len(starts):
            value = values[place] * vectors.idf[term]
            for position in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
                sums[rows[position]] += value * counts[position]
    length = spread(vectors, met_rows, weights, dense)
    for row in unposted:
        divisor = length * vectors.scales[row]
        sums[row] = dot(vectors, row, dense) / divisor if divisor else 0.0
    clear(vectors, met_rows, dense)


@kernel
def _pick(
    sums: Floats, scales: Floats, allowed: NDArray[np.bool_], ids: Ids, rows: Rows, scores: Floats
) -> None:
    needed = entry_cosine(scores)
    for row in range(len(allowed)):
        if sums[row] * scales[row] >= needed and allowed[row]:
            offer(rows, scores, ids, row, sums[row] * scales[row])
            needed = entry_cosine(scores)

"""The search for a few profiles: add up the postings of each one's terms."""

import numpy as np

from palate.kernels.arrays import Flags, Floats, Rows, indices
from palate.kernels.compiling import kernel
from palate.recommend.catalog import Catalog
from palate.recommend.items.corpus import Postings
from palate.recommend.items.vectors import Vectors, dot
from palate.recommend.query import Query
from palate.recommend.retrieval.exact.profile_vectors import ProfileVectors, scatter
from palate.recommend.retrieval.exact.top import Top, cosine_needed, insert

# The search by row spends as long on one word as this search does on this many postings.
POSTINGS_PER_WORD = 1.5


def is_cheaper(catalog: Catalog, profiles: ProfileVectors) -> bool:
    """Whether this search is faster than a pass over every word of the catalog."""
    vocabulary = catalog.corpus.vocabulary
    unfitted_words = len(catalog.corpus.unfitted) * vocabulary.words / max(1, len(catalog))
    budget = vocabulary.words * POSTINGS_PER_WORD
    budget -= len(profiles.spans) * (len(catalog.ids) + unfitted_words)
    return budget > 0 and int(vocabulary.frequencies.take(profiles.terms).sum()) < budget


def search(query: Query, profiles: ProfileVectors, top: Top) -> None:
    """Fill in the profiles' lists."""
    corpus, excluded = query.catalog.corpus, query.excluded
    scales = corpus.vectors.scales
    if query.boosts:
        scales = scales[: len(query.allowed)] * query.odds(slice(None))
    for profile, (start, end) in enumerate(excluded.spans.tolist()):
        sums = _add_postings(corpus.vectors, profiles, profile, corpus.postings, corpus.unfitted)
        sums[excluded.rows[start:end]] = 0
        _select(sums, scales, query.allowed, top, profile)


@kernel
def _add_postings(
    vectors: Vectors, profiles: ProfileVectors, profile: int, postings: Postings, unfitted: Rows
) -> Floats:
    """Sums (rows,) such that `sums * vectors.scales` is every row's cosine with one profile."""
    (starts, rows, counts), sums = postings, np.zeros(len(vectors.scales))
    for at in indices(profiles.spans, profile):
        term, value = profiles.terms[at], profiles.values[at]
        if term + 1 < len(starts):
            for position in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
                sums[rows[position]] += value * counts[position]
    if len(unfitted):  # The postings are out of date for these.
        dense = np.zeros(len(vectors.idf))
        scatter(profiles, profile, dense, 1.0)
        for row in unfitted:
            scale = vectors.scales[row]
            sums[row] = dot(vectors, row, dense) / scale if scale else 0.0
    return sums


@kernel
def _select(sums: Floats, scales: Floats, allowed: Flags, top: Top, profile: int) -> None:
    """Fill one profile's list with the allowed rows that have the highest cosines."""
    needed = cosine_needed(top, profile)
    for row in range(len(allowed)):
        if sums[row] * scales[row] >= needed and allowed[row]:
            insert(top, profile, row, sums[row] * scales[row])
            needed = cosine_needed(top, profile)

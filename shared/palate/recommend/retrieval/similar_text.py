"""Items whose text or title is like the user's latest, from a bounded number of postings."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Float32s, Records, Rows, Spans
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import prefetch
from palate.recommend.blend_query import BlendQuery, History
from palate.recommend.items.corpus import MAX_TERMS, Corpus, Postings
from palate.recommend.items.vectors import Terms, Vectors, positions, prefetch_row
from palate.recommend.retrieval.candidates import Retrieved, Source, depths
from palate.recommend.retrieval.sorting import roughly_sorted

LIMIT, TITLE_LIMIT, LIMIT_WITH_NO_TITLES = 24, 28, 36
# The query vector adds up to this many recent items, and subtracts up to as many dislikes.
SEARCHED_ITEMS = 8
# Each search reads this many postings, and slowly more as a catalog grows.
POSTINGS, SMALL_CATALOG = 750, 10_000
# No term may take more than this share of them.
MAX_TERM_SHARE = 1 / 8
# Rows that changed since the last fit are scored directly: one per this many postings.
POSTINGS_PER_ROW = 16
PREFETCHED_TERMS = 48


Index = tuple[Vectors, Postings, Rows]  # with the rows that changed since the postings were made
QueryTerms = tuple[Terms, Float32s]  # the terms to read, heaviest first, and every term's weight


def retrieve(query: BlendQuery) -> Retrieved:
    if len(query.catalog.titles.indexed):
        return _similar(query, query.catalog.corpus, LIMIT, POSTINGS)
    return _similar(query, query.catalog.corpus, LIMIT_WITH_NO_TITLES, 2 * POSTINGS)


def retrieve_by_title(query: BlendQuery) -> Retrieved:
    """A series, maker or year stands out in a title, and is lost in a long text."""
    return _similar(query, query.catalog.titles, TITLE_LIMIT, POSTINGS)


SOURCE = Source("similar_text", retrieve, signal="content")
TITLE_SOURCE = Source("similar_title", retrieve_by_title, signal="content")


def _similar(query: BlendQuery, corpus: Corpus, limit: int, postings: int) -> Retrieved:
    budget = int(query.scaled(postings) * max(1.0, len(query.catalog) / SMALL_CATALOG) ** 0.4)
    index = corpus.truncated, corpus.postings, corpus.unfitted
    history, limit = (query.recent, query.disliked), query.scaled(limit)
    found = _search(index, history, query.seeds, budget, query.allowed, depths(query, limit))
    return Retrieved(*found, limit)


@kernel
def _search(
    index: Index,
    history: tuple[History, History],
    seeds: NDArray[np.int64],
    budget: int,
    allowed: Flags,
    depths: NDArray[np.int64],
) -> tuple[Spans, Rows]:
    """Each list's rows, by their dot products with the heaviest terms of its latest items.

    `history` is (recent, disliked).
    """
    vectors, used = index[0], 0
    most_terms, most_rows = 2 * SEARCHED_ITEMS * MAX_TERMS + 1, 2 * budget
    spans, rows = np.empty((len(seeds), 2), np.int64), np.empty(len(seeds) * most_rows, np.int32)
    by_term, by_row = np.zeros(len(vectors.idf), np.float32), np.zeros(len(vectors.scales), "f4")
    terms, heaviest = np.empty((2, most_terms), np.uint32)
    found, weights = np.empty(most_rows, np.int32), np.empty(most_terms + most_rows, np.float32)
    for list_, seed in enumerate(seeds):
        size = 0
        for side, sign in ((history[0], 1), (history[1], -1)):
            latest = side.items[list_, : min(SEARCHED_ITEMS, side.lengths[list_])]
            size = _add_terms(vectors, latest, sign, by_term, terms, size)
        for at in range(size):
            weights[at] = by_term[terms[at]]
        positive = heaviest[: roughly_sorted(terms[:size], weights, size, heaviest)]

        count = _add_rows(index, (positive, by_term), budget, seed / 2**32, by_row, found)
        for at in range(size):
            by_term[terms[at]] = 0
        for at in range(count):  # A row that was found twice has no weight the second time.
            row = np.uint32(found[at])
            weights[at], by_row[row] = by_row[row] * vectors.scales[row] * allowed[row], 0
        spans[list_, 0] = used
        used += roughly_sorted(found[:count], weights, depths[list_], rows[used:])
        spans[list_, 1] = used
    return spans, rows[:used]


@kernel_helper
def _add_terms(
    vectors: Vectors, items: Records, sign: int, by_term: Float32s, terms: Terms, size: int
) -> int:
    """Add the items' `idf * F` to `by_term`, and new terms to `terms[:size]`. Returns the size."""
    for item in items:
        prefetch_row(vectors, item["row"])
    for item in items:
        factor = sign * item["weight"] * vectors.scales[item["row"]]
        for position in positions(vectors, item["row"]):
            terms[np.uint64(size)] = term = vectors.terms[position]
            size += by_term[term] == 0
            by_term[term] += np.float32(factor * vectors.idf[term] ** 2)
    return size


@kernel_helper
def _add_rows(
    index: Index, query_terms: QueryTerms, budget: int, offset: float, sums: Float32s, found: Rows
) -> int:
    """Read about `budget` postings of the `query_terms`, in order, and some unfitted rows.

    Adds their dot products to `sums` (rows,), lists them in `found`, and returns their number.
    """
    (vectors, postings, unfitted), (terms, by_term), count = index, query_terms, 0
    for term in terms[:PREFETCHED_TERMS]:
        start = postings.starts[min(term, len(postings.starts) - 1)]
        prefetch(postings.rows, (start,))
        prefetch(postings.counts, (start,))
    for at in _window(0, len(unfitted), budget // POSTINGS_PER_ROW, offset):
        found[count] = row = unfitted[at]
        for position in positions(vectors, row):
            sums[row] += by_term[vectors.terms[position]]
        count += 1
    for term in terms:
        if count >= budget:
            break
        if term + 1 < len(postings.starts):
            start, end, value = postings.starts[term], postings.starts[term + 1], by_term[term]
            for at in _window(start, end, int(budget * MAX_TERM_SHARE), offset):
                found[np.uint64(count)] = posted = postings.rows[at]
                sums[posted] += value * postings.counts[at]
                count += 1
    return count


@kernel_helper
def _window(start: int, end: int, most: int, offset: float) -> range:
    """At most `most` of a range, from `offset` (0 to 1) of the way along, so that all get read."""
    start += int(offset * max(0, end - start - most + 1))
    return range(np.uint64(start), np.uint64(min(end, start + most)))

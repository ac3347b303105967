"""Items whose text is like the user's latest: a search that reads a bounded number of postings."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Records, Rows, Singles, Spans, roughly_sorted
from palate.kernels.compiling import kernel, step
from palate.recommend.corpus import MAX_TERMS, Postings
from palate.recommend.query import BlendQuery, History
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.recommend.vectors import Terms, Vectors, positions, prefetch_row

LIMIT = 36
# The search is for this many recent items, less as many dislikes.
SEARCHED_ITEMS = 8
# It reads this many postings, and slowly more as a catalog grows.
POSTINGS, SMALL_CATALOG = 1_500, 10_000
# No term may take more than this share of them.
MAX_TERM_SHARE = 1 / 8
# Rows that changed since the last fit are scored directly, one for each so many postings.
POSTINGS_PER_ROW = 16


def retrieve(query: BlendQuery) -> Retrieved:
    corpus = query.catalog.corpus
    budget = int(query.scaled(POSTINGS) * max(1.0, len(query.catalog) / SMALL_CATALOG) ** 0.4)
    index = corpus.truncated, corpus.postings, corpus.unfitted
    spans, rows = _search(*index, query.recent, query.disliked, query.seeds, budget)
    return Retrieved(spans, rows, query.scaled(LIMIT))


SOURCE = Source("similar_text", retrieve, signal="content")


@kernel
def _search(
    vectors: Vectors,
    postings: Postings,
    unfitted: Rows,
    recent: History,
    disliked: History,
    seeds: NDArray[np.int64],
    budget: int,
) -> tuple[Spans, Rows]:
    """Each list's rows, by their dot products with the heaviest terms of its latest items."""
    most_terms, most_rows = 2 * SEARCHED_ITEMS * MAX_TERMS + 1, 2 * budget
    spans, rows = np.empty((len(seeds), 2), np.int64), np.empty(len(seeds) * most_rows, np.int32)
    by_term, by_row = np.zeros(len(vectors.idf), np.float32), np.zeros(len(vectors.scales), "f4")
    terms, heaviest = np.empty(most_terms, np.uint32), np.empty(most_terms, np.uint32)
    found, weights = np.empty(most_rows, np.int32), np.empty(most_terms + most_rows, np.float32)
    used = 0
    for list_ in range(len(seeds)):
        size = 0
        for history, sign in ((recent, 1), (disliked, -1)):
            latest = history.items[list_, : min(SEARCHED_ITEMS, history.lengths[list_])]
            size = _add_terms(vectors, latest, sign, by_term, terms, size)
        for at in range(size):
            weights[at] = by_term[terms[at]]
        positive = heaviest[: roughly_sorted(terms[:size], weights, heaviest)]

        fraction = seeds[list_] / 2**32
        count = _add_unfitted(vectors, unfitted, by_term, budget, fraction, by_row, found)
        count = _add_postings(postings, positive, by_term, budget, fraction, by_row, found, count)
        for at in range(size):
            by_term[terms[at]] = 0
        for at in range(count):  # A row that was found twice has no weight the second time.
            row = np.uint32(found[at])
            weights[at], by_row[row] = by_row[row] * vectors.scales[row], 0
        spans[list_, 0] = used
        used += roughly_sorted(found[:count], weights, rows[used:])
        spans[list_, 1] = used
    return spans, rows


@step
def _add_terms(
    vectors: Vectors, items: Records, sign: int, by_term: Singles, terms: Terms, size: int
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


@step
def _add_unfitted(
    vectors: Vectors,
    unfitted: Rows,
    by_term: Singles,
    budget: int,
    fraction: float,
    by_row: Singles,
    found: Rows,
) -> int:
    """Write some unfitted rows to `found`, and their sums to `by_row`. Returns their number."""
    start, end = _window(0, len(unfitted), budget // POSTINGS_PER_ROW, fraction)
    for at in range(end - start):
        found[at] = row = unfitted[start + at]
        for position in positions(vectors, row):
            by_row[row] += by_term[vectors.terms[position]]
    return end - start


@step
def _add_postings(
    postings: Postings,
    terms: Terms,
    by_term: Singles,
    budget: int,
    fraction: float,
    by_row: Singles,
    found: Rows,
    count: int,
) -> int:
    """Add about `budget` postings to `by_row`, and append their rows to `found[:count]`.

    Returns the new count.
    """
    enough, most = count + budget, int(budget * MAX_TERM_SHARE)
    for term in terms:
        if count >= enough:
            break
        if term + 1 < len(postings.starts):
            start, end = _window(postings.starts[term], postings.starts[term + 1], most, fraction)
            value = by_term[term]
            for position in range(np.uint64(start), np.uint64(end)):
                found[np.uint64(count)] = row = postings.rows[position]
                by_row[row] += value * postings.counts[position]
                count += 1
    return count


@step
def _window(start: int, end: int, most: int, fraction: float) -> tuple[int, int]:
    """At most `most` of a range, from `fraction` of the way along, so that users see all of it."""
    start += int(fraction * max(0, end - start - most + 1))
    return start, min(end, start + most)

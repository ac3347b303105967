"""Compares candidates' vectors with several weighted sums of a user's items, in one pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Rows, Spans, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import load, store, zeros
from palate.recommend.items.vectors import Terms, Vectors, positions, prefetch_row
from palate.recommend.ranking import NO_ROW

SUMS = 4  # computed side by side, one in each SIMD lane


class Similarity(NamedTuple):
    products: Float32s  # (candidates, SUMS): the dot product with each sum
    norms: Float32s  # (lists, SUMS): the length of each sum
    unseen: Float32s  # (candidates,): the share of the IDF that is on terms absent from sum 0


class _Sums(NamedTuple):
    """One list's sums, by term. Entry 0 is all zeros, and stands for every term that they lack."""

    entries: NDArray[np.uint16]  # by term
    terms: Terms  # by entry
    values: Float32s  # (entries, SUMS): each sum, times the IDF
    seen: Float32s  # by entry: the IDF if sum 0 has the term, or else 0


@kernel
def compare(
    vectors: Vectors, items: Rows, weights: Float32s, spans: Spans, rows: Rows
) -> Similarity:
    """Compare each list's candidates (`spans` of `rows`) with its sums of truncated vectors.

    Sum `s` of list `i` adds up the rows `items[i]` by `weights[i, :, s]`, none of them negative.
    `items` is padded with NO_ROW.
    """
    capacity = 2 + min(len(vectors.idf), items.shape[1] * vectors.max_terms)
    entries, terms = np.zeros(len(vectors.idf), np.uint16), np.empty(capacity, np.uint32)
    sums = _Sums(entries, terms, np.empty((capacity, SUMS), np.float32), np.empty(capacity, "f4"))
    products, norms = np.empty((len(rows), SUMS), np.float32), np.empty((len(spans), SUMS), "f4")
    result = Similarity(products, norms, np.empty(len(rows), np.float32))
    for list_ in range(len(spans)):
        for row in items[list_]:
            if row != NO_ROW:
                prefetch_row(vectors, row)
        for at in indices(spans, list_):
            prefetch_row(vectors, rows[at])
        end = _add_up(vectors, items[list_], weights[list_], sums, norms[list_])
        _match(vectors, sums, rows, indices(spans, list_), result)
        for entry in range(1, end):
            entries[terms[entry]] = 0
    return result


@kernel_helper
def _add_up(vectors: Vectors, items: Rows, weights: Float32s, sums: _Sums, norms: Float32s) -> int:
    """Fill in `sums` and their `norms` (SUMS,). Returns the end of the entries in use."""
    (entries, terms, values, seen), end = sums, 1
    seen[0] = 0
    store(values, (0, 0), zeros(SUMS))
    for item in range(len(items)):
        if items[item] == NO_ROW:
            continue
        weight = load(weights, (item, 0), SUMS) * vectors.scales[items[item]]
        for position in positions(vectors, items[item]):
            # With no branch: every term starts an entry at the end, which only a new one keeps.
            terms[np.uint64(end)] = term = vectors.terms[position]
            store(values, (end, 0), zeros(SUMS))
            is_new = entries[term] == 0
            entries[term] = entry = entries[term] + end * is_new
            end += is_new
            store(values, (entry, 0), load(values, (entry, 0), SUMS) + weight)

    squares = zeros(SUMS)
    for entry in range(1, end):
        idf = np.float32(vectors.idf[terms[entry]])
        seen[entry] = idf * (values[entry, 0] > 0)
        value = load(values, (entry, 0), SUMS) * idf
        squares += value * value
        store(values, (entry, 0), value * idf)
    store(norms, (0,), squares)
    for sum_ in range(SUMS):
        norms[sum_] = np.sqrt(norms[sum_] + 1e-30)
    return end


@kernel_helper
def _match(vectors: Vectors, sums: _Sums, rows: Rows, among: range, result: Similarity) -> None:
    """Fill in the products and the unseen shares of one list's candidates."""
    for at in among:
        row, products, seen = rows[at], zeros(SUMS), np.float32(0)
        for position in positions(vectors, row):
            entry = sums.entries[vectors.terms[position]]
            products += load(sums.values, (entry, 0), SUMS)
            seen += sums.seen[entry]
        store(result.products, (at, 0), products * vectors.scales[row])
        result.unseen[at] = 1 - seen / vectors.idf_sums[row] if vectors.idf_sums[row] else 0

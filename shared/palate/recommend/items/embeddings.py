"""Items' embeddings: their cosines, and the search for the nearest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Float32s, Ragged, Rows, Spans, grown, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.items.embedding_index import EmbeddingIndex
from palate.recommend.lists.met import MetItems
from palate.recommend.ranking import NO_ROW
from palate.records import InvalidRecord, Item

# Vectors have this length, so that they fit in 16 bits and a dot product fits in 32.
SCALE = 32_000
# Up to this many rows are searched exactly. Past it, the next fit puts them in an index.
MAX_EXACT = 20_000
NEIGHBOURS = 16

Quantised = NDArray[np.int16]
Stored = tuple[Spans, Quantised]


class EmbeddingFit:
    """A snapshot of the embeddings. `run` indexes it if there is a need, and needs no lock."""

    def __init__(self, stored: Stored, rows: Rows, changes: int) -> None:
        self._stored, self.rows, self.changes = stored, rows, changes
        self.index: EmbeddingIndex | None = None

    def run(self) -> None:
        (spans, values), rows = self._stored, self.rows
        if len(rows):
            offsets = np.arange(spans[rows[0], 1] - spans[rows[0], 0])
            self.index = EmbeddingIndex(rows, lambda some: values[spans[some, :1] + offsets])


class Embeddings:
    """Only those with the most common `size` count, so a whole catalog can move to a new model."""

    def __init__(self) -> None:
        self.size = 0
        self._vectors = Ragged(np.dtype(np.int16))
        self._sizes: Counter[int] = Counter()
        self._changes = self._fitted_changes = self._indexed_changes = 0
        self._changed_at: NDArray[np.int64] = np.zeros(0, np.int64)  # by row, in changes
        self._index: EmbeddingIndex | None = None
        self._unindexed: Rows | None = None
        # By row, the rows that are nearest to it. They are found when first wanted.
        self._neighbours: Rows = np.zeros((0, NEIGHBOURS), np.int32)
        self._found_at: NDArray[np.int64] = np.zeros(0, np.int64)  # in changes, or 0 if never

    @property
    def unfitted(self) -> int:
        """How many embeddings have changed since the last fit."""
        return self._changes - self._fitted_changes

    @property
    def mismatched(self) -> int:
        """How many are ignored for having another size."""
        return self._sizes.total() - self._sizes[self.size]

    def check_sizes(self, embeddings: Iterable[Sequence[float] | None]) -> None:
        """`InvalidRecord` unless they all have the catalog's size, or if it has none, one size."""
        sizes = [len(embedding) for embedding in embeddings if embedding]
        if wrong := [size for size in sizes if size != (self.size or sizes[0])]:
            raise InvalidRecord(
                f"an `embedding` has {wrong[0]} numbers, and the others have "
                f"{self.size or sizes[0]}: to change the model, import the whole catalog again"
            )

    def put(self, rows: Rows, items: Sequence[Item | None]) -> None:
        self._vectors.reserve(rows)
        given = [(item and item.embedding) or () for item in items]
        old_sizes = np.diff(self._vectors.spans[rows])[:, 0].tolist()
        if not (any(given) or any(old_sizes)):
            return
        changed, quantised = {}, _all_quantised(given)
        for row, vector, old_size in zip(rows.tolist(), quantised, old_sizes, strict=True):
            if old_size != len(vector) or (old_size and (vector != self._vectors[row]).any()):
                changed[row] = vector
                self._sizes[old_size] -= 1
                self._sizes[len(vector)] += 1
        if not changed:
            return
        rows, vectors = np.fromiter(changed, np.int32), list(changed.values())
        self._vectors.put(rows, [*map(len, vectors)], np.concatenate(vectors))
        del self._sizes[0]
        self._sizes = +self._sizes
        size_before = self.size
        self.size = max(self._sizes, key=lambda size: (self._sizes[size], size), default=0)
        self._changes += len(rows)
        self._changed_at = grown(self._changed_at, len(self._vectors.spans))
        self._changed_at[rows], self._unindexed = self._changes, None
        self._found_at = grown(self._found_at, len(self._vectors.spans))
        self._found_at[rows if self.size == size_before else slice(None)] = 0
        if self._index and self._index.size != self.size:
            self._index, self._indexed_changes = None, 0

    def begin_fit(self, keys: NDArray[np.int64]) -> EmbeddingFit:
        spans, rows = self._vectors.spans, np.zeros(0, np.int32)
        if min(len(self._unindexed_rows()), self._sizes[self.size]) > MAX_EXACT:
            rows = np.flatnonzero(np.diff(spans) == self.size).astype(np.int32)
            rows = rows[keys[rows].argsort()]  # so that workers build the same index
            spans = spans.copy()
        return EmbeddingFit((spans, self._vectors.values), rows, self._changes)

    def finish_fit(self, fit: EmbeddingFit) -> None:
        if fit.index and fit.index.size == self.size:
            self._index, self._indexed_changes, self._unindexed = fit.index, fit.changes, None
            self._found_at[:] = 0
        self._fitted_changes = fit.changes

    def means(self, items: MetItems) -> Quantised:
        """(lists, size): the direction of each list's weighted sum, or zeros if it has none."""
        return _quantised(_sums(self._vectors.arrays, self.size, items))

    def cosines(self, queries: Quantised, spans: Spans, rows: Rows) -> Float32s:
        """Of each query with the rows in its span. NaN if either has no embedding."""
        return _cosines(self._vectors.arrays, queries, spans, rows)

    def nearest(self, query: Quantised, allowed: Flags, count: int) -> Rows:
        """The allowed rows with the highest cosines, best first."""
        if not query.any():
            return np.zeros(0, np.int32)
        if self._index and np.count_nonzero(allowed) > MAX_EXACT:
            unindexed, indexed = self._unindexed_rows(), allowed.copy()
            indexed[unindexed] = False
            found = self._index.search(query, indexed, count)
            rows = np.concatenate([found, unindexed[allowed[unindexed]]])
        else:
            rows = np.flatnonzero(allowed).astype(np.int32)
        return self._best(query, rows, count)

    def neighbours(self, rows: Rows, catalog_size: int) -> Rows:
        """For each of `rows`, of any shape, its NEIGHBOURS nearest as of the last fit or later."""
        self._neighbours = grown(self._neighbours, catalog_size)
        self._found_at = grown(self._found_at, catalog_size)
        for row in set(rows[self._found_at[rows] < max(1, self._fitted_changes)].tolist()):
            found = self._find_neighbours(row, catalog_size)
            self._neighbours[row], self._found_at[row] = NO_ROW, self._changes
            self._neighbours[row, : len(found)] = found
        return self._neighbours[rows]

    def _find_neighbours(self, row: int, catalog_size: int) -> Rows:
        """If none of its earlier neighbours has changed, only a changed row can displace one."""
        own, found_at = self._vectors[row], self._found_at[row]
        if len(own) != self.size or not own.any():
            return np.zeros(0, np.int32)
        earlier = self._neighbours[row].compress(self._neighbours[row] != NO_ROW)
        if found_at and (self._changed_at[earlier] <= found_at).all():
            unindexed = self._unindexed_rows()
            changed = unindexed[self._changed_at[unindexed] > found_at]
            return self._best(own, np.append(earlier, changed), NEIGHBOURS)
        others = np.ones(catalog_size, np.bool_)
        others[row] = False
        return self.nearest(own, others, NEIGHBOURS)

    def _best(self, query: Quantised, rows: Rows, count: int) -> Rows:
        cosines = self.cosines(query[None], np.array([[0, len(rows)]]), rows)
        best = np.argpartition(-cosines, count)[:count] if len(rows) > count else slice(None)
        rows, cosines = rows[best], cosines[best]
        return rows[np.argsort(-cosines, kind="stable")[: np.count_nonzero(~np.isnan(cosines))]]

    def _unindexed_rows(self) -> Rows:
        if self._unindexed is None:
            is_later = self._changed_at > self._indexed_changes
            self._unindexed = np.flatnonzero(is_later).astype(np.int32)
        return self._unindexed


def _all_quantised(embeddings: Sequence[Sequence[float]]) -> Iterator[Quantised]:
    """Each run of one size is done as a matrix."""
    for _, run in groupby(embeddings, len):
        yield from _quantised(np.array(list(run), float))


def _quantised(vectors: NDArray[np.floating]) -> Quantised:
    """Each vector along the last axis at the length SCALE, unless it is all zeros."""
    tiny = np.finfo(vectors.dtype).tiny
    vectors = vectors / np.abs(vectors).max(-1, keepdims=True, initial=tiny)  # or squares overflow
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1)
    return (vectors * (SCALE / lengths)).round().astype(np.int16)  # type: ignore[no-any-return]


@kernel
def _sums(stored: Stored, size: int, items: MetItems) -> Float32s:
    """(lists, size): the weighted sums of each list's vectors that have that size."""
    (spans, values), sums = stored, np.zeros((len(items.spans), size), np.float32)
    for list_ in range(len(sums)):
        for at in indices(items.spans, list_):
            vector = values[spans[items.rows[at], 0] : spans[items.rows[at], 1]]
            if len(vector) == size and items.weights[at]:
                for dimension in range(size):
                    sums[list_, dimension] += items.weights[at] * vector[dimension]
    return sums


@kernel
def _cosines(stored: Stored, queries: Quantised, spans: Spans, rows: Rows) -> Float32s:
    """(rows,): each one's cosine with its span's query, of `queries` (spans, size), or NaN."""
    (own, values), cosines = stored, np.full(len(rows), np.nan, np.float32)
    for list_ in range(len(spans)):
        if queries[list_].any():
            for at in indices(spans, list_):
                start, end = own[rows[at]]
                if end - start == queries.shape[1]:
                    cosines[at] = _dot(queries, list_, values, start) / SCALE**2
    return cosines


@kernel_helper
def _dot(queries: Quantised, query: int, values: Quantised, start: int) -> int:
    total = np.int32(0)
    for at in range(np.uint64(queries.shape[1])):
        # Staying in 32 bits lets this compile to the processor's 16-bit multiply-add.
        total = np.int32(total + np.int32(queries[query, at] * values[np.uint64(start) + at]))
    return int(total)

"""An approximate search for the nearest embeddings: Faiss's inverted file, with 8-bit vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Rows

TRAINING_ROWS_PER_CELL = 40
PROBED_CELLS = 24
ADDED_AT_ONCE = 10_000


class EmbeddingIndex:
    """Unlike a graph, it takes seconds to build, which every starting worker must do."""

    def __init__(self, rows: Rows, vectors_of: Callable[[Rows], NDArray[Any]]) -> None:
        """`rows` must be in a random order. `vectors_of` gives a matrix of equally long vectors."""
        import faiss  # Only a large catalog with embeddings pays for loading it.

        faiss.omp_set_num_threads(1)  # A fit runs beside the worker's own work.
        self._faiss = faiss
        cells = int(min(len(rows) ** 0.5, len(rows) / TRAINING_ROWS_PER_CELL))
        sample = vectors_of(rows[: cells * TRAINING_ROWS_PER_CELL]).astype(np.float32)
        self.size: int = sample.shape[1]
        self._index = faiss.index_factory(self.size, f"IVF{cells},SQ8", faiss.METRIC_INNER_PRODUCT)
        self._index.train(sample)
        for start in range(0, len(rows), ADDED_AT_ONCE):
            some = rows[start : start + ADDED_AT_ONCE]
            self._index.add_with_ids(vectors_of(some).astype(np.float32), some.astype(np.int64))

    def search(self, query: NDArray[Any], allowed: Flags, count: int) -> Rows:
        """Up to `count` allowed rows that are near the query. A narrower filter looks further."""
        faiss, bitmap = self._faiss, np.packbits(allowed, bitorder="little")
        probed = PROBED_CELLS * len(allowed) // max(1, int(np.count_nonzero(allowed)))
        options = faiss.SearchParametersIVF(sel=faiss.IDSelectorBitmap(bitmap), nprobe=probed)
        _, (rows,) = self._index.search(query[None].astype(np.float32), count, params=options)
        return rows[rows >= 0].astype(np.int32)  # type: ignore[no-any-return]

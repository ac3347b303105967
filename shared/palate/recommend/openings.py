"""Unit vectors of the first words of each row, for work that must stay bounded."""

import numpy as np

from palate.kernels.arrays import Rows
from palate.recommend.vectors import Vectors, rescale

OPENING_WORDS = 2_000


class Openings:
    """Made from the whole rows once, and then kept up a row at a time."""

    def __init__(self, whole: Vectors) -> None:
        self.vectors = whole._replace(spans=whole.spans.copy(), scales=whole.scales.copy())
        self._shorten(np.arange(len(whole.spans), dtype=np.int32))

    def can_follow(self, whole: Vectors) -> bool:
        """Not once the rows have moved, or outgrown these arrays."""
        return whole.terms is self.vectors.terms and len(whole.spans) == len(self.vectors.spans)

    def follow(self, whole: Vectors, changed: Rows) -> None:
        spans, _, _, scales = self.vectors = self.vectors._replace(idf=whole.idf)
        spans[changed], scales[changed] = whole.spans[changed], whole.scales[changed]
        self._shorten(changed)

    def _shorten(self, rows: Rows) -> None:
        spans = self.vectors.spans
        long = rows[spans[rows, 1] - spans[rows, 0] > OPENING_WORDS]
        spans[long, 1] = spans[long, 0] + OPENING_WORDS
        rescale(self.vectors, long)

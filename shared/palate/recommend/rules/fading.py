"""Items that were shown and ignored go down the list, further with each impression."""

import numpy as np

from palate.kernels.arrays import Float32s, Rows, Spans, indices
from palate.kernels.compiling import kernel
from palate.recommend.blend_query import BlendQuery
from palate.recommend.lists.rotation import Ignored
from palate.recommend.rules.base import Scored

# By `max_impressions`, the logit has fallen by this much. With 5, each one takes 30% off the odds.
FULL_FADE = 1.75


def ignored(query: BlendQuery, scored: Scored) -> Float32s:
    if query.ignored is None:
        return scored.scores
    spans, rows = scored.candidates.spans, scored.candidates.rows
    fading = _fading(spans, rows, query.ignored, len(query.allowed))
    return scored.scores - FULL_FADE * fading


@kernel
def _fading(spans: Spans, rows: Rows, ignored: Ignored, size: int) -> Float32s:
    """For each candidate, from 0 to 1."""
    fading, by_row = np.empty(len(rows), np.float32), np.zeros(size, np.float32)
    for list_ in range(len(spans)):
        for at in indices(ignored.spans, list_):
            by_row[ignored.rows[at]] = min(1.0, ignored.fading[at])
        for at in indices(spans, list_):
            fading[at] = by_row[rows[at]]
        for at in indices(ignored.spans, list_):
            by_row[ignored.rows[at]] = 0.0
    return fading

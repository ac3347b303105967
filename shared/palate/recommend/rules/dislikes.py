"""Items that resemble a dislike go down the list, whatever the weights."""

import numpy as np

from palate.kernels.arrays import Float32s, Spans, indices
from palate.kernels.compiling import kernel
from palate.recommend.blend_query import BlendQuery
from palate.recommend.rules.base import Scored

# A cosine of 1 / DEMOTION with a fresh dislike takes the best candidate down to the average one.
DEMOTION = 4.0


def dislike(query: BlendQuery, scored: Scored) -> Float32s:
    return _demoted(scored.candidates.spans, scored.scores, scored.features["dislike_cosine"])


@kernel
def _demoted(spans: Spans, scores: Float32s, cosines: Float32s) -> Float32s:
    """New scores. The penalty is scaled by each list's own range, so no weight can outgrow it."""
    demoted = np.empty_like(scores)
    for list_ in range(len(spans)):
        best, total, count = -np.inf, 0.0, 0
        for at in indices(spans, list_):
            if scores[at] > -np.inf:
                best, total, count = max(best, scores[at]), total + scores[at], count + 1
        penalty = np.float32(DEMOTION * max(1.0, best - total / max(1, count)))
        for at in indices(spans, list_):
            demoted[at] = scores[at] - penalty * cosines[at]
    return demoted

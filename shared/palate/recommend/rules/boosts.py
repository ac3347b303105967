"""A boost multiplies an item's odds."""

import numpy as np

from palate.kernels.arrays import Float32s
from palate.recommend.query import Query
from palate.recommend.rules.base import Scored


def boost(query: Query, scored: Scored) -> Float32s:
    """For scores that are logits. A source with exact scores applies the boosts as it searches."""
    if not query.boosts:
        return scored.scores
    return scored.scores + np.log(query.odds(scored.candidates.rows), dtype=np.float32)

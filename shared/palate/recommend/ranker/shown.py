"""Learning from what was shown: the items that were passed over are the liked one's negatives.

A click in a list is a choice among the items that the user looked at. So each candidate's odds are
weighed by the chance that it was looked at, and the ranker is left to learn only the appeal.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Spans
from palate.recommend import impressions
from palate.recommend.users import Like
from palate.reports.attribution import WINDOW_SECONDS, Kind

# The attention of a candidate that was not shown, so that lists of one item still give negatives.
UNSHOWN = 0.002


def log_attention(likes: Sequence[Like], spans: Spans, keys: NDArray[np.int64]) -> Float32s:
    """For the candidates with these keys, a span for each like. 0 unless a list led to the like."""
    found = np.zeros(len(keys), np.float32)
    for like, (start, end) in zip(likes, spans.tolist(), strict=True):
        if like.profile.shown:
            shown = impressions.entries(like.profile.shown)
            ages = like.time - shown["time"].astype(np.int64)
            shown = shown[(ages >= 0) & (ages <= WINDOW_SECONDS[Kind.CLICK])]
            if like.event.item_key in shown["key"]:
                is_shown = keys[start:end, None] == shown["key"]
                attention = is_shown @ impressions.ATTENTION[shown["position"]]
                found[start:end] = np.log(UNSHOWN + attention)
    return found

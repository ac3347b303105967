"""Learning from what was shown: the items that were passed over are the liked one's negatives.

A click in a list is a choice among the items that the user looked at. So each candidate's odds are
weighed by the chance that it was looked at, and the ranker is left to learn only the appeal.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Records, Spans, indices, spans_of
from palate.kernels.compiling import kernel
from palate.kernels.table import ABSENT, new_table, position_of
from palate.recommend.users.applying import Like
from palate.recommend.users.impressions import ATTENTION, MAX_SHOWN, SHOWN, entries
from palate.reports.attribution import WINDOW_SECONDS, Kind

# The attention of a candidate that was not shown, so that lists of one item still give negatives.
UNSHOWN = 0.002
CLICK_SECONDS = WINDOW_SECONDS[Kind.CLICK]
TABLE_SIZE = len(new_table(MAX_SHOWN))


def log_attention(likes: Sequence[Like], spans: Spans, keys: NDArray[np.int64]) -> Float32s:
    """For the candidates with these keys, a span for each like. 0 unless a list led to the like."""
    parts = [like.profile.shown for like in likes]
    shown_spans = spans_of([len(part) // SHOWN.itemsize for part in parts])
    liked = np.array([(like.event.item_key, like.time) for like in likes], np.int64)
    return _log_attention(entries(b"".join(parts)), shown_spans, liked, spans, keys)


@kernel
def _log_attention(
    shown: Records,
    shown_spans: Spans,
    liked: NDArray[np.int64],
    spans: Spans,
    keys: NDArray[np.int64],
) -> Float32s:
    """`liked` (likes, 2) has each like's key and time, and `shown_spans` its user's impressions."""
    found = np.zeros(len(keys), np.float32)
    for like, (key, time) in enumerate(liked):
        # A key's attention is added up at its position in a hash table.
        table, attention = np.full((TABLE_SIZE, 2), ABSENT), np.zeros(TABLE_SIZE)
        for at in indices(shown_spans, like):
            if 0 <= time - shown[at]["time"] <= CLICK_SECONDS:
                position = position_of(table, shown[at]["key"])
                table[position, 0], table[position, 1] = shown[at]["key"], 0
                attention[position] += ATTENTION[shown[at]["position"]]
        if attention[position_of(table, key)]:
            for at in indices(spans, like):
                found[at] = np.log(UNSHOWN + attention[position_of(table, keys[at])])
    return found

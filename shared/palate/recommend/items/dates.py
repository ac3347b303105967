"""When each item was published and when it arrived, and which items that makes new."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Floats, Rows
from palate.times import DAY_SECONDS

NEW_SECONDS = 2 * DAY_SECONDS
# A result is reused for times this much earlier, as callers' clocks are seldom quite in order.
SLACK_SECONDS = 3_600
# The first import is taken to go on for this long after three quarters of the catalog have arrived.
MIN_TAIL_SECONDS, MAX_TAIL_SECONDS = 1.0, 3_600.0
SAMPLED_ARRIVALS = 1_024


class NewItems(NamedTuple):
    """The items that appeared lately, latest first.

    An item appears when its `published_at` comes, and when it arrives after the first import.
    """

    rows: Rows
    times: Floats  # the later of those two, for each of the rows
    import_ended_at: float
    valid_from: float
    valid_until: float


def find_new_items(
    published_at: Floats, arrived_at: Floats, keys: NDArray[np.int64], now: float
) -> NewItems:
    """The arrays are by row, with NaN for no date."""
    import_ended_at = _end_of_import(arrived_at, keys)
    since = now - NEW_SECONDS - SLACK_SECONDS
    rows = np.flatnonzero((published_at > since) | (arrived_at > max(since, import_ended_at)))
    published, arrived = published_at[rows], arrived_at[rows]
    is_out = published <= now
    times = np.maximum(
        np.where(is_out, published, -np.inf), np.where(arrived > import_ended_at, arrived, -np.inf)
    )
    order = np.lexsort((keys[rows], -times))
    valid_from = published.max(where=is_out, initial=now - SLACK_SECONDS)
    valid_until = published.min(where=published > now, initial=np.inf)
    return NewItems(
        rows[order].astype(np.int32), times[order], import_ended_at, valid_from, valid_until
    )


def _end_of_import(arrived_at: Floats, keys: NDArray[np.int64]) -> float:
    """When the first import ended: Tukey's upper fence (Q3 + 1.5 IQR) of the arrival times.

    The margin over Q3 is clamped, so that a catalog which grew for years still has new items.
    """
    # Sampling by key, and not by row, gives every worker the same sample.
    one_in = 1 << (len(keys) // SAMPLED_ARRIVALS).bit_length()
    sample = arrived_at[keys & (one_in - 1) == 0]
    sample = np.sort(sample[~np.isnan(sample)])
    if not len(sample):
        return np.inf
    lower, upper = sample[len(sample) // 4], sample[3 * (len(sample) - 1) // 4]
    return float(upper + min(max(1.5 * (upper - lower), MIN_TAIL_SECONDS), MAX_TAIL_SECONDS))

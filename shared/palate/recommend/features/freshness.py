"""Freshness: how lately a candidate appeared, and whether it is still waiting for readers."""

import numpy as np

from palate.kernels.arrays import Float32s, Floats, Rows, Spans, indices
from palate.kernels.compiling import kernel_helper, lean_kernel
from palate.recommend.blend_query import BlendQuery, History
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.graph import NO_SLOT
from palate.recommend.statistics.items import Statistics, audience_of
from palate.times import DAY_SECONDS

FEATURES = (
    # A bonus for a hardly read item, larger if it is new, since likes alone would bury it.
    Feature("obscure", "freshness", weight=1.0, learned=False),
    Feature("fresh", "freshness"),  # 1 when it appears, and a half after a day
    Feature("young", "freshness"),  # a half after 60 days
)
# An item is wholly obscure up to the first audience, and not at all from the second.
OBSCURE_AUDIENCE, KNOWN_AUDIENCE = 2, 4
# Obscure items need the full bonus only once this many likes have given others a head start.
ESTABLISHED_LIKES = 10_000
# And only for a user who has met this many items, and so knows many of the popular ones.
LONG_HISTORY = 63
# What being new adds to the bonus, for any user.
NEW_BONUS = 0.35
# What being wholly unread adds: enough that one reader cannot decide a tie for everybody.
TIE_BREAK = 0.001

Dates = tuple[Floats, Floats, float]  # publications and arrivals by row, and the end of the import


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    catalog, now, rows = query.catalog, query.now, candidates.rows
    dates = catalog.published_at, catalog.arrived_at, catalog.new_items(now).import_ended_at
    _fill(dates, now, query.statistics, query.recent, candidates.spans, rows, values)


GROUP = FeatureGroup(FEATURES, compute)


@kernel_helper
def obscurity(item: np.void) -> float:
    """From 1 for an item that hardly anybody has met, down to 0."""
    lacking = KNOWN_AUDIENCE - audience_of(item)
    return min(1.0, max(0.0, lacking * (1 / (KNOWN_AUDIENCE - OBSCURE_AUDIENCE))))


@kernel_helper
def bonus_share(met_count: int) -> float:
    """How much of the bonuses for obscure items a user gets: half at 7 met items."""
    return float(min(1.0, log_scale(met_count) / log_scale(LONG_HISTORY)))


@lean_kernel
def _fill(
    dates: Dates,
    now: float,
    statistics: Statistics,
    recent: History,
    spans: Spans,
    rows: Rows,
    values: Float32s,
) -> None:
    """Fill in `values` (FEATURES, candidates), dating items by publication or else by arrival."""
    (published_at, arrived_at, import_ended_at), slots = dates, statistics.slots
    head_start = min(1.0, statistics.likes / ESTABLISHED_LIKES) ** 2
    obscure, fresh, young = values
    for list_ in range(len(spans)):
        bonus = head_start * bonus_share(recent.met_counts[list_])
        for at in indices(spans, list_):
            row = rows[at]
            is_published = published_at[row] <= now
            if is_published or arrived_at[row] > import_ended_at:
                since = published_at[row] if is_published else arrived_at[row]
                days = max(0.0, now - since) / DAY_SECONDS
                fresh[at], young[at] = 1 / (1 + days), 1 / (1 + days / 60)
            own = obscurity(statistics.items[slots[row]]) * (bonus + NEW_BONUS * fresh[at])
            obscure[at] = own + TIE_BREAK * (slots[row] == NO_SLOT)

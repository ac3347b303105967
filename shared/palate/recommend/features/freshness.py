"""Freshness: how lately a candidate appeared, and whether it is still waiting for readers."""

import numpy as np

from palate.kernels.arrays import Float32s, Floats, Rows
from palate.kernels.compiling import kernel_helper, lean_kernel
from palate.recommend.features.base import Feature, FeatureGroup
from palate.recommend.history import BlendQuery
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.graph import NO_SLOT
from palate.recommend.statistics.items import Statistics, audience_of

FEATURES = (
    # A bonus for a hardly read item, larger if it is new, since likes alone would bury it.
    Feature("obscure", "freshness", weight=0.7, learned=False),
    Feature("fresh", "freshness"),  # 1 when it appears, and a half after a day
    Feature("young", "freshness"),  # a half after 60 days
)
DAY = 86_400.0
# An item is wholly obscure up to the first audience, and not at all from the second.
OBSCURE_AUDIENCE, KNOWN_AUDIENCE = 2, 4
# Obscure items need the full bonus only once this many likes have given others a head start.
ESTABLISHED_LIKES = 10_000
# What being wholly unread adds: enough that one reader cannot decide a tie for everybody.
TIE_BREAK = 0.001

Dates = tuple[Floats, Floats, float]  # publications and arrivals by row, and the end of the import


def compute(query: BlendQuery, candidates: Candidates) -> Float32s:
    catalog, now, rows = query.catalog, query.now, candidates.rows
    dates = catalog.published_at, catalog.arrived_at, catalog.new_items(now).import_ended_at
    values = np.zeros((len(FEATURES), len(rows)), np.float32)
    _fill(dates, now, query.statistics, rows, values)
    return values


GROUP = FeatureGroup(FEATURES, compute)


@kernel_helper
def obscurity(item: np.void) -> float:
    """From 1 for an item that hardly anybody has met, down to 0."""
    lacking = KNOWN_AUDIENCE - audience_of(item)
    return min(1.0, max(0.0, lacking / (KNOWN_AUDIENCE - OBSCURE_AUDIENCE)))


@lean_kernel
def _fill(dates: Dates, now: float, statistics: Statistics, rows: Rows, values: Float32s) -> None:
    """Fill in `values` (FEATURES, candidates), dating items by publication or else by arrival."""
    (published_at, arrived_at, import_ended_at), slots = dates, statistics.slots
    head_start = min(1.0, statistics.likes / ESTABLISHED_LIKES) ** 2
    obscure, fresh, young = values
    for at, row in enumerate(rows):
        is_published = published_at[row] <= now
        if is_published or arrived_at[row] > import_ended_at:
            days = max(0.0, now - (published_at[row] if is_published else arrived_at[row])) / DAY
            fresh[at], young[at] = 1 / (1 + days), 1 / (1 + days / 60)
        bonus = obscurity(statistics.items[slots[row]]) * (head_start + fresh[at] / 2)
        obscure[at] = bonus + TIE_BREAK * (slots[row] == NO_SLOT)

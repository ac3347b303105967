"""Proximity by latent factors: to the recent items, and to the user's lasting taste."""

import numpy as np

from palate.kernels.arrays import Flags, Float32s, Rows, Spans, indices
from palate.kernels.compiling import kernel
from palate.kernels.simd import LINE, add_product, prefetch, sum_of, zeros
from palate.kernels.table import Table, look_up
from palate.recommend.blend_query import LOOK_BACK, SHORT_DECAY, BlendQuery, History
from palate.recommend.features.base import Feature, FeatureGroup
from palate.recommend.profile import LIKED, Profiles
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.factors import FACTORS, factors_of, unit
from palate.recommend.statistics.items import Statistics

FEATURES = (
    Feature("factors_recent", "proximity"),  # the cosine with the recent items, by SHORT_DECAY
    Feature("factors_lasting", "proximity"),  # with all the likes among the last LOOK_BACK items
)
SCALE = 2


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    history = query.recent, query.profiles, query.catalog.table
    _fill(query.statistics, *history, candidates.spans, candidates.rows, values)


GROUP = FeatureGroup(FEATURES, compute)


@kernel
def _fill(
    statistics: Statistics,
    recent: History,
    profiles: Profiles,
    table: Table,
    spans: Spans,
    rows: Rows,
    values: Float32s,
) -> None:
    """Fill in `values` (FEATURES, candidates)."""
    factors, slots = statistics.factors, statistics.slots
    for list_ in range(len(spans)):
        for at in indices(spans, list_):
            for start in range(0, FACTORS, LINE):
                prefetch(factors, (slots[rows[at]], start))
        lately, lasting, end = zeros(FACTORS), zeros(FACTORS), profiles.starts[list_ + 1]
        for ago in range(recent.lengths[list_]):
            own = factors_of(factors, recent.items[list_, ago]["slot"])
            lately = add_product(lately, own, SHORT_DECAY[ago])
        for entry in profiles.met[max(profiles.starts[list_], end - LOOK_BACK) : end]:
            row = look_up(table, entry["key"])
            if entry["opinion"] == LIKED and row != NO_ROW:
                weight = np.sqrt(np.float32(entry["visits"]))
                lasting = add_product(lasting, factors_of(factors, slots[row]), weight)
        lately, lasting = unit(lately) * SCALE, unit(lasting) * SCALE
        for at in indices(spans, list_):
            own = factors_of(factors, slots[rows[at]])
            values[0, at], values[1, at] = sum_of(own * lately), sum_of(own * lasting)


@kernel
def closest_items(statistics: Statistics, recent: History, rows: Rows, wanted: Flags) -> Rows:
    """For each wanted one of `rows` (lists, k), the other recent item with the closest factors."""
    factors, closest = statistics.factors, np.full(rows.shape, NO_ROW, np.int32)
    for list_ in range(len(rows)):
        for place in range(rows.shape[1]):
            if wanted[list_, place]:
                own, best = factors_of(factors, statistics.slots[rows[list_, place]]), 0.0
                for item in recent.items[list_, : recent.lengths[list_]]:
                    cosine = sum_of(own * factors_of(factors, item["slot"]))
                    if cosine > best and item["row"] != rows[list_, place]:
                        closest[list_, place], best = item["row"], cosine
    return closest

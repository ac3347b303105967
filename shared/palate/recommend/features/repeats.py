"""Repeats: for an item that the user has met, how likely they are to go back to it."""

import numpy as np

from palate.kernels.arrays import Float32s, Records, Rows, Spans, indices
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import Table, look_up
from palate.recommend.blend_query import BlendQuery, Clocks
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.features.trend import repeat_rate
from palate.recommend.features.visit import relative_strength, time_scale
from palate.recommend.profile import VISIT_GAP_SECONDS, Profiles
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.items import Statistics, demand_for

# All are 0 for an item that the user has not met.
FEATURES = (
    Feature("met", "repeat", weight=0.5),
    Feature("met_visits", "repeat", weight=1.0),  # in how many the user liked it
    Feature("met_likes", "repeat"),
    Feature("met_strength", "repeat"),  # of the strongest like: a purchase, or only a view
    Feature("met_last", "repeat"),  # whether it is the last item
    Feature("met_second_last", "repeat"),
    Feature("met_this_visit", "repeat"),
    Feature("met_items_ago", "repeat"),
    Feature("met_visits_ago", "repeat"),
    Feature("met_time_ago", "repeat"),
    Feature("met_item_repeats", "repeat"),  # how many of all users go back to it
    # Its likes by everybody, repeats too. Only those who have met it are shown it for that.
    Feature("met_demand", "repeat"),
    Feature("met_slow_demand", "repeat"),
    Feature("met_user_repeats", "repeat"),  # how many of their items this user goes back to
    Feature("met_user_visits", "repeat"),
)


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    if query.spec.may_repeat or query.spec.candidates is not None:
        history, table = (query.profiles, query.clocks), query.catalog.table
        _fill(query.statistics, table, *history, candidates.spans, candidates.rows, values)


GROUP = FeatureGroup(FEATURES, compute)


@kernel
def _fill(
    statistics: Statistics,
    table: Table,
    profiles: Profiles,
    clocks: Clocks,
    spans: Spans,
    rows: Rows,
    values: Float32s,
) -> None:
    """Fill in `values` (FEATURES, candidates)."""
    by_row = np.zeros(len(statistics.slots), np.int32)  # 1 + the index of its candidate, or 0
    for list_ in range(len(spans)):
        for at in indices(spans, list_):
            by_row[rows[at]] = at + 1
        met = profiles.met[profiles.starts[list_] : profiles.starts[list_ + 1]]
        (user_repeats, user_visits), visits_ago = _habits(met), 0
        now = later = clocks.last[list_] + clocks.away[list_]
        for ago in range(len(met)):
            entry = met[len(met) - 1 - ago]
            time, row = np.int64(entry["time"]), look_up(table, entry["key"])
            visits_ago, later = visits_ago + (later - time >= VISIT_GAP_SECONDS), time
            if row == NO_ROW or not by_row[row]:
                continue
            item = statistics.items[statistics.slots[row]]
            own = (
                1.0,
                1.0 * log_scale(max(1, entry["visits"]) - 1),
                1.0 * log_scale(max(1, entry["likes"]) - 1),
                relative_strength(entry, statistics),
                1.0 * (ago == 0),
                1.0 * (ago == 1),
                1.0 * (visits_ago == 0),
                log_scale(ago) / 2,
                1.0 * log_scale(visits_ago),
                time_scale(now - time if time else 0),
                1.0 * repeat_rate(item),
                log_scale(demand_for(item, statistics.likes, 0)) / 1.5,
                log_scale(demand_for(item, statistics.likes, 1)) / 2.0,
                user_repeats,
                user_visits,
            )
            for feature in range(len(own)):
                values[feature, by_row[row] - 1] = own[feature]
        for at in indices(spans, list_):
            by_row[rows[at]] = 0


@kernel_helper
def _habits(met: Records) -> tuple[float, float]:
    """The share of these items that were liked again, and the visits that they show."""
    repeated, visits, most, earlier = 0, 0, 1, -VISIT_GAP_SECONDS
    for entry in met:
        visits += entry["time"] - earlier >= VISIT_GAP_SECONDS
        repeated, most = repeated + (entry["likes"] > 1), max(most, entry["visits"])
        earlier = entry["time"]
    return 2 * repeated / (len(met) + 2), 1.0 * log_scale(max(visits, most) - 1)

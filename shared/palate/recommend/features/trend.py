"""Trend: a candidate's popularity and age, and how they compare with the user's recent items."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Float32s, Records, Rows, Spans, indices
from palate.kernels.compiling import kernel_helper, lean_kernel
from palate.recommend.blend_query import SHORT_DECAY, BlendQuery, History
from palate.recommend.features.base import Feature, FeatureGroup, log_scale
from palate.recommend.retrieval.candidates import Candidates
from palate.recommend.statistics.items import HALF_LIVES, Statistics, audience_of, has_trend

FEATURES = (
    # These describe the user, and so have no signal. They change how much the others count.
    Feature("bias"),  # always 1
    Feature("history"),  # how many items they have met
    Feature("liked_share"),  # of their recent items
    Feature("recent_audience"),  # these three are means over those items: see `_audience_age_idle`
    Feature("recent_age"),
    Feature("recent_idle"),
    Feature("last_audience"),  # the same of the last item alone
    Feature("last_idle"),
    # These are 0 until a second user likes the item, unless the trending source is trying it out.
    Feature("trending", "trend", weight=1.0),  # its log count of likes, over all the half-lives
    Feature("has_trend", "trend"),
    Feature("audience", "trend"),
    Feature("age", "trend"),
    Feature("idle", "trend"),
    Feature("audience_gap", "trend"),  # how far that is from the mean of the user's recent items
    Feature("audience_gap_last", "trend"),  # and from their last item's
    Feature("age_gap", "trend"),
    Feature("age_gap_last", "trend"),
    Feature("repeat_rate", "trend"),  # how many of its users go back to it
    # By the time since its first like. Unlike the counts, these hold for an example in an import.
    Feature("first_liked_hours", "trend"),  # 2 at first, and 1 after 6 hours
    Feature("first_liked_days", "trend"),  # 1 after 3 days
    *(Feature(f"likes_{half_life:.0f}", "trend") for half_life in HALF_LIVES),  # log counts
)
# A single like adds to the `likes_*` features for this many half-lives.
VISIBLE_HALF_LIVES = 4


def compute(query: BlendQuery, candidates: Candidates, values: Float32s) -> None:
    spans, rows, tried = candidates.spans, candidates.rows, candidates.came_from("trending")
    _fill(query.statistics, query.recent, query.clocks.now, spans, rows, tried, values)


GROUP = FeatureGroup(FEATURES, compute)


@lean_kernel
def _fill(
    statistics: Statistics,
    recent: History,
    now: NDArray[np.int64],
    spans: Spans,
    rows: Rows,
    tried: Flags,
    values: Float32s,
) -> None:
    """Fill in `values` (FEATURES, candidates). The constants bring each near the range -1 to 1."""
    items, clock = statistics.items, statistics.clock
    trending, known, audiences, ages, idles = values[8:13]
    audience_gap, audience_gap_last, age_gap, age_gap_last = values[13:17]
    (repeat_rates, first_hours, first_days), counts = values[17:20], values[20:]
    for list_ in range(len(spans)):
        own = recent.items[list_, : recent.lengths[list_]]
        mean_audience, mean_age, mean_idle, liked_share = _means(items, clock, own)
        last = items[recent.items[list_, 0]["slot"]]
        last_audience, last_age, last_idle = _audience_age_idle(last, clock)
        of_user = (
            1.0,
            log_scale(recent.met_counts[list_]) * 0.7 - 2,
            liked_share,
            mean_audience * 0.7 - 1,
            mean_age * 0.5 - 2,
            mean_idle * 0.5 - 2,
            last_audience * 0.7 - 1,
            last_idle * 0.5 - 1.5,
        )
        for feature, value in enumerate(of_user):
            for at in indices(spans, list_):
                values[feature, at] = value

        for at in indices(spans, list_):
            item = items[statistics.slots[rows[at]]]
            if not (has_trend(item) or tried[at]):
                continue
            total = 0.0
            for scale in range(len(HALF_LIVES)):
                log_likes = item["popularity"][scale] - clock * (1 / HALF_LIVES[scale])
                counts[scale, at] = max(0.0, log_likes + VISIBLE_HALF_LIVES) / 4
                total += max(0.0, log_likes)
            audience, age, idle = _audience_age_idle(item, clock)
            trending[at], known[at] = total * (0.5 / len(HALF_LIVES)), 1
            audiences[at], ages[at], idles[at] = audience * 0.7, age * 0.5 - 2, idle * 0.5 - 2
            repeat_rates[at] = repeat_rate(item)
            if item["first_liked_at"]:
                hours = np.float32(max(0, now[list_] - item["first_liked_at"]) / 3_600)
                first_hours[at], first_days[at] = 12 / (6 + hours), 144 / (72 + hours)
            audience_gap[at] = abs(audience - mean_audience) * 1.4
            audience_gap_last[at] = abs(audience - last_audience) * 1.4
            age_gap[at], age_gap_last[at] = abs(age - mean_age) * 0.7, abs(age - last_age) * 0.7


@kernel_helper
def repeat_rate(item: np.void) -> float:
    """The share of the item's users who liked it again, smoothed, on a log scale from 0 to 2."""
    return float(log_scale(15 * (item["repeats"] + 0.5) / (item["likes"] + 3)))


@kernel_helper
def _audience_age_idle(item: np.void, clock: float) -> tuple[float, float, float]:
    """On a log scale: the item's audience, and the time since it was first seen and last liked."""
    seen = item["first_seen"] > 0
    age, idle = seen * (clock - item["first_seen"]), seen * (clock - item["last_liked"])
    return log_scale(audience_of(item)), log_scale(age), log_scale(idle)


@kernel_helper
def _means(items: Records, clock: float, recent: Records) -> tuple[float, float, float, float]:
    """These recent items' means of `_audience_age_idle` and of being liked, by SHORT_DECAY."""
    total, audience, age, idle, liked = 1e-9, 0.0, 0.0, 0.0, 0.0
    for ago, item in enumerate(recent):
        weight, own = SHORT_DECAY[ago], _audience_age_idle(items[item["slot"]], clock)
        total, liked = total + weight, liked + weight * item["liked"]
        audience, age = audience + weight * own[0], age + weight * own[1]
        idle += weight * own[2]
    return audience / total, age / total, idle / total, liked / total

"""Trend and freshness: who reads a candidate and since when, beside what the user reads."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.blend.candidates import Candidates
from palate.recommend.blend.features import Feature, Features, squash
from palate.recommend.blend.history import SHORT_DECAY, History
from palate.recommend.blend.memory import (
    HALF_LIVES,
    NOBODY,
    SCALES,
    Memory,
    audience_of,
    is_confirmed,
)
from palate.recommend.vectors import Floats

DAY = 86_400.0
# A like is felt until it has halved this many times.
HALVINGS = 4
# An item is wholly undiscovered up to the first audience, and not at all from the second.
UNKNOWN_AUDIENCE, KNOWN_AUDIENCE = 2, 4
# Hardly read items need help only once this many likes have given others a head start.
SETTLED_LIKES = 10_000
# What being unread is worth alone: enough that one reader cannot decide a tie for everybody.
TIE = 0.001


@kernel
def describe_trend(
    memory: Memory,
    history: History,
    met_starts: NDArray[np.int64],
    candidates: Candidates,
    born: Floats,
    now: float,
    features: Features,
) -> None:
    """`born` is when each row was published, or NaN. The cosines must be described already."""
    facts, clock = memory.facts, memory.counters[0]["clock"]
    elapsed, settled = clock / HALF_LIVES, min(1.0, clock / SETTLED_LIKES) ** 2
    for profile in range(len(features)):
        described, recent = features[profile], history.recent[profile]
        total = 1e-9
        usual_audience = usual_age = usual_idle = liked_share = 0.0
        for distance in range(history.lengths[profile]):
            audience, age, idle = _standing(facts[recent[distance]["slot"]], clock)
            weight = SHORT_DECAY[distance]
            total += weight
            usual_audience += weight * audience
            usual_age += weight * age
            usual_idle += weight * idle
            liked_share += weight * recent[distance]["liked"]
        usual_audience, usual_age = usual_audience / total, usual_age / total
        last_audience, last_age, last_idle = _standing(facts[recent[0]["slot"]], clock)

        # The constants only bring each feature near the range -1 to 1.
        met = met_starts[profile + 1] - met_starts[profile]
        described[Feature.BIAS.value] = 1
        described[Feature.HISTORY.value] = squash(met) * 0.7 - 2
        described[Feature.LIKED_SHARE.value] = liked_share / total
        described[Feature.RECENT_AUDIENCE.value] = usual_audience * 0.7 - 1
        described[Feature.RECENT_AGE.value] = usual_age * 0.5 - 2
        described[Feature.RECENT_IDLE.value] = usual_idle / total * 0.5 - 2
        described[Feature.LAST_AUDIENCE.value] = last_audience * 0.7 - 1
        described[Feature.LAST_IDLE.value] = last_idle * 0.5 - 1.5

        for place in range(candidates.lengths[profile]):
            row, slot = candidates.rows[profile, place], candidates.slots[profile, place]
            item = facts[slot]
            fresh, days = 0.0, (now - born[row]) / DAY
            if not np.isnan(days):
                described[Feature.FRESH.value, place] = fresh = 1 / (1 + max(0.0, days))
                described[Feature.YOUNG.value, place] = 1 / (1 + max(0.0, days) / 60)
            unknown = (KNOWN_AUDIENCE - audience_of(item)) / (KNOWN_AUDIENCE - UNKNOWN_AUDIENCE)
            unknown = min(1.0, max(0.0, unknown))
            appeal = min(1.0, 1.5 * described[Feature.COSINE.value, place])
            described[Feature.UNDISCOVERED.value, place] = unknown * appeal
            described[Feature.UNREAD.value, place] = unknown * (settled + fresh / 2) + TIE * (
                slot == NOBODY
            )
            if not is_confirmed(item) and row != candidates.on_trial[profile]:
                continue

            trending = 0.0
            for scale in range(SCALES):
                log_likes = item["heat"][scale] - elapsed[scale]
                described[Feature.HEAT.value + scale, place] = max(0.0, log_likes + HALVINGS) / 4
                trending += max(0.0, log_likes) / SCALES
            audience, age, idle = _standing(item, clock)
            described[Feature.TRENDING.value, place] = trending / 2
            described[Feature.KNOWN.value, place] = 1
            described[Feature.AUDIENCE.value, place] = audience * 0.7
            described[Feature.AGE.value, place] = age * 0.5 - 2
            described[Feature.IDLE.value, place] = idle * 0.5 - 2
            described[Feature.AUDIENCE_GAP.value, place] = abs(audience - usual_audience) * 1.4
            described[Feature.AUDIENCE_GAP_LAST.value, place] = abs(audience - last_audience) * 1.4
            described[Feature.AGE_GAP.value, place] = abs(age - usual_age) * 0.7
            described[Feature.AGE_GAP_LAST.value, place] = abs(age - last_age) * 0.7


@kernel
def _standing(item: np.void, clock: int) -> tuple[float, float, float]:
    """On a log scale: the item's audience, and the likes since it was first and last seen."""
    if item["first_seen"] == 0:
        return squash(0), squash(0), squash(0)
    age, idle = clock - item["first_seen"], clock - item["last_liked"]
    return squash(audience_of(item)), squash(age), squash(idle)

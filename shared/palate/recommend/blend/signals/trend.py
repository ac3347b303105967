"""Trend and freshness: who reads a candidate and since when, beside what the user reads."""

import numpy as np

from palate.kernels.compiling import step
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
from palate.recommend.blend.newcomers import Dates, born

DAY = 86_400.0
# A like is felt until it has halved this many times.
HALVINGS = 4
# An item is wholly undiscovered up to the first audience, and not at all from the second.
UNKNOWN_AUDIENCE, KNOWN_AUDIENCE = 2, 4
# Hardly read items need help only once this many likes have given others a head start.
SETTLED_LIKES = 10_000
# What being unread is worth alone: enough that one reader cannot decide a tie for everybody.
TIE = 0.001


@step
def describe_trend(
    memory: Memory, history: History, candidates: Candidates, features: Features
) -> None:
    facts, clock, recent = memory.facts, memory.counters[0]["clock"], history.recent
    total = 1e-9
    usual_audience = usual_age = usual_idle = liked_share = 0.0
    for distance in range(len(recent)):
        audience, age, idle = _standing(facts[recent[distance]["slot"]], clock)
        weight = SHORT_DECAY[distance]
        total += weight
        usual_audience += weight * audience
        usual_age += weight * age
        usual_idle += weight * idle
        liked_share += weight * recent[distance]["liked"]
    usual_audience, usual_age = usual_audience / total, usual_age / total
    last = facts[recent[0]["slot"] if len(recent) else NOBODY]
    last_audience, last_age, last_idle = _standing(last, clock)

    # The constants only bring each feature near the range -1 to 1.
    for feature, value in (
        (Feature.BIAS.value, 1.0),
        (Feature.HISTORY.value, squash(len(history.met)) * 0.7 - 2),
        (Feature.LIKED_SHARE.value, liked_share / total),
        (Feature.RECENT_AUDIENCE.value, usual_audience * 0.7 - 1),
        (Feature.RECENT_AGE.value, usual_age * 0.5 - 2),
        (Feature.RECENT_IDLE.value, usual_idle / total * 0.5 - 2),
        (Feature.LAST_AUDIENCE.value, last_audience * 0.7 - 1),
        (Feature.LAST_IDLE.value, last_idle * 0.5 - 1.5),
    ):
        for place in range(len(candidates.rows)):
            features[feature, place] = value

    for place in range(len(candidates.rows)):
        item = facts[candidates.slots[place]]
        if not is_confirmed(item) and candidates.rows[place] != candidates.on_trial:
            continue
        trending = 0.0
        for scale in range(SCALES):
            log_likes = item["heat"][scale] - clock * (1 / HALF_LIVES[scale])
            features[Feature.HEAT.value + scale, place] = max(0.0, log_likes + HALVINGS) / 4
            trending += max(0.0, log_likes)
        audience, age, idle = _standing(item, clock)
        features[Feature.TRENDING.value, place] = trending * (0.5 / SCALES)
        features[Feature.KNOWN.value, place] = 1
        features[Feature.AUDIENCE.value, place] = audience * 0.7
        features[Feature.AGE.value, place] = age * 0.5 - 2
        features[Feature.IDLE.value, place] = idle * 0.5 - 2
        features[Feature.AUDIENCE_GAP.value, place] = abs(audience - usual_audience) * 1.4
        features[Feature.AUDIENCE_GAP_LAST.value, place] = abs(audience - last_audience) * 1.4
        features[Feature.AGE_GAP.value, place] = abs(age - usual_age) * 0.7
        features[Feature.AGE_GAP_LAST.value, place] = abs(age - last_age) * 0.7


@step
def describe_freshness(
    memory: Memory, dates: Dates, candidates: Candidates, features: Features
) -> None:
    """The cosines must be described already."""
    settled = min(1.0, memory.counters[0]["clock"] / SETTLED_LIKES) ** 2
    for place in range(len(candidates.rows)):
        slot, fresh = candidates.slots[place], 0.0
        seconds = dates.now - born(dates, candidates.rows[place])
        if not np.isnan(seconds):
            days = max(0.0, seconds) / DAY
            features[Feature.FRESH.value, place] = fresh = 1 / (1 + days)
            features[Feature.YOUNG.value, place] = 1 / (1 + days / 60)
        lacking = KNOWN_AUDIENCE - audience_of(memory.facts[slot])
        unknown = min(1.0, max(0.0, lacking / (KNOWN_AUDIENCE - UNKNOWN_AUDIENCE)))
        appeal = min(1.0, 1.5 * features[Feature.COSINE.value, place])
        unread = unknown * (settled + fresh / 2) + TIE * (slot == NOBODY)
        features[Feature.UNDISCOVERED.value, place] = unknown * appeal
        features[Feature.UNREAD.value, place] = unread


@step
def _standing(item: np.void, clock: int) -> tuple[float, float, float]:
    """On a log scale: the item's audience, and the likes since it was first and last seen."""
    if item["first_seen"] == 0:
        return squash(0), squash(0), squash(0)
    age, idle = clock - item["first_seen"], clock - item["last_liked"]
    return squash(audience_of(item)), squash(age), squash(idle)

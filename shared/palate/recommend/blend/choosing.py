"""From scored candidates to a list that keeps the promises which no learning may break."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.candidates import Candidates
from palate.recommend.blend.features import Feature, Features
from palate.recommend.blend.history import History
from palate.recommend.blend.mix import Scores
from palate.recommend.ranking import KINDS, NO_ROW, Ranked
from palate.recommend.vectors import Floats, Vectors, clear, dot, spread

CONTENT, PROXIMITY, TREND, NEW = map(KINDS.index, ("content", "proximity", "trend", "new"))
# A cosine of 1 / DEMOTION with a fresh dislike takes the best candidate down to the average one.
DEMOTION = 4.0
# Freshness is no reason for an item that is over two days old.
MIN_FRESH = 1 / 3
# An item gets no free place if it is this close to a dislike.
MAX_DISLIKED = 0.1


@kernel
def demote(features: Features, lengths: Rows, scores: Scores) -> None:
    """Lower what resembles a dislike. Scaled by the scores' own range, no weight can outgrow it."""
    for profile in range(len(scores)):
        count, best, total = lengths[profile], -np.inf, 0.0
        for place in range(count):
            best, total = max(best, scores[profile, place]), total + scores[profile, place]
        for place in range(count):
            closeness = features[profile, Feature.DISLIKED.value, place]
            scores[profile, place] -= DEMOTION * max(1.0, best - total / count) * closeness


@kernel
def choose(
    vectors: Vectors,
    dense: Floats,
    candidates: Candidates,
    features: Features,
    scores: Scores,
    max_cosine: float,
    guests: Rows,
    ranked: Ranked,
    chosen: Features,
    places: Rows,
) -> None:
    """Fill `ranked` but for its reasons, and note each listed item's features and place.

    An item closer than `max_cosine` to a listed one waits until no other is left. A profile's
    guest row takes the last place whatever its score.
    """
    k, one = ranked.rows.shape[1], np.ones(1)
    waiting = np.empty(scores.shape[1], np.int32)
    for profile in range(len(scores)):
        count, rows = candidates.lengths[profile], candidates.rows[profile]
        listed, left = ranked.rows[profile], scores[profile, :count].copy()
        best, total, guest = -np.inf, 0.0, -1
        for place in range(count):
            best = max(best, left[place])
            if (
                rows[place] == guests[profile]
                and features[profile, Feature.DISLIKED.value, place] < MAX_DISLIKED
            ):
                guest = place
        for place in range(count):
            total += np.exp(np.float32(left[place] - best))

        length = waited = recalled = 0
        ceiling = 1.0
        while length < min(k, count):
            if length + waited - recalled == count:
                place = waiting[recalled]
                recalled += 1
            else:
                invited = length == k - 1 and guest >= 0 and left[guest] > -np.inf
                place = guest if invited else _best(left)
                left[place] = -np.inf
                nearest = 0.0
                if max_cosine < 1 and length:
                    spread(vectors, rows[place : place + 1], one, dense)
                    for row in listed[:length]:
                        nearest = max(nearest, dot(vectors, row, dense))
                    clear(vectors, rows[place : place + 1], dense)
                if nearest > max_cosine:
                    waiting[waited] = place
                    waited += 1
                    continue
            ceiling = min(ceiling, np.exp(scores[profile, place] - best) / total)
            listed[length], ranked.scores[profile, length] = rows[place], ceiling
            places[profile, length] = place
            for feature in range(features.shape[1]):
                chosen[profile, feature, length] = features[profile, feature, place]
            length += 1
        ranked.lengths[profile] = length


@kernel
def _best(scores: Scores) -> int:
    best, most = 0, scores[0]
    for place in range(1, len(scores)):
        if scores[place] > most:
            best, most = place, scores[place]
    return best


@kernel
def give_reasons(
    vectors: Vectors,
    dense: Floats,
    history: History,
    chosen: Features,
    gains: NDArray[np.float32],
    nearest: Rows,
    places: Rows,
    ranked: Ranked,
) -> None:
    """Name the signal that gained each item most, of those that have evidence to show."""
    one = np.ones(1)
    for profile in range(len(chosen)):
        for place in range(ranked.lengths[profile]):
            features = chosen[profile, :, place]
            content, _, proximity, trend, freshness = gains[profile, :, place]
            kind, most, cause = NEW, -np.inf, NO_ROW
            if features[Feature.FRESH.value] > MIN_FRESH:
                most = freshness
            if features[Feature.KNOWN.value] > 0 and trend > most:
                kind, most = TREND, trend
            if features[Feature.NEAR.value] > 0 and proximity > most:
                kind, most, cause = PROXIMITY, proximity, nearest[profile, places[profile, place]]
            if features[Feature.COSINE.value] > 0 and content > most:
                kind, most = CONTENT, 0.0
                listed = ranked.rows[profile, place : place + 1]
                spread(vectors, listed, one, dense)
                for past in history.recent[profile, : history.lengths[profile]]:
                    if past["weight"] > most:
                        share = past["weight"] * dot(vectors, past["row"], dense)
                        if share > most:
                            most, cause = share, past["row"]
                clear(vectors, listed, dense)
            ranked.because_kinds[profile, place] = kind
            ranked.because_rows[profile, place] = cause

"""From scored candidates to a list that keeps the promises which no learning may break."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.simd import Singles
from palate.recommend.blend.candidates import Candidates
from palate.recommend.blend.features import Feature, Features
from palate.recommend.blend.overlaps import Index, compare, enter
from palate.recommend.vectors import Vectors

# A cosine of 1 / DEMOTION with a fresh dislike takes the best candidate down to the average one.
DEMOTION = 4.0
# An item gets no free place if it is this close to a dislike.
MAX_DISLIKED = 0.1
GONE = np.iinfo(np.int64).min


class Choice(NamedTuple):
    """Candidates go by their places in the pool."""

    listed: Rows
    waiting: Rows
    merits: NDArray[np.int64]  # GONE once a candidate is listed or waiting

    @classmethod
    def empty(cls, candidates: int) -> Self:
        listed, waiting = np.zeros((2, candidates), np.int32)
        return cls(listed, waiting, np.zeros(candidates, np.int64))


@step
def demote(features: Features, scores: Singles) -> None:
    """Lower what resembles a dislike. Scaled by the scores' own range, no weight can outgrow it."""
    best, total = -np.inf, 0.0
    for place in range(len(scores)):
        best, total = max(best, scores[place]), total + scores[place]
    factor = np.float32(DEMOTION * max(1.0, best - total / len(scores)))
    for place in range(len(scores)):
        scores[place] -= factor * features[Feature.DISLIKED.value, place]


@step
def choose(
    vectors: Vectors,
    candidates: Candidates,
    features: Features,
    scores: Singles,
    k: int,
    max_cosine: float,
    index: Index,
    choice: Choice,
) -> int:
    """List up to `k` candidates and enter them in the empty index. Gives its end.

    An item closer than `max_cosine` to a listed one waits until no other is left. The guest takes
    the last place of three or more, whatever its score.
    """
    rows, (listed, waiting, merits), guest = candidates.rows, choice, -1
    for place in range(len(rows)):
        merits[place] = _merit(scores[place], place)
        welcome = features[Feature.DISLIKED.value, place] < MAX_DISLIKED
        guest = place if welcome & (rows[place] == candidates.guest) else guest

    end, count, waited, recalled = 1, 0, 0, 0
    while count < min(k, len(rows)):
        if count + waited - recalled == len(rows):
            place = waiting[recalled]
            recalled += 1
        else:
            invited = count == k - 1 and k > 2 and guest >= 0 and merits[guest] != GONE
            place = guest if invited else _best(merits, len(rows))
            merits[place] = GONE
            if max_cosine < 1 and compare(index, count, vectors, rows[place]) > max_cosine:
                waiting[waited] = place
                waited += 1
                continue
        listed[count], end = place, enter(index, end, vectors, rows[place], count)
        count += 1
    return end


@step
def share_odds(scores: Singles, listed: Rows, shares: Singles) -> None:
    """Each listed item's share of the candidates' odds, but never more than the one before."""
    best, total, ceiling = np.float32(-np.inf), 0.0, 1.0
    for place in range(len(scores)):
        best = max(best, scores[place])
    for place in range(len(scores)):
        total += np.exp(scores[place] - best)
    for position in range(len(listed)):
        shares[position] = ceiling = min(ceiling, np.exp(scores[listed[position]] - best) / total)


@step
def _merit(score: np.float32, place: int) -> np.int64:
    """An integer that orders as the score does, with a tie going to the earlier place."""
    bits = np.int64(np.float32(score).view(np.int32))
    rising = bits ^ (bits >> 31 & 0x7FFFFFFF)  # a negative float's bits run backwards
    return rising << 32 | (0xFFFFFFFF - place)


@step
def _best(merits: NDArray[np.int64], count: int) -> int:
    """The place that is held in the highest merit."""
    most = GONE
    for place in range(count):
        most = max(most, merits[place])
    return 0xFFFFFFFF - (most & 0xFFFFFFFF)

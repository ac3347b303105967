"""Why each item is listed: the signal that most sets it apart from the other candidates."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.simd import Singles, aligned, load, sum_of, zeros
from palate.recommend.blend.features import BLOCK, FEATURES, Feature, Features, in_blocks
from palate.recommend.blend.network import Network, score
from palate.recommend.blend.options import SIGNALS
from palate.recommend.blend.overlaps import Index, compare
from palate.recommend.blend.signals.proximity import Ties, nearest
from palate.recommend.ranking import KINDS
from palate.recommend.vectors import Vectors

CONTENT, PROXIMITY, TREND, NEW = map(KINDS.index, ("content", "proximity", "trend", "new"))
# Freshness is no reason for an item that is over two days old.
MIN_FRESH = 1 / 3
# Each kind, its signal, and the feature that must be above a level for it to have evidence to show.
EVIDENCE = (
    (NEW, SIGNALS.index("freshness"), Feature.FRESH.value, MIN_FRESH),
    (TREND, SIGNALS.index("trend"), Feature.KNOWN.value, 0.0),
    (PROXIMITY, SIGNALS.index("proximity"), Feature.NEAR.value, 0.0),
    (CONTENT, SIGNALS.index("content"), Feature.COSINE.value, 0.0),
)


class Lineup(NamedTuple):
    """The listed items, with the average candidate after them."""

    features: Features
    scores: Singles
    best: Singles  # the strongest claim to each so far

    @classmethod
    def empty(cls, k: int) -> Self:
        scores, best = aligned(2, in_blocks(k + 1))
        return cls(aligned(FEATURES, len(scores)), scores, best)


@step
def name_kinds(
    network: Network,
    features: Features,
    count: int,
    listed: Rows,
    lineup: Lineup,
    kinds: NDArray[np.int8],
) -> None:
    """Of the signals with evidence, the one without which an item would lead the average least."""
    chosen, scores, best = lineup
    average = len(listed)
    for feature in range(FEATURES):
        for position in range(len(listed)):
            chosen[feature, position] = features[feature, listed[position]]
        chosen[feature, average] = _mean(features, feature, count)
    for position in range(len(listed)):
        kinds[position], best[position] = NEW, np.inf
    for kind, signal, evidence, level in EVIDENCE:
        if _mean(features, evidence, count) == 0:
            continue
        score(network.layers[signal], network.outputs, chosen, average + 1, scores)
        for position in range(len(listed)):
            lead = scores[position] - scores[average]
            if chosen[evidence, position] > level and lead < best[position]:
                kinds[position], best[position] = kind, lead


@step
def name_causes(
    vectors: Vectors,
    recent: NDArray[np.void],
    ties: Ties,
    index: Index,
    listed: Rows,
    kinds: NDArray[np.int8],
    shares: Singles,
    causes: Rows,
) -> None:
    """The recent item that each reason of content or proximity is owed to most."""
    for position in range(len(listed)):
        shares[position] = 0 if kinds[position] == CONTENT else np.inf
        if kinds[position] == PROXIMITY:
            causes[position] = nearest(recent, ties, listed[position])
    for past in recent:
        may_win = False
        for position in range(len(listed)):
            may_win |= past["weight"] > shares[position]
        if may_win:
            compare(index, len(listed), vectors, past["row"])
            for position in range(len(listed)):
                share = past["weight"] * index.cosines[position]
                if share > shares[position]:
                    shares[position], causes[position] = share, past["row"]


@step
def _mean(features: Features, feature: int, count: int) -> float:
    """The columns after the last candidate are zeros."""
    total = zeros(BLOCK)
    for first in range(0, count, BLOCK):
        total += load(features, (feature, first), BLOCK)
    return float(sum_of(total) / np.float32(count))

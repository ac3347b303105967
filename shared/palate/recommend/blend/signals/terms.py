"""Content, novelty and dislike: four cosines and more from one pass over a candidate's terms."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.blend.candidates import Candidates
from palate.recommend.blend.features import Feature, Features, squash
from palate.recommend.blend.history import LONG_DECAY, History
from palate.recommend.vectors import Vectors, positions

# Four profiles side by side, so that a term's values share a cache line.
LIKED, LAST, LONG, DISLIKED = range(4)
LANES = 4
# Cosines of related texts are small. This puts the bend of `squash` among them.
STRETCH = 20


@kernel
def describe_terms(
    vectors: Vectors,
    history: History,
    candidates: Candidates,
    lanes: NDArray[np.float32],
    features: Features,
) -> None:
    """`lanes` has the shape (terms, LANES). It is all zeros, and is left so."""
    spans, terms, idf, scales = vectors
    lengths = np.empty(LANES)
    for profile in range(len(features)):
        recent = history.recent[profile, : history.lengths[profile]]
        disliked = history.disliked[profile, : history.disliked_lengths[profile]]
        lengths[:] = 0
        apart = 1e-30  # the squared length that LONG would have if no two items shared a term
        for distance in range(len(recent)):
            past = recent[distance]
            long_weight = LONG_DECAY[distance] * (1.0 if past["liked"] else 0.5)
            lengths[LIKED] += _add(vectors, past["row"], past["weight"], lanes, LIKED)
            lengths[LONG] += _add(vectors, past["row"], long_weight, lanes, LONG)
            apart += long_weight**2
            if distance == 0:
                _add(vectors, past["row"], 1.0, lanes, LAST)
        for past in disliked:
            lengths[DISLIKED] += _add(vectors, past["row"], past["weight"], lanes, DISLIKED)
        liked_scale = STRETCH / np.sqrt(lengths[LIKED] + 1e-30)
        long_scale = STRETCH / np.sqrt(lengths[LONG] + 1e-30)
        disliked_scale = 1 / np.sqrt(max(1.0, lengths[DISLIKED]))  # so that a dislike can fade

        described = features[profile]
        described[Feature.FOCUS.value] = squash(4 * max(0.0, lengths[LONG] / apart - 1))
        for place in range(candidates.lengths[profile]):
            row = candidates.rows[profile, place]
            liked = last = shared = long = against = np.float32(0)
            information, new = 1e-30, 0.0
            for position in positions(spans, row):
                term = terms[position]
                liked += lanes[term, LIKED]
                last += lanes[term, LAST]
                shared += np.float32(lanes[term, LAST] > 0)
                long += lanes[term, LONG]
                against += lanes[term, DISLIKED]
                information += idf[term]
                new += idf[term] * (lanes[term, LONG] == 0)
            scale = scales[row]
            described[Feature.COSINE.value, place] = squash(liked * scale * liked_scale)
            described[Feature.COSINE_LAST.value, place] = squash(last * scale * STRETCH)
            described[Feature.COSINE_LONG.value, place] = squash(long * scale * long_scale)
            described[Feature.SHARED_LAST.value, place] = squash(shared)
            described[Feature.NOVELTY.value, place] = new / information if len(recent) else 0
            described[Feature.DISLIKED.value, place] = against * scale * disliked_scale

        for side in (recent, disliked):
            for past in side:
                for position in positions(spans, past["row"]):
                    for lane in range(LANES):
                        lanes[terms[position], lane] = 0


@kernel
def _add(vectors: Vectors, row: int, weight: float, lanes: NDArray[np.float32], lane: int) -> float:
    """Add a weighted item to a lane as `spread` would. Gives the growth of its squared length."""
    factor, growth = weight * vectors.scales[row], 0.0
    for position in positions(vectors.spans, row):
        term = vectors.terms[position]
        before = lanes[term, lane]
        lanes[term, lane] = after = before + factor * vectors.idf[term] * vectors.idf[term]
        growth += before + after
    return float(factor * growth)

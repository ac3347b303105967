"""Content, novelty and dislike: four cosines and more from one pass over a candidate's terms."""

import numpy as np

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.simd import Singles, lane, prefetch
from palate.recommend.blend.features import Feature, Features, squash
from palate.recommend.blend.taste import (
    DISLIKED,
    IN_LAST,
    KNOWN,
    LAST,
    LIKED,
    LONG,
    Taste,
    fetch,
    match,
)
from palate.recommend.vectors import Vectors, positions

# Cosines of related texts are small. This puts the bend of `squash` among them.
STRETCH = np.float32(20)


@step
def describe_terms(
    vectors: Vectors, taste: Taste, recent: int, rows: Rows, totals: Singles, features: Features
) -> None:
    """The history, with this many recent items, must be laid out.

    `totals` keeps each row's summed IDF, and has 0 for a row that is yet to be summed.
    """
    fetch(vectors, rows)
    for row in rows:
        prefetch(totals, (row,))
    lengths = taste.lengths
    liked_scale, long_scale = STRETCH / lengths[LIKED], STRETCH / lengths[LONG]
    disliked_scale = np.float32(1 / max(1.0, lengths[DISLIKED]))  # so that a dislike can fade
    apart = 1e-9  # the squared length that LONG would have if no two items shared a term
    for item in range(recent):
        apart += taste.weights[item, LONG] ** 2
    focus = squash(4 * max(0.0, lengths[LONG] ** 2 / apart - 1))

    for place in range(len(rows)):
        row = rows[place]
        words, scale = positions(vectors.spans, row), np.float32(vectors.scales[row])
        total = totals[row]
        if total == 0:
            for position in words:
                total += np.float32(vectors.idf[vectors.terms[position]])
            totals[row] = total
        sums = match(vectors.terms, words, taste.places, taste.values)
        products = sums * scale
        features[Feature.COSINE.value, place] = lane(products, LIKED) * liked_scale
        features[Feature.COSINE_LAST.value, place] = lane(products, LAST) * STRETCH
        features[Feature.COSINE_LONG.value, place] = lane(products, LONG) * long_scale
        features[Feature.SHARED_LAST.value, place] = lane(sums, IN_LAST)
        features[Feature.DISLIKED.value, place] = lane(products, DISLIKED) * disliked_scale
        features[Feature.FOCUS.value, place] = focus
        if recent and total:
            features[Feature.NOVELTY.value, place] = (total - lane(sums, KNOWN)) / total
    for feature in range(Feature.COSINE.value, Feature.TITLE.value):
        for place in range(len(rows)):
            features[feature, place] = squash(features[feature, place])

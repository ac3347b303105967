"""Detects a good-word attack: ordinary words added to a message until they outweigh the rest.

The sum then favours the wrong label, but the text still holds strong evidence for the right one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from palate.classify.model.scoring import DocumentScores
from palate.kernels.compiling import kernel
from palate.text.tokens import Indices

# Limits on the evidence for the runner-up, in logits, in a model with two labels.
MAX_PASSAGE = 3.5  # that of the strongest passage, weighted by its length
MAX_SCATTERED = 3.5  # all of it, weighted by its ratio to the evidence for the best label
# Terms count against the best label unless they give it this share of the text's mean support.
EXPECTED_SUPPORT = 0.2
# Honest messages of a rarer label hold ordinary words too, so its limits are higher by this much.
RARER_LABEL = 2.5


@kernel
def looks_padded(
    bounds: Indices, scored: DocumentScores, top_labels: NDArray[np.int64], sizes: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Whether each document's text passes a limit. `sizes` has the examples of each label."""
    scores, rows, padded = scored.scores, scored.rows, np.empty(len(bounds), np.bool_)
    scale = math.log2(len(sizes))  # logits spread further with more labels
    for document in range(len(bounds)):
        best, second = top_labels[document, 0], top_labels[document, 1]
        own = rows[bounds[document, 0] : bounds[document, 1]]  # never empty: a text has a length
        against = net = 0.0
        for row in own:
            support = scores[row, best] - scores[row, second]
            against, net = against + max(-support, 0.0), net + support
        scattered = against * math.sqrt(against / max(against + net, against, 1e-9))

        expected, passage, strongest = EXPECTED_SUPPORT * net / len(own), 0.0, 0.0
        terms = strongest_terms = 0
        for row in own:  # Kadane's algorithm for the largest sum of a run
            passage = max(passage + expected - scores[row, best] + scores[row, second], 0.0)
            terms = (terms + 1) * (passage > 0)
            if passage > strongest:
                strongest, strongest_terms = passage, terms
        strongest *= math.sqrt(strongest_terms / math.sqrt(len(own)))

        excess = max(strongest / MAX_PASSAGE, scattered / MAX_SCATTERED)
        allowed = scale * RARER_LABEL if 2 * sizes[best] <= sizes[second] else scale
        padded[document] = excess * scored.damping[document, 0] > allowed
    return padded

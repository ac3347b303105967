"""The rules stage: adjust the scores, sort the candidates by them, then adjust the order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Spans
from palate.kernels.compiling import kernel
from palate.recommend.features.base import Features
from palate.recommend.query import Q
from palate.recommend.retrieval.candidates import Candidates


class Scored(NamedTuple):
    candidates: Candidates
    features: Features
    scores: Float32s  # one for each candidate: for the blend, a logit


# (lists, at least k): each list's candidates by index, best first, and then EMPTY to the end.
Order = NDArray[np.int32]
EMPTY = -1

# Returns new scores, where -inf drops a candidate. Explanations show its effect under its name.
ScoreRule = Callable[[Q, Scored], NDArray[np.floating]]
# Returns a new order of the same shape. Its first k columns are the lists.
OrderRule = Callable[[Q, Scored, Order], Order]


def apply_rules(
    query: Q,
    scored: Scored,
    score_rules: Sequence[ScoreRule[Q]],
    order_rules: Sequence[OrderRule[Q]],
) -> tuple[Scored, Order]:
    """The final scores, and the lists as an order of exactly k columns."""
    scored = apply_score_rules(query, scored, score_rules)
    keys = _sort_keys(scored.candidates.spans, scored.scores, query.k)
    keys.sort()
    order = keys.astype(np.int32)  # the low half
    for rule in order_rules:
        order = np.ascontiguousarray(rule(query, scored, order), np.int32)
    return scored, order[:, : query.k].copy()


def apply_score_rules(query: Q, scored: Scored, rules: Sequence[ScoreRule[Q]]) -> Scored:
    for rule in rules:
        scores = np.ascontiguousarray(rule(query, scored), np.float32)
        scored = Scored(scored.candidates, scored.features, scores)
    return scored


@kernel
def _sort_keys(spans: Spans, scores: Float32s, min_width: int) -> NDArray[np.int64]:
    """(lists, width) integers that rise as scores fall, each with its candidate in the low half.

    Sorting these is a stable sort by score, at several times the speed of numpy's stable sort.
    """
    width = min_width
    for list_ in range(len(spans)):
        width = max(width, spans[list_, 1] - spans[list_, 0])
    keys = np.full((len(spans), width), np.iinfo(np.int64).max)  # last, with EMPTY in the low half
    for list_ in range(len(spans)):
        for at in range(spans[list_, 0], spans[list_, 1]):
            if scores[at] > -np.inf:
                bits = np.int64(np.float32(scores[at]).view(np.int32))
                rising = bits ^ (bits >> 31 & 0x7FFFFFFF)  # a negative float's bits run backwards
                keys[list_, at - spans[list_, 0]] = -rising << 32 | at
    return keys

"""Whole lists from a pipeline, in tiers of fixed sizes, with their pins.

A tier is ranked only from what the earlier ones left out. So the order is the same whatever the
length that is asked for, and pages never overlap.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import spans_of
from palate.recommend.lists.met import RowsByList
from palate.recommend.query import FIRST_TIER, Query
from palate.recommend.ranking import NO_REASON, NO_ROW, Ranked, Ranking
from palate.recommend.rules.caps import at_cap

TIER_GROWTH = 4


def rank_in_tiers(ranking: Ranking, query: Query) -> Ranked:
    """The query's `k` places, or as many as there are."""
    ranked = ranking.rank(query if query.k <= FIRST_TIER else replace(query, k=FIRST_TIER))
    # A tier falls short if there are no more items, or if caps dropped most of its candidates.
    is_open, size = ranked.lengths >= (1 if query.caps else FIRST_TIER), FIRST_TIER
    while (lists := np.flatnonzero(is_open & (ranked.lengths < query.k))).size:
        size *= TIER_GROWTH
        for some in lists[:, None] if query.caps else [lists]:
            tier = ranking.rank(_next_tier(query, ranked, some, size))
            ranked = _extended(ranked, some, tier, query.k)
            is_open[some] = tier.lengths >= (1 if query.caps else size)
        size = min(size, len(query.allowed))
    return ranked


def _next_tier(query: Query, ranked: Ranked, lists: NDArray[np.intp], size: int) -> Query:
    pinned = query.pinned
    listed = [np.append(pinned, ranked.rows[at, : ranked.lengths[at]]) for at in lists]
    return replace(
        query,
        users=[query.users[at] for at in lists],
        contexts=query.contexts and [query.contexts[at] for at in lists],
        k=min(size, query.k - int(ranked.lengths[lists].min())),
        allowed=query.allowed & ~at_cap(query, listed[0]) if query.caps else query.allowed,
        tier_size=size,
        earlier=RowsByList(spans_of([*map(len, listed)]), np.concatenate(listed)),
        requested=query.requested[:0],
        context_lists=(),
    )


def _extended(ranked: Ranked, lists: NDArray[np.intp], tier: Ranked, k: int) -> Ranked:
    ranked = ranked.widened(k)
    for own, at in enumerate(lists):
        start = ranked.lengths[at]
        end = ranked.lengths[at] = min(k, start + tier.lengths[own])
        for whole, part in zip(ranked.places, tier.places, strict=True):
            whole[at, start:end] = part[own, : end - start]
        last, first = ranked.scores[at, start - 1], tier.scores[own, 0]
        if first > last:  # the blend's scores are shares of one tier's candidates
            rescaled = ranked.scores[at, start:end] * last / first
            ranked.scores[at, start:end] = np.minimum(last, rescaled)
    return ranked


def with_pins(ranked: Ranked, pins: Sequence[tuple[int, int]], k: int) -> Ranked:
    """Insert rows at these rising positions, or last in a list that is shorter.

    A pinned item takes the score of the item whose place it has, so that scores never rise.
    """
    ranked = ranked.widened(k + len(pins))
    for at in range(len(ranked.lengths)):
        for position, row in pins:
            length = ranked.lengths[at]
            place = min(position - 1, length)
            score = ranked.scores[at, max(0, min(place, length - 1))]
            for array, value in zip(ranked.places, (row, score, NO_REASON, NO_ROW), strict=True):
                array[at, place + 1 : length + 1] = array[at, place:length].copy()
                array[at, place] = value
            ranked.lengths[at] += 1
    return ranked

"""Proximity: how near each candidate is to the recent items, by learned edges and by links."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import step
from palate.kernels.simd import LINE, Singles, aligned
from palate.recommend.blend.candidates import Candidates
from palate.recommend.blend.counting import UNIT
from palate.recommend.blend.features import Feature, Features, squash
from palate.recommend.blend.history import LONG_DECAY, RECENT, SHORT_DECAY
from palate.recommend.blend.memory import EDGES, NOBODY, Memory
from palate.recommend.blend.signals.links import Linked

# Where `squash` bends: an edge is typically a small share of its items' degrees.
STRETCH = 30
# A link from the last item counts as much as an edge that has this share.
LINK_SHARE = 0.5


class Ties(NamedTuple):
    """What joins each recent item to each candidate."""

    edges: NDArray[np.uint32]  # (RECENT, candidates): `after` in the low half, `before` in the high
    recent_scales: Singles  # one over the root of each degree
    scales: Singles  # the same for the candidates, times STRETCH
    links: Singles  # for each candidate, on the scale of its edges
    link_sources: NDArray[np.int32]

    @classmethod
    def empty(cls, candidates: int) -> Self:
        scales, links = aligned(2, candidates)
        edges = aligned(RECENT, candidates + LINE).view(np.uint32)
        return cls(edges, np.zeros(RECENT, np.float32), scales, links, np.zeros(candidates, "i4"))


@step
def find_ties(
    memory: Memory,
    recent: NDArray[np.void],
    linked: Linked,
    candidates: Candidates,
    places: NDArray[np.uint32],
    ties: Ties,
) -> None:
    """`places` is a zero for each slot, and is left so."""
    rows, slots, facts = candidates.rows, candidates.slots, memory.facts
    # Edges to no candidate go to the spare last column, which saves the loop a branch.
    spare = ties.edges.shape[1] - 1
    for place in range(len(rows)):
        places[slots[place]] = spare - place
        ties.scales[place], ties.links[place] = facts[slots[place]]["degree"], 0
    for place in range(len(rows)):
        ties.scales[place] = np.float32(STRETCH) / np.sqrt(ties.scales[place] + np.float32(UNIT))
    for distance in range(len(recent)):
        slot, weights = recent[distance]["slot"], ties.edges[distance]
        ties.recent_scales[distance] = 1 / np.sqrt(facts[slot]["degree"] + UNIT)
        for place in range(len(rows)):
            weights[place] = 0
        for position in range(EDGES):
            edge = memory.edges[slot, position]
            if edge["slot"] == NOBODY:
                break
            weights[np.uint64(spare - places[edge["slot"]])] = edge["after"] | edge["before"] << 16
    for slot in slots:
        places[slot] = 0

    for position in range(len(linked.rows)):
        for place in range(len(rows)):
            if rows[place] == linked.rows[position]:
                ties.links[place] = STRETCH * LINK_SHARE * linked.closeness[position]
                ties.link_sources[place] = linked.sources[position]
                break


@step
def describe_proximity(
    recent: NDArray[np.void], ties: Ties, count: int, features: Features
) -> None:
    """The features start as zeros, and hold plain sums until the end."""
    after_last, before_last = (
        features[Feature.AFTER_LAST.value],
        features[Feature.BEFORE_LAST.value],
    )
    afters, befores = features[Feature.AFTER_RECENT.value], features[Feature.BEFORE_RECENT.value]
    longs, neighbours = features[Feature.NEAR_LONG.value], features[Feature.NEIGHBOURS.value]
    follows = features[Feature.FOLLOWS.value]
    for distance in range(len(recent)):
        scale, decay = ties.recent_scales[distance], LONG_DECAY[distance]
        short = SHORT_DECAY[distance] * scale
        long = decay * scale * np.float32(1.0 if recent[distance]["liked"] else 0.5)
        for place in range(count):
            after, before = _halves(ties.edges[distance, place])
            afters[place] += short * after
            befores[place] += short * before
            longs[place] += long * (after + before)
            neighbours[place] += decay * decay * np.float32(after + before > 0)
            follows[place] += short * scale * (after + before)
        if distance == 0:
            for place in range(count):
                after_last[place], before_last[place] = afters[place], befores[place]

    for feature in range(Feature.AFTER_LAST.value, Feature.NEIGHBOURS.value):
        for place in range(count):
            features[feature, place] *= ties.scales[place]
    for place in range(count):
        features[Feature.LINKED.value, place] = link = ties.links[place]
        features[Feature.NEAR.value, place] = afters[place] + befores[place] + link
        follows[place] *= np.float32(2 * STRETCH)
    for feature in range(Feature.NEAR.value, Feature.TRENDING.value):
        for place in range(count):
            features[feature, place] = squash(features[feature, place])


@step
def nearest(recent: NDArray[np.void], ties: Ties, place: int) -> int:
    """The recent row that a candidate's proximity is owed to most."""
    source, strongest = 0, 0.0
    for distance in range(len(recent)):
        after, before = _halves(ties.edges[distance, place])
        strength = SHORT_DECAY[distance] * ties.recent_scales[distance] * (after + before)
        if strength > strongest:
            source, strongest = distance, strength
    if ties.links[place] > strongest * ties.scales[place]:
        source = ties.link_sources[place]
    return int(recent[source]["row"])


@step
def _halves(edge: int) -> tuple[np.float32, np.float32]:
    return np.float32(np.uint16(edge)), np.float32(np.uint16(edge >> 16))

"""Proximity: how near each candidate is to the recent items, by learned edges and by links."""

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.candidates import Candidates
from palate.recommend.blend.counting import UNIT
from palate.recommend.blend.features import Feature, Features, squash
from palate.recommend.blend.history import LONG_DECAY, SHORT_DECAY, History
from palate.recommend.blend.memory import EDGES, NOBODY, Memory
from palate.recommend.blend.signals.links import Linked
from palate.recommend.ranking import NO_ROW

# Where `squash` bends: an edge is typically a small share of its items' degrees.
STRETCH = 30
# A link from the last item counts as much as an edge that has this share.
LINK_SHARE = 0.5
AFTER, BEFORE, LONG, NEIGHBOURS, FOLLOWS, STRONGEST, SOURCE = range(7)


@kernel
def describe_proximity(
    memory: Memory,
    history: History,
    linked: Linked,
    candidates: Candidates,
    places: NDArray[np.uint32],
    features: Features,
    causes: Rows,
) -> None:
    """Also writes each candidate's nearest recent row. `places` is a zero for each slot."""
    facts, edges = memory.facts, memory.edges
    width = features.shape[2]
    # Column 0 takes the edges that lead to no candidate, which spares the loop a branch.
    weights, sums = np.empty((2, 1 + width), np.float32), np.empty((7, width), np.float32)
    scales = np.empty(width, np.float32)
    for profile in range(len(features)):
        count, described = candidates.lengths[profile], features[profile]
        slots, recent = candidates.slots[profile], history.recent[profile]
        for place in range(count):
            places[slots[place]] = 1 + place
            scales[place] = STRETCH / np.sqrt(facts[slots[place]]["degree"] + UNIT)

        sums[:] = 0
        for distance in range(history.lengths[profile]):
            slot = recent[distance]["slot"]
            weights[:] = 0
            for position in range(EDGES):
                edge = edges[slot, position]
                if edge["slot"] == NOBODY:
                    break
                column = places[edge["slot"]]
                weights[0, column], weights[1, column] = edge["after"], edge["before"]
            scale = np.float32(1 / np.sqrt(facts[slot]["degree"] + UNIT))
            _add_edges(weights, scale, distance, recent[distance]["liked"], sums)
            if distance == 0:
                for place in range(count):
                    after, before = sums[AFTER, place], sums[BEFORE, place]
                    described[Feature.AFTER_LAST.value, place] = squash(after * scales[place])
                    described[Feature.BEFORE_LAST.value, place] = squash(before * scales[place])

        for place in range(count):
            places[slots[place]] = 0
            scale, source, link = scales[place], int(sums[SOURCE, place]), 0.0
            for position in range(linked.rows.shape[1]):
                if linked.rows[profile, position] == NO_ROW:
                    break
                if linked.rows[profile, position] == candidates.rows[profile, place]:
                    link = STRETCH * LINK_SHARE * linked.closeness[profile, position]
                    if link > sums[STRONGEST, place] * scale:
                        source = linked.sources[profile, position]
            after, before = sums[AFTER, place] * scale, sums[BEFORE, place] * scale
            described[Feature.NEAR.value, place] = squash(after + before + link)
            described[Feature.LINKED.value, place] = squash(link)
            described[Feature.AFTER_RECENT.value, place] = squash(after)
            described[Feature.BEFORE_RECENT.value, place] = squash(before)
            described[Feature.NEAR_LONG.value, place] = squash(sums[LONG, place] * scale)
            described[Feature.NEIGHBOURS.value, place] = squash(sums[NEIGHBOURS, place])
            described[Feature.FOLLOWS.value, place] = squash(2 * STRETCH * sums[FOLLOWS, place])
            causes[profile, place] = recent[source]["row"]


@kernel
def _add_edges(
    weights: NDArray[np.float32],
    scale: np.float32,
    distance: int,
    liked: bool,
    sums: NDArray[np.float32],
) -> None:
    """Add one recent item's edges, over the root of its degree, to every candidate's sums."""
    short, decay = SHORT_DECAY[distance] * scale, LONG_DECAY[distance]
    long = np.float32(decay * scale * (1.0 if liked else 0.5))
    for place in range(sums.shape[1]):
        after, before = weights[0, 1 + place], weights[1, 1 + place]
        both = after + before
        sums[AFTER, place] += short * after
        sums[BEFORE, place] += short * before
        sums[LONG, place] += long * both
        sums[NEIGHBOURS, place] += decay * decay * np.float32(both > 0)
        sums[FOLLOWS, place] += short * scale * both
    for place in range(sums.shape[1]):
        strength = short * (weights[0, 1 + place] + weights[1, 1 + place])
        stronger = strength > sums[STRONGEST, place]
        sums[SOURCE, place] = np.float32(distance) if stronger else sums[SOURCE, place]
        sums[STRONGEST, place] = strength if stronger else sums[STRONGEST, place]

"""Rough, bounded searches around a user's recent items: by their terms, and by their edges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.history import LONG_DECAY, RECENT, SHORT_DECAY
from palate.recommend.blend.memory import EDGES, NOBODY
from palate.recommend.postings import Postings
from palate.recommend.vectors import Floats, Vectors, clear, dot, positions, spread

SEARCHED_ITEMS = 8
# No term may take more than one part in this many of the postings that a search can afford.
TERM_SHARES = 8
POSTINGS_PER_ROW = 16
# Sorting is by a float32's top bits: eight buckets to each doubling, from 2**-14 up.
BUCKETS, BUCKET_SHIFT, LOWEST_BUCKET = 224, 20, (127 - 14) << 3

Pull = NDArray[np.float32]  # a zero for each row and each slot, to work in and leave so
Found = NDArray[np.uint32]


class Texts(NamedTuple):
    vectors: Vectors
    postings: Postings
    unposted: Rows
    dense: Floats


@kernel
def by_terms(
    recent: NDArray[np.void],
    disliked: NDArray[np.void],
    texts: Texts,
    budget: int,
    turn: float,
    pull: Pull,
) -> Found:
    """Rows that share the heaviest terms, most alike first, from about `budget` postings.

    Of a run that is too long to read, `turn` (0 to 1) says which part is read.
    """
    vectors, (starts, holders, counts), unposted, dense = texts
    liked = min(len(recent), SEARCHED_ITEMS)
    rows = np.empty(liked + min(len(disliked), SEARCHED_ITEMS), np.int32)
    weights, words = np.empty(len(rows)), 0
    for place in range(len(rows)):
        past = recent[place] if place < liked else disliked[place - liked]
        rows[place], weights[place] = past["row"], past["weight"] * (1 if place < liked else -1)
        words += vectors.spans[rows[place], 1] - vectors.spans[rows[place], 0]
    length = spread(vectors, rows, weights, dense)
    found, count = np.empty(2 * budget, np.uint32), 0
    if length == 0:
        clear(vectors, rows, dense)
        return found[:0]

    for position in _part(0, len(unposted), budget // POSTINGS_PER_ROW, turn):
        found[count] = row = unposted[position]
        pull[row] = max(0.0, dot(vectors, row, dense) / length)
        count += pull[row] > 0

    terms, values, distinct = np.empty(words + 1, np.uint32), np.empty(words + 1, np.float32), 0
    for place in range(len(rows)):
        for position in positions(vectors.spans, rows[place]):
            terms[distinct] = term = vectors.terms[position]
            values[distinct], dense[term] = dense[term] / length, 0.0
            distinct += values[distinct] > 0 and term + 1 < len(starts)

    left = budget
    for place in _falling(values[:distinct]):
        term, value = terms[place], values[place]
        part = _part(starts[term], starts[term + 1], budget // TERM_SHARES, turn)
        for position in part:
            found[count] = row = holders[position]
            before = pull[row]
            pull[row] += value * counts[position] * vectors.scales[row]
            count += (before == 0) & (pull[row] > 0)
        left -= len(part)
        if left <= 0:
            break
    return _strongest_first(found[:count], pull)


@kernel
def by_edges(
    recent: NDArray[np.void], facts: NDArray[np.void], edges: NDArray[np.void], pull: Pull
) -> Found:
    """The slots of the recent items' neighbours, nearest first."""
    found, count = np.empty(RECENT * EDGES + 1, np.uint32), 0
    for distance in range(len(recent)):
        slot = recent[distance]["slot"]
        decay = SHORT_DECAY[distance] + 0.3 * LONG_DECAY[distance]
        factor = np.float32(decay / np.sqrt(facts[slot]["degree"] + 1))
        for position in range(EDGES):
            edge = edges[slot, position]
            if edge["slot"] == NOBODY:
                break
            found[np.uint64(count)] = edge["slot"]
            count += pull[edge["slot"]] == 0
            pull[edge["slot"]] += factor * np.float32(edge["after"] + edge["before"] + 1)
    return _strongest_first(found[:count], pull)


@kernel
def _part(start: int, end: int, most: int, turn: float) -> range:
    start += int(turn * max(0, end - start - most + 1))
    return range(np.uint64(start), np.uint64(min(end, start + most)))


@kernel
def _strongest_first(found: Found, pull: Pull) -> Found:
    values = np.empty(len(found), np.float32)
    for place in range(len(found)):
        values[place], pull[found[place]] = pull[found[place]], 0
    order = _falling(values)
    for place in range(len(order)):
        order[place] = found[order[place]]
    return order


@kernel
def _falling(values: NDArray[np.float32]) -> Found:
    """The positions of these positive values, largest first to within a tenth."""
    bits, buckets = values.view(np.int32), np.empty(len(values), np.uint8)
    for place in range(len(values)):
        height = int(bits[place] >> BUCKET_SHIFT) - LOWEST_BUCKET
        buckets[place] = BUCKETS - 1 - min(max(height, 0), BUCKETS - 1)
    ends, order = np.zeros(BUCKETS + 1, np.uint32), np.empty(len(values), np.uint32)
    for place in range(len(values)):
        ends[buckets[place] + 1] += 1
    for bucket in range(BUCKETS):
        ends[bucket + 1] += ends[bucket]
    for place in range(len(values)):
        order[ends[buckets[place]]] = place
        ends[buckets[place]] += 1
    return order

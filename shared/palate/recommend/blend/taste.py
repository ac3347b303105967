"""A history's terms under several weightings at once, so that one pass over an item gives all."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.simd import (
    LINE,
    Singles,
    add_product,
    aligned,
    load,
    prefetch,
    store,
    zeros,
)
from palate.recommend.blend.history import LONG_DECAY, RECENT, SHORT_DECAY, History
from palate.recommend.openings import OPENING_WORDS
from palate.recommend.vectors import Terms, Vectors, positions

LIKED = 0  # the recent items, by their weights in the profile
LAST = 1
MIDDLE = 2  # the recent items, at a decay between the short and the long
LONG = 3
DISLIKED = 4
SOUGHT = 5  # the latest few, less the latest dislikes
IN_LAST = 6  # not a weighting: 1 for a term of the last item
KNOWN = 7  # not a weighting: the IDF of a term of any recent item
LANES = 8

SOUGHT_ITEMS = 8
FETCHED_LINES = 4
MOST_TERMS = 2 * RECENT * OPENING_WORDS  # which fits the 16 bits of a place

Places = NDArray[np.uint16]


class Taste(NamedTuple):
    """The terms that are laid out have places from 1 on. Place 0, all zeros, is every other's."""

    places: Places  # by term
    terms: Terms  # by place
    values: Singles  # (places, LANES): each weighted sum of vectors, times the IDF
    weights: Singles  # (items, LANES)
    rows: Rows  # of those items
    lengths: Singles  # of each weighted sum

    @classmethod
    def empty(cls, terms: int) -> Self:
        return cls(
            np.zeros(terms, np.uint16),
            np.zeros(MOST_TERMS + 2, np.uint32),
            aligned(MOST_TERMS + 1, LANES),
            aligned(2 * RECENT, LANES),
            np.zeros(2 * RECENT, np.int32),
            np.zeros(LANES, np.float32),
        )


@step
def weigh(history: History, taste: Taste) -> None:
    """Give each recent item, then each disliked one, its weight in every lane."""
    recent, weights = history.recent, taste.weights
    for item in range(len(recent) + len(history.disliked)):
        store(weights, (item, 0), zeros(LANES))
        if item < len(recent):
            past = recent[item]
            weights[item, LIKED] = past["weight"]
            weights[item, LAST] = item == 0
            weights[item, MIDDLE] = np.sqrt(SHORT_DECAY[item] * LONG_DECAY[item])
            weights[item, LONG] = LONG_DECAY[item] * (1.0 if past["liked"] else 0.5)
            weights[item, SOUGHT] = past["weight"] * (item < SOUGHT_ITEMS)
        else:
            past = history.disliked[item - len(recent)]
            weights[item, DISLIKED] = past["weight"]
            weights[item, SOUGHT] = -past["weight"] * (item - len(recent) < SOUGHT_ITEMS)
        taste.rows[item] = past["row"]


@step
def lay_out(vectors: Vectors, items: int, taste: Taste) -> int:
    """Sum the first so many weighed items. Gives the end of the places taken, for `wipe`."""
    places, terms, values, weights, rows, lengths = taste
    fetch(vectors, rows[:items])
    end = 1
    for item in range(items):
        weight = load(weights, (item, 0), LANES) * vectors.scales[rows[item]]
        for position in positions(vectors.spans, rows[item]):
            # With no branch: every term is written at the end, which moves on only for a new one.
            terms[np.uint64(end)] = term = vectors.terms[position]
            new = places[term] == 0
            places[term] = place = places[term] + end * new
            end += new
            store(values, (place, 0), load(values, (place, 0), LANES) + weight)

    squares = zeros(LANES)
    for place in range(1, end):
        idf = np.float32(vectors.idf[terms[place]])
        in_last, known = values[place, LAST] * idf > 0, values[place, LONG] > 0
        value = load(values, (place, 0), LANES) * idf
        squares = add_product(squares, value, value)
        store(values, (place, 0), value * idf)
        values[place, IN_LAST], values[place, KNOWN] = in_last, idf * known
    store(lengths, (0,), squares)
    for weighting in range(LANES):
        lengths[weighting] = np.sqrt(lengths[weighting] + 1e-30)
    return end


@step
def wipe(taste: Taste, end: int) -> None:
    for place in range(1, end):
        taste.places[taste.terms[place]] = 0
        store(taste.values, (place, 0), zeros(LANES))


@step
def match(terms: Terms, words: range, places: Places, values: Singles) -> Any:
    """The sum of each lane over these words. Times a row's scale, that is a dot product."""
    total = zeros(LANES)
    for position in words:
        total += load(values, (places[terms[position]], 0), LANES)
    return total


@step
def fetch(vectors: Vectors, rows: Rows) -> None:
    """Ask for the first words of all these rows at once, rather than wait for each in turn."""
    for row in rows:
        start, end = vectors.spans[row, 0], vectors.spans[row, 1]
        prefetch(vectors.scales, (row,))
        for line in range(FETCHED_LINES):
            prefetch(vectors.terms, (min(start + line * LINE, end),))

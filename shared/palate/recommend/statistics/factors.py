"""Latent factors: a unit vector for each item, close to those of the items liked around it.

They are learned one like at a time, as in word2vec's CBOW. Unlike an edge of the graph, they also
join two items that no one user has met together.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Records
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import add_product, load, store, sum_of, zeros
from palate.recommend.statistics.graph import NO_SLOT, UNIT

FACTORS = 64  # one for each bit of a key
# Negatives are drawn from this many of the latest likes, so that popularity cancels out.
NEGATIVES, LATEST_LIKES = 8, 16_384
INVERSE_TEMPERATURE = 4.0
LEARNING_RATE, CONTEXT_FACTOR = 2.0, 2.0
# An item's steps shrink as the root of its likes, each of which adds about this to its degree.
DEGREE_PER_LIKE = 3 * UNIT


@kernel_helper
def factors_of(factors: Float32s, slot: int) -> Any:
    """As a SIMD vector. It is zero for an item that has learned nothing."""
    return load(factors, (slot, 0), FACTORS)


@kernel_helper
def unit(vector: Any) -> Any:
    return vector * (1 / np.sqrt(sum_of(vector * vector) + np.float32(1e-12)))


@kernel
def learn_factors(
    factors: Float32s,
    items: Records,
    latest: NDArray[np.uint32],
    number: int,
    slots: NDArray[np.uint32],
    weight: float,
) -> None:
    """One step of softmax loss for like `number`, whose `slots` are its item, then those before."""
    latest[number % LATEST_LIKES] = slots[0]
    if len(slots) < 2:
        return
    context, total = zeros(FACTORS), 0.0
    for ago in range(len(slots)):
        _initialise(factors[slots[ago]], items[slots[ago]]["key"])
        if ago:
            context = add_product(context, factors_of(factors, slots[ago]), 1 / ago)
            total += 1 / ago
    context = unit(context)

    choices, errors = np.full(1 + NEGATIVES, slots[0]), np.empty(1 + NEGATIVES)
    for at in range(1 + NEGATIVES):
        if at:  # A prime stride scatters the negatives, with no random state to store.
            drawn = (number * NEGATIVES + at) * 7919 % 1_000_003
            choices[at] = latest[drawn % min(1 + number, LATEST_LIKES)]
        errors[at] = np.exp(
            INVERSE_TEMPERATURE * sum_of(factors_of(factors, choices[at]) * context)
        )
    gradient, odds = zeros(FACTORS), errors.sum()
    for at in range(1 + NEGATIVES):
        error = errors[at] / odds - (at == 0)
        gradient = add_product(gradient, factors_of(factors, choices[at]), error)
        _descend(factors, items, choices[at], context, weight * error)
    for ago in range(1, len(slots)):
        _descend(factors, items, slots[ago], gradient, weight * CONTEXT_FACTOR / (ago * total))


@kernel_helper
def _initialise(own: Float32s, key: int) -> None:
    """Give a blank vector a pseudo-random direction, which is the same on every worker."""
    if own[0] == 0:
        for bit in range(FACTORS):
            own[bit] = (2 * (key >> bit & 1) - 1) / np.sqrt(FACTORS)


@kernel_helper
def _descend(factors: Float32s, items: Records, slot: int, gradient: Any, size: float) -> None:
    if slot != NO_SLOT and factors[slot, 0] != 0:
        rate = LEARNING_RATE * size / np.sqrt(1 + items[slot]["degree"] / DEGREE_PER_LIKE)
        store(factors, (slot, 0), unit(add_product(factors_of(factors, slot), gradient, -rate)))

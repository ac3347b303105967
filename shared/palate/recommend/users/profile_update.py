"""The update rule, `P <- alpha * P + beta * F`, on a profile's entries."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.recommend.profile import (
    DISLIKED,
    LIKED,
    MAX_COUNT,
    MAX_MET_FACTOR,
    MET,
    NEUTRAL,
    UNKNOWN_STRENGTH,
    VISIT_GAP_SECONDS,
)

NEGLIGIBLE = 1e-6
# A like's strength is its beta in one byte: this much for a beta of 1, and so much a doubling.
UNIT_STRENGTH, STRENGTH_PER_DOUBLING = 128, 4


@kernel
def update(
    packed: bytes,
    key: int,
    alpha: float,
    beta: float,
    opinion: int,
    time: int,
    type_bit: int,
    max_met: int,
) -> NDArray[np.uint8]:
    """The bytes of the profile after one event, whose item moves to the end."""
    before = np.frombuffer(packed, MET)
    after = np.zeros(len(before) + 1, MET)
    count, own_weight, largest = 0, 0.0, 0.0
    for entry in before:  # P <- alpha * P
        weight = alpha * entry["weight"]
        if entry["key"] == key:
            after[-1], own_weight = entry, weight
        else:
            after[count] = entry
            after[count]["weight"] = weight
            largest = max(largest, abs(weight))
            count += 1

    weight = own_weight + beta  # P <- P + beta * F
    if abs(weight) < NEGLIGIBLE * abs(beta):
        weight = 0.0
    after[count] = after[-1]
    own = after[count]
    if beta < 0 and opinion != DISLIKED:  # taking a like back neither makes a dislike nor ends one
        weight, opinion = max(weight, min(own_weight, 0.0)), min(own["opinion"], NEUTRAL)
    if opinion == LIKED:
        is_new_visit = not own["visits"] or time - own["time"] >= VISIT_GAP_SECONDS
        own["visits"] = min(MAX_COUNT, own["visits"] + is_new_visit)
        own["visit_types"] = type_bit | (0 if is_new_visit else own["visit_types"])
        own["likes"] = min(MAX_COUNT, own["likes"] + 1)
        own["strength"] = max(own["strength"], strength_of(beta))
    own["key"], own["weight"], own["opinion"] = key, weight, opinion
    own["time"], own["types"] = max(own["time"], time), own["types"] | type_bit
    return _trimmed(after[: count + 1], max(largest, abs(weight)), max_met).view(np.uint8)


@kernel
def _trimmed(met: NDArray[np.void], largest: float, max_met: int) -> NDArray[np.void]:
    """Zero the negligible weights, and drop the oldest weightless items beyond `max_met`."""
    for entry in met:
        if abs(entry["weight"]) < NEGLIGIBLE * largest:
            entry["weight"] = 0.0
    first = max(0, len(met) - MAX_MET_FACTOR * max_met)
    while len(met) - first > max_met and met[first]["weight"] == 0:
        first += 1
    return met[first:]


@kernel
def strength_of(beta: float) -> int:
    """A positive beta on a log scale, from 1 up.

    >>> [strength_of(beta) for beta in (0.5, 1.0, 2.0)]
    [124, 128, 132]
    """
    strength = UNIT_STRENGTH + round(STRENGTH_PER_DOUBLING * np.log2(beta))
    return int(min(max(1, strength), UNKNOWN_STRENGTH - 1))

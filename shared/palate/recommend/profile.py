"""A user's profile, in item coordinates: `P = sum(weights[j] * F[keys[j]])`.

The update is linear, so this is the same profile as one kept in terms. It is far smaller, stays
valid when the IDF or an item's text changes, and can hold items that have not arrived yet.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.recommend.betas import MAX_MET_ITEMS

NEGLIGIBLE = 1e-6
# A profile may grow to this many times `max_met`, to keep items whose weight is not zero.
MAX_MET_FACTOR = 10

MET = np.dtype([("key", "<i8"), ("weight", "<f4"), ("liked", "?")])


class Profile(NamedTuple):
    """The items that a user has met, least recent first, packed as `MET` entries.

    It is bytes so that storing one is free and a batch joins into a single array.
    """

    packed: bytes = b""

    @property
    def met(self) -> NDArray[np.void]:
        return np.frombuffer(self.packed, MET)

    def updated(
        self, key: int, alpha: float, beta: float, liked: bool, max_met: int = MAX_MET_ITEMS
    ) -> Self:
        """The profile after an event on the item with this key.

        >>> Profile().updated(1, 0.5, 1.0, True).updated(2, 0.5, -3.0, False).met.tolist()
        [(1, 0.5, True), (2, -3.0, False)]
        """
        return type(self)(_update(self.packed, key, alpha, beta, liked, max_met).tobytes())


@kernel
def _update(
    packed: bytes, key: int, alpha: float, beta: float, liked: bool, max_met: int
) -> NDArray[np.uint8]:
    """The bytes of the profile after one event, whose item moves to the end."""
    before = np.frombuffer(packed, MET)
    after = np.empty(len(before) + 1, MET)
    count, own_weight, largest = 0, 0.0, 0.0
    for entry in before:  # P <- alpha * P
        weight = alpha * entry["weight"]
        if entry["key"] == key:
            own_weight = weight
        else:
            after[count] = entry
            after[count]["weight"] = weight
            largest = max(largest, abs(weight))
            count += 1

    weight = own_weight + beta  # P <- P + beta * F
    if abs(weight) < NEGLIGIBLE * abs(beta):
        weight = 0.0
    after[count]["key"], after[count]["weight"], after[count]["liked"] = key, weight, liked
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


class Profiles(NamedTuple):
    """A batch of profiles as kernels take it: profile `i` is `met[starts[i]:starts[i + 1]]`."""

    met: NDArray[np.void]
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, profiles: Sequence[Profile]) -> Self:
        parts = [profile.packed for profile in profiles]
        starts = np.cumsum([0, *map(len, parts)]) // MET.itemsize
        return cls(np.frombuffer(b"".join(parts), MET), starts)

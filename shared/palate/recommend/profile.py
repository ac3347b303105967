"""A user's profile, in item coordinates: `P = sum(weights[j] * F[keys[j]])`.

The update is linear, so this is the same profile as one kept in terms. It is far smaller, stays
valid when the IDF or an item's text changes, and can hold items that have not arrived yet.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from palate.recommend.users.betas import MAX_MET_ITEMS
from palate.recommend.users.events import Action, WeighedEvent

# A profile may grow to this many times `max_met`, to keep items whose weight is not zero.
MAX_MET_FACTOR = 10
# A pause this long ends a visit.
VISIT_GAP_SECONDS = 1800
MAX_TYPES = 16  # any more share the last bit
DISLIKED, NEUTRAL, LIKED = -1, 0, 1
MAX_COUNT = 255
UNKNOWN_STRENGTH = 255  # which no later like exceeds

MET = np.dtype(
    [
        ("key", "<i8"),
        ("weight", "<f4"),
        ("time", "<u4"),  # of the latest event, in epoch seconds; 0 if it is not known
        ("types", "<u2"),  # bit i is set if there was an event of `Profile.types[i]`
        ("visit_types", "<u2"),  # the same for the likes of the latest visit
        ("opinion", "i1"),  # of the latest event
        ("visits", "u1"),  # in how many the item was liked
        ("likes", "u1"),
        ("strength", "u1"),  # of the strongest like, or 0 if there was none
    ]
)
_MET_IN_FORMAT_1 = np.dtype([("key", "<i8"), ("weight", "<f4"), ("liked", "?")])


class Profile(Struct, frozen=True, array_like=True, gc=False):
    """The items that a user has met, least recent first, packed as `MET` entries.

    They are bytes so that storing them is free and a batch joins into a single array.
    """

    packed: bytes = b""
    types: tuple[str, ...] = ()  # of the user's events, in order of first use
    shown: bytes = b""  # see `users/impressions.py`
    basket: int = 0  # `basket_of` the latest event
    basket_size: int = 0  # how many of the last entries are in that basket

    @classmethod
    def from_format_1(cls, packed: bytes) -> Self:
        old = np.frombuffer(packed, _MET_IN_FORMAT_1)
        met = np.zeros(len(old), MET)
        met["key"], met["weight"], met["visits"] = old["key"], old["weight"], old["liked"]
        met["likes"], met["strength"] = old["liked"], old["liked"] * UNKNOWN_STRENGTH
        met["opinion"] = np.where(old["liked"], LIKED, np.where(old["weight"] < 0, DISLIKED, 0))
        return cls(met.tobytes())

    @property
    def met(self) -> NDArray[np.void]:
        return np.frombuffer(self.packed, MET)

    def type_bit(self, name: str) -> int:
        """The bit that an entry's `types` has for this event type, or 0 if the user had none."""
        return _bit(self.types.index(name)) if name in self.types else 0

    def type_bits(self, types: Collection[str]) -> int:
        return sum(set(map(self.type_bit, types)))

    def updated(
        self, key: int, alpha: float, beta: float, liked: bool, max_met: int = MAX_MET_ITEMS
    ) -> Self:
        """The profile after an event on the item with this key, at no known time.

        >>> profile = Profile().updated(1, 0.5, 1.0, True).updated(2, 0.5, -3.0, False)
        >>> profile.met[["key", "weight"]].tolist()
        [(1, 0.5), (2, -3.0)]
        """
        event = WeighedEvent(Action.UPDATE, "", item_key=key, beta=beta, liked=liked)
        return self.after(event, alpha, 0, max_met)

    def after(
        self, event: WeighedEvent, alpha: float, time: int, max_met: int = MAX_MET_ITEMS
    ) -> Self:
        """The profile after an event that happened at `time`, in epoch seconds."""
        types = self.types if event.type in self.types else (*self.types, event.type)
        is_dislike = event.beta < 0 and not event.takes_back
        opinion = LIKED if event.liked else DISLIKED if is_dislike else NEUTRAL
        bit, beta = _bit(types.index(event.type)), float(event.beta)
        update = _update_kernel()
        packed = update(self.packed, event.item_key, alpha, beta, opinion, time, bit, max_met)
        basket, size = basket_of(event), 0
        if basket:
            earlier = self.basket_size * (basket == self.basket)
            size = earlier + (not earlier or event.item_key not in self.met["key"][-earlier:])
        return type(self)(packed.tobytes(), types, self.shown, basket, size)

    def before_basket_of(self, event: WeighedEvent) -> Self:
        """The profile without the items that were taken together with this event's."""
        if not self.basket or basket_of(event) != self.basket:
            return self
        return replace(self, packed=self.packed[: -self.basket_size * MET.itemsize], basket=0)


def basket_of(event: WeighedEvent) -> int:
    """The same number for a user's events of one order or of one time. 0 if it has neither."""
    return event.basket_key or round(1000 * (event.timestamp or 0))


@cache
def _update_kernel() -> Callable[..., NDArray[np.uint8]]:
    """Imported late: it loads numba, which commands that only read profiles can do without."""
    from palate.recommend.users.profile_update import update

    return update


def _bit(type_index: int) -> int:
    return 1 << min(type_index, MAX_TYPES - 1)


class Profiles(NamedTuple):
    """A batch of profiles as kernels take it: profile `i` is `met[starts[i]:starts[i + 1]]`."""

    met: NDArray[np.void]
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, profiles: Sequence[Profile]) -> Self:
        parts = [profile.packed for profile in profiles]
        starts = np.cumsum([0, *map(len, parts)]) // MET.itemsize
        return cls(np.frombuffer(b"".join(parts), MET), starts)

"""From an event to its beta."""

from typing import Annotated

from msgspec import Meta, Struct

from palate.records import Event, InvalidRecord

REFRESH = "refresh"
FORGET = "forget"
MERGE = "merge"
IMPRESSION = "impression"
PURCHASE = "purchase"
BUILT_IN_TYPES = ("read", "delete", "rate", REFRESH, FORGET)
# These are built in too, unless `event_types` gives their names another meaning.
READ_TYPES = ("read", "view", "click")
SHOP_BETAS = {"add_to_cart": 1.0, PURCHASE: 2.0, "remove_from_cart": -1.0}
_KNOWN_TYPES = (*BUILT_IN_TYPES, *READ_TYPES, *SHOP_BETAS, MERGE, IMPRESSION)
MAX_MET_ITEMS = 10_000

# Weights are 32-bit floats, and only their ratios matter.
Beta = Annotated[float, Meta(ge=-1e6, le=1e6)]
Rating = Annotated[float, Meta(ge=-1e9, le=1e9)]


class Betas(Struct, frozen=True, kw_only=True):
    """The alpha and the betas of `P <- alpha * P + beta * F`."""

    alpha: Annotated[
        float, Meta(ge=0, le=1, description="Share of a profile kept at each event")
    ] = 0.8
    beta_read: Annotated[Beta, Meta(description="Beta of a read")] = 0.5
    beta_delete: Annotated[Beta, Meta(description="Beta of a delete")] = -3.0
    beta_low_rating: Annotated[Beta, Meta(description="Beta of a low rating")] = -3.0
    beta_middle_rating: Annotated[Beta, Meta(description="Beta of a rating in between")] = 0.5
    beta_high_rating: Annotated[Beta, Meta(description="Beta of a high rating")] = 1.0
    event_types: Annotated[
        dict[str, Beta], Meta(description="Added event types and their betas, as `share=2`")
    ] = {}
    min_dwell_seconds: Annotated[
        float, Meta(ge=0, description="A read shorter than this changes nothing")
    ] = 5.0
    min_rating: Annotated[Rating, Meta(description="Bottom of the rating scale")] = 0.0
    low_rating: Annotated[Rating, Meta(description="Ratings up to this are low")] = 2.0
    high_rating: Annotated[Rating, Meta(description="Ratings from this up are high")] = 4.0
    max_rating: Annotated[Rating, Meta(description="Top of the rating scale")] = 5.0

    def __post_init__(self) -> None:
        if not self.min_rating <= self.low_rating < self.high_rating <= self.max_rating:
            raise ValueError(
                "ratings must satisfy min_rating <= low_rating < high_rating <= max_rating"
            )
        if taken := self.event_types.keys() & BUILT_IN_TYPES:
            raise ValueError(f"event_types cannot redefine the built-in type {min(taken)!r}")

    def beta(self, event: Event) -> float | None:
        """The event's beta, or None if it leaves the profile as it is.

        >>> Betas().beta(Event("ann", "rate", "dracula", rating=5))
        1.0
        """
        kind = event.type
        if kind in (REFRESH, FORGET):
            return None
        if self.merges(event):
            if event.from_user_id is None:
                raise InvalidRecord("a `merge` event needs a `from_user_id`")
            if event.sandbox:
                raise InvalidRecord("a `merge` changes two users, so it cannot be `sandbox`")
            return None
        if self.shows(event):
            if not event.item_ids and event.item_id is None:
                raise InvalidRecord("an `impression` event needs `item_ids`")
            return None
        self.check_type(kind)
        if event.item_id is None:
            raise InvalidRecord(f"a `{kind}` event needs an `item_id`")
        if kind in self.event_types:
            return self.event_types[kind]
        if kind in READ_TYPES:
            dwell = event.dwell_seconds
            return None if dwell is not None and dwell < self.min_dwell_seconds else self.beta_read
        if kind == "rate":
            return self._rating_beta(event.rating)
        return self.beta_delete if kind == "delete" else SHOP_BETAS[kind]

    def check_type(self, kind: str) -> None:
        if kind not in _KNOWN_TYPES and kind not in self.event_types:
            known = ", ".join(dict.fromkeys([*_KNOWN_TYPES, *self.event_types]))
            raise InvalidRecord(f"unknown `type` {kind!r:.60}: use one of {known}", "unknown_type")

    def merges(self, event: Event) -> bool:
        return event.type == MERGE and MERGE not in self.event_types

    def shows(self, event: Event) -> bool:
        return event.type == IMPRESSION and IMPRESSION not in self.event_types

    def takes_back(self, event: Event) -> bool:
        """Whether the event's negative beta only undoes a like, and is no dislike."""
        return event.type == "remove_from_cart" and event.type not in self.event_types

    def liked(self, event: Event) -> bool:
        """Whether the event shows that the user wanted the item. A middling rating does not."""
        if (self.beta(event) or 0) <= 0:
            return False
        return event.type != "rate" or (event.rating or 0) >= self.high_rating

    def _rating_beta(self, rating: float | None) -> float:
        if rating is None or not self.min_rating <= rating <= self.max_rating:
            raise InvalidRecord(
                f"a `rate` event needs a `rating` from {self.min_rating:g} to "
                f"{self.max_rating:g} (min_rating, max_rating), not {rating}"
            )
        if rating <= self.low_rating:
            return self.beta_low_rating
        return self.beta_high_rating if rating >= self.high_rating else self.beta_middle_rating

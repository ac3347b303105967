"""The blend's settings."""

from typing import Annotated

from msgspec import Meta, Struct

SIGNALS = ("content", "novelty", "proximity", "trend", "freshness")


class BlendOptions(Struct, frozen=True, kw_only=True):
    """What an operator can choose. Everything else is learned from the events."""

    pinned_weights: Annotated[
        dict[str, Annotated[float, Meta(ge=-100, le=100)]],
        Meta(description="Blend weights to fix instead of learning, as `trend=0`"),
    ] = {}
    diversity: Annotated[
        float, Meta(ge=0, le=1, description="How hard near-duplicates are kept out of a list")
    ] = 0.3
    max_learned_items: Annotated[
        int,
        Meta(ge=100, le=10_000_000, description="Most items whose trend and neighbours are kept"),
    ] = 40_000

    def __post_init__(self) -> None:
        if unknown := self.pinned_weights.keys() - set(SIGNALS):
            raise ValueError(f"pinned_weights has no {min(unknown)!r}: use {', '.join(SIGNALS)}")

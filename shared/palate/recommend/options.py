"""Settings of the catalog and the rankings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class ContentOptions(Struct, frozen=True, kw_only=True):
    """How an item's text becomes its vector."""

    stop_words: Annotated[
        str,
        Meta(
            min_length=1,
            description="Words to ignore: `auto` (by language), `english`, `none`, or a file",
        ),
    ] = "auto"
    idf: Annotated[
        Literal["smooth", "plain"],
        Meta(description="`smooth` is ln((1+n)/(1+df)) + 1 and `plain` is ln(n/df)"),
    ] = "smooth"
    ngrams: Annotated[
        int, Meta(ge=1, le=5, description="Longest run of words that counts as a term")
    ] = 1


class BlendOptions(Struct, frozen=True, kw_only=True):
    """What an operator can choose. Everything else is learned from the events."""

    pinned_weights: Annotated[
        dict[str, Annotated[float, Meta(ge=-100, le=100)]],
        Meta(description="Blend weights to fix instead of learning, as `trend=0`"),
    ] = {}
    diversity: Annotated[
        float, Meta(ge=0, le=1, description="How hard near-duplicates are kept out of a list")
    ] = 0.15
    max_learned_items: Annotated[
        int,
        Meta(ge=100, le=10_000_000, description="Most items whose trend and neighbours are kept"),
    ] = 100_000

    def __post_init__(self) -> None:
        if self.pinned_weights:
            # Imported late: it loads numba, and every command reads the settings.
            from palate.recommend.features import SIGNALS

            if unknown := self.pinned_weights.keys() - set(SIGNALS):
                names = ", ".join(SIGNALS)
                raise ValueError(f"pinned_weights has no {min(unknown)!r}: use {names}")

"""Settings of the catalog and the `content` ranking."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class ContentOptions(Struct, frozen=True, kw_only=True):
    """How an item's text becomes its vector."""

    stop_words: Annotated[
        str, Meta(min_length=1, description="Words to ignore: `english`, `none`, or a file of them")
    ] = "english"
    idf: Annotated[
        Literal["smooth", "plain"],
        Meta(description="`smooth` is ln((1+n)/(1+df)) + 1 and `plain` is ln(n/df)"),
    ] = "smooth"
    ngrams: Annotated[
        int, Meta(ge=1, le=5, description="Longest run of words that counts as a term")
    ] = 1

"""Candidate sources: each proposes items that are worth scoring."""

from typing import Any

from palate.recommend.retrieval import (
    boosted,
    covisitation,
    embedding,
    fallback,
    links,
    new_items,
    repeats,
    requested,
    similar_text,
    trending,
)
from palate.recommend.retrieval.candidates import Source

# The blend's sources. Of two candidates with the same score, the earlier source's is listed first.
SOURCES: tuple[Source[Any], ...] = (
    requested.SOURCE,
    repeats.SOURCE,
    new_items.SOURCE,
    links.SOURCE,
    covisitation.SOURCE,
    trending.SOURCE,
    similar_text.SOURCE,
    similar_text.TITLE_SOURCE,
    covisitation.DISTANT_SOURCE,
    embedding.SOURCE,
    boosted.SOURCE,
    fallback.SOURCE,
)

"""Candidate sources: each proposes items that are worth scoring."""

from palate.recommend.retrieval import (
    covisitation,
    fallback,
    links,
    new_items,
    requested,
    similar_text,
    trending,
)

# The blend's sources. Of two candidates with the same score, the earlier source's is listed first.
SOURCES = (
    requested.SOURCE,
    new_items.SOURCE,
    links.SOURCE,
    covisitation.SOURCE,
    trending.SOURCE,
    similar_text.SOURCE,
    fallback.SOURCE,
)

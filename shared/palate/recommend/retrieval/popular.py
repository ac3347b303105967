"""The `popular` source: items by their likes in a window of days."""

from palate.recommend.blend_query import BlendQuery
from palate.recommend.retrieval import highest
from palate.recommend.retrieval.candidates import Retrieved, Source

# Likes at any time break ties, so that a quiet window still fills a list sensibly.
TIE_BREAK = 1e-4


def retrieve(query: BlendQuery) -> Retrieved:
    """A score is the item's share of the highest count."""
    spec, statistics = query.spec, query.statistics
    counts = query.counts.daily.by_row(spec.event_type, spec.first_day(query.now))
    ever = statistics.items["likes"].astype(float)
    scores = counts + (TIE_BREAK * (1 + ever) / (2 + ever))[statistics.slots]
    return highest.for_all(query, scores / scores.max(initial=1.0))


SOURCE = Source("popular", retrieve)

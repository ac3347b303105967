"""Items that a boost favours. A boost can lift only those that are candidates."""

import numpy as np

from palate.recommend.blend_query import BlendQuery
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source
from palate.recommend.retrieval.fallback import first_allowed

LIMIT = 20  # for each boost


def retrieve(query: BlendQuery) -> Retrieved:
    """The most liked of each boost's items, or else any of them."""
    favoured = [matches & query.allowed for matches, by in query.boosts if by > 1]
    if not favoured:
        return NOTHING
    corpus, statistics, limit = query.catalog.corpus, query.statistics, query.scaled(LIMIT)
    liked = statistics.rows[statistics.top[-1]]
    parts = liked[liked != NO_ROW], corpus.indexed, corpus.unfitted
    each = limit + query.most_excluded
    # A column for each boost. It is read row by row, so that the boosts take turns.
    found = np.full((each, len(favoured)), NO_ROW, np.int32)
    for column, allowed in enumerate(favoured):
        rows = [*dict.fromkeys(first_allowed(parts, allowed, each).tolist())][:each]
        found[: len(rows), column] = rows
    spans = np.outer(limit + query.excluded_counts, [0, len(favoured)])
    return Retrieved(spans, found.ravel(), limit * len(favoured))


SOURCE = Source("boosted", retrieve)

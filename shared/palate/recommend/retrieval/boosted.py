"""Items that a boost favours, which it could not lift if they were no candidates."""

import numpy as np

from palate.recommend.history import BlendQuery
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
    parts, each = (
        (liked[liked != NO_ROW], corpus.indexed, corpus.unfitted),
        limit + query.most_excluded,
    )
    found = np.full(
        (each, len(favoured)), NO_ROW, np.int32
    )  # read by row, so that boosts take turns
    for column, allowed in enumerate(favoured):
        rows = [*dict.fromkeys(first_allowed(parts, allowed, each).tolist())][:each]
        found[: len(rows), column] = rows
    return Retrieved.for_all(found.ravel(), limit * len(favoured))


SOURCE = Source("boosted", retrieve)

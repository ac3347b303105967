"""Items whose embeddings are nearest to those of the user's latest."""

import numpy as np

from palate.recommend.blend_query import BlendQuery
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source

LIMIT = 16
SEARCHED_ITEMS = 3


def retrieve(query: BlendQuery) -> Retrieved:
    catalog, recent = query.catalog, query.recent
    if not catalog.embeddings.size:
        return NOTHING
    found = catalog.embeddings.neighbours(recent.items["row"][:, :SEARCHED_ITEMS], len(catalog.ids))
    found[np.arange(SEARCHED_ITEMS) >= recent.lengths[:, None]] = NO_ROW
    in_turns = found.transpose(0, 2, 1).reshape(len(query), -1)
    return Retrieved.of_matrix(in_turns, query.scaled(LIMIT))


SOURCE = Source("embedding", retrieve, signal="embedding")

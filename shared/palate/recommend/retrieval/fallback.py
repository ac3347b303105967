"""Any allowed items, so that a list is full whenever enough items qualify."""

import numpy as np

from palate.kernels.arrays import Flags, Rows
from palate.kernels.compiling import kernel
from palate.recommend.blend_query import BlendQuery
from palate.recommend.retrieval.candidates import Retrieved, Source

MIN_CANDIDATES = 64


def retrieve(query: BlendQuery) -> Retrieved:
    corpus, limit = query.catalog.corpus, query.scaled(MIN_CANDIDATES)
    parts = corpus.indexed, corpus.unfitted
    rows = first_allowed(parts, query.allowed, limit + query.most_excluded)
    return Retrieved.for_all(rows, limit, tops_up=True)


SOURCE = Source("fallback", retrieve)


@kernel
def first_allowed(parts: tuple[Rows, ...], allowed: Flags, each: int) -> Rows:
    """Up to `each` allowed rows from each part, end to end."""
    found, count = np.empty(len(parts) * each, np.int32), 0
    for rows in parts:
        end = count + each
        for row in rows:
            if count == end:
                break
            found[count] = row
            count += allowed[row]
    return found[:count]

"""Ranking exactly the `candidates` that a caller gives, such as a search's results."""

from dataclasses import replace

import msgspec
import numpy as np

from palate.kernels.arrays import Flags
from palate.recommend.catalog import Catalog
from palate.recommend.lists.selection import known_rows
from palate.recommend.lists.spec import ListSpec
from palate.recommend.query import Query
from palate.recommend.ranking import Ranked, Ranking
from palate.records import Recommendation


def rerank(ranking: Ranking, query: Query) -> Ranked:
    """All the allowed candidates. Any that `max_per` has no room for come last."""
    rows = known_rows(query.catalog, query.spec.candidates or ())
    rows = rows[query.allowed[rows]]
    query = replace(query, k=len(rows), requested=rows)
    ranked = ranking.rank(query)
    if query.caps:
        spec = msgspec.structs.replace(query.spec, max_per=None)
        uncapped = ranking.rank(replace(query, spec=spec))
        for at, (length, total) in enumerate(zip(ranked.lengths, uncapped.lengths, strict=True)):
            (rest,) = np.isin(uncapped.rows[at, :total], ranked.rows[at], invert=True).nonzero()
            for whole, part in zip(ranked.places, uncapped.places, strict=True):
                whole[at, length:total] = part[at, rest]
        ranked.lengths[:] = uncapped.lengths
    return ranked


def add_unknown(
    lists: list[list[Recommendation]], catalog: Catalog, spec: ListSpec, allowed: Flags
) -> None:
    """Candidates that the catalog lacks come last."""
    ruled_out = set(spec.filters.exclude_ids)
    unknown = [i for i in spec.candidates or () if i not in catalog and i not in ruled_out]
    skipped = max(0, spec.offset - int(np.count_nonzero(allowed)))
    for items in lists:
        score = min(0.0, items[-1].score if items else 0.0)
        items += [Recommendation(item_id, score) for item_id in unknown[skipped:]]

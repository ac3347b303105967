"""The `related` source: the items that people took together with the context's."""

from collections.abc import Iterator

import numpy as np

from palate.kernels.arrays import Floats, Rows, spans_of
from palate.recommend.blend_query import BlendQuery
from palate.recommend.query import NO_ROWS
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.recommend.retrieval.highest import highest

# How many items are looked up: of a context, or with none, of the user's latest.
CONTEXT_ITEMS, USER_ITEMS = 16, 5


def retrieve(query: BlendQuery) -> Retrieved:
    """A score is the share of those items' baskets that also hold this one."""
    found, scores = [(NO_ROWS, np.zeros(0))], np.zeros(len(query.allowed))
    for list_ in range(len(query)):
        anchors, scored = _anchors(query, list_), [NO_ROWS]
        for rows, shares in _shares(query, anchors):
            scored.append(rows[scores[rows] == 0])
            scores[rows] += shares / len(anchors)
        among = np.concatenate(scored)
        found.append(highest(query, scores, among))
        scores[among] = 0
    rows, own = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
    spans = spans_of([len(some) for some, _ in found[1:]])
    return Retrieved(spans, rows, query.depth + len(query.requested), own.astype(np.float32))


SOURCE = Source("related", retrieve)


def strongest_anchors(query: BlendQuery, rows: Rows) -> Rows:
    """For each of `rows` (lists, k), the looked-up item that it goes with most."""
    causes, by_row = np.full(rows.shape, NO_ROW, np.int32), np.zeros(len(query.allowed))
    for list_, own in enumerate(rows):
        anchors = _anchors(query, list_)
        if len(anchors) == 1:
            causes[list_] = anchors
        elif len(anchors):
            by_anchor = []
            for others, shares in _shares(query, anchors):
                by_row[others] = shares
                by_anchor.append(by_row[own])
                by_row[others] = 0
            causes[list_] = anchors[np.argmax(by_anchor, axis=0)]
    return causes


def _anchors(query: BlendQuery, list_: int) -> Rows:
    count = min(query.recent.lengths[list_], CONTEXT_ITEMS if query.contexts else USER_ITEMS)
    return query.recent.items["row"][list_, :count]


def _shares(query: BlendQuery, anchors: Rows) -> Iterator[tuple[Rows, Floats]]:
    spec, baskets = query.spec, query.counts.baskets
    for row in anchors:
        key = query.catalog.keys[row]
        others, shares = baskets.shares(key, spec.event_type, spec.first_day(query.now))
        yield others[others != row], shares[others != row]

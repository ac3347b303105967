"""The items that a user's recent ones declare links to, directly or through others."""

from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Float32s, RaggedKeys, Records, Rows, Spans
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import Table, look_up
from palate.recommend.blend_query import SHORT_DECAY, BlendQuery, History
from palate.recommend.ranking import NO_ROW
from palate.recommend.retrieval.candidates import NOTHING, Retrieved, Source

# Closeness is multiplied by PER_LINK at each further link, and is followed down to the minimum.
PER_LINK, MIN_CLOSENESS = 0.4, 0.1
MAX_REACHED = 32
MAX_LINKS = 100  # read from any one item


class Linked(NamedTuple):
    """The items reached for each list, closest first."""

    spans: Spans
    rows: Rows
    closeness: Float32s  # 1 for a link from the last item
    origins: Rows  # the recent item that each was reached from


def linked_items(query: BlendQuery) -> Linked:
    if not query.catalog.links.used:
        empty_spans = np.zeros((len(query), 2), np.int64)
        return Linked(empty_spans, NOTHING.rows, NOTHING.scores, NOTHING.rows)
    return _follow_all(query.catalog.table, query.catalog.links.arrays, query.recent)


def retrieve(query: BlendQuery) -> Retrieved:
    linked = linked_items(query)
    return Retrieved(linked.spans, linked.rows, MAX_REACHED)


SOURCE = Source("links", retrieve, signal="proximity")


@kernel
def _follow_all(table: Table, links: RaggedKeys, recent: History) -> Linked:
    """Up to MAX_REACHED items for each list, reached by links from its recent items."""
    count, used = len(recent.lengths), 0
    rows, origins = np.empty(count * MAX_REACHED, np.int32), np.empty(count * MAX_REACHED, np.int32)
    linked = Linked(np.empty((count, 2), np.int64), rows, np.empty(len(rows), np.float32), origins)
    for list_ in range(count):
        linked.spans[list_, 0] = used
        used = _follow(table, links, recent.items[list_, : recent.lengths[list_]], linked, used)
        linked.spans[list_, 1] = used
    return linked


@kernel_helper
def _follow(table: Table, links: RaggedKeys, recent: Records, linked: Linked, first: int) -> int:
    """Best-first search from one list's items. Fills `linked` from `first`; returns the end."""
    (spans, targets), (_, rows, closeness, origins) = links, linked
    end, next_recent, next_reached = first, 0, first
    while end < first + MAX_REACHED:
        direct = SHORT_DECAY[next_recent] if next_recent < len(recent) else 0.0
        onward = PER_LINK * closeness[next_reached] if next_reached < end else 0.0
        if max(direct, onward) < MIN_CLOSENESS:
            break
        if direct >= onward:
            here = origin = recent[next_recent]["row"]
            next_recent += 1
        else:
            here, origin = rows[next_reached], origins[next_reached]
            next_reached += 1
        for at in range(spans[here, 0], min(spans[here, 1], spans[here, 0] + MAX_LINKS)):
            row = look_up(table, targets[at])
            skip = row == NO_ROW or end == first + MAX_REACHED
            for earlier in range(first, end):
                skip |= rows[earlier] == row
            for item in recent:
                skip |= item["row"] == row
            if not skip:
                rows[end], closeness[end], origins[end] = row, max(direct, onward), origin
                end += 1
    return end

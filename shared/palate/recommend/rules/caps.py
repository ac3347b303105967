"""A list holds one item of a group, and no more that share a value than `max_per` allows."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags, Rows, Spans, indices, joined
from palate.kernels.compiling import kernel, kernel_helper
from palate.recommend.query import Query
from palate.recommend.rules.base import EMPTY, Order, Scored
from palate.where.columns import RaggedRows

CodesByCap = tuple[NDArray[np.int64], Rows]  # spans (caps, items, 2) of codes


def drop_over_cap(query: Query, scored: Scored, order: Order) -> Order:
    """An item with a list of values counts towards each. One with no value is never capped."""
    if not (caps := query.caps):
        return order
    listed, rows = query.listed, scored.candidates.rows
    both = np.concatenate([rows, listed.rows])
    spans, codes, limits = [], [], []
    first_position = first_code = 0
    for name, most in caps.items():
        column = query.catalog.attributes.column(name)
        elements = column.elements.arrays
        own_spans, own_codes, distinct = _renumbered(elements, len(column.dictionary), both)
        spans.append(own_spans + first_position)
        codes.append(own_codes + first_code)
        limits += [most] * distinct
        first_position, first_code = first_position + len(own_codes), first_code + distinct
    joint = np.array(spans), np.concatenate(codes)
    return _capped(joint, np.array(limits, np.int32), listed.spans + len(rows), order)


def at_cap(query: Query, listed: Rows) -> Flags:
    """By row, whether a list that holds these rows has no room for it."""
    full = np.zeros(len(query.allowed), np.bool_)
    for name, most in query.caps.items():
        full |= query.catalog.attributes.column(name).sharing(listed, len(full), at_least=most)
    return full


@kernel
def _renumbered(codes: RaggedRows, distinct: int, rows: Rows) -> tuple[Spans, Rows, int]:
    """The codes of these rows alone, numbered afresh from 0, and how many differ."""
    (spans, values), total = codes, 0
    own = np.empty((len(rows), 2), np.int64)
    for at, row in enumerate(rows):
        own[at, 0], total = total, total + spans[row, 1] - spans[row, 0]
        own[at, 1] = total
    found, numbers, count = joined(spans[rows], values, total), np.zeros(distinct, np.int32), 0
    for at in range(total):
        if not numbers[found[at]]:
            numbers[found[at]] = count = count + 1
        found[at] = numbers[found[at]] - 1
    return own, found, count


@kernel
def _capped(codes: CodesByCap, room: Rows, listed: Spans, order: Order) -> Order:
    """`order` without the candidates that higher ones, or those listed, leave no room for.

    `room` (codes,) is how many items of a list may have each code. The spans in `listed` index
    `codes`, as the candidates do.
    """
    result = np.full_like(order, EMPTY)
    for list_ in range(len(order)):
        kept = 0
        for item in indices(listed, list_):
            _add_room(codes, room, item, -1)
        for candidate in order[list_]:
            if candidate != EMPTY and _has_room(codes, room, candidate):
                _add_room(codes, room, candidate, -1)
                result[list_, kept] = candidate
                kept += 1
        for item in indices(listed, list_):
            _add_room(codes, room, item, 1)
        for candidate in result[list_, :kept]:
            _add_room(codes, room, candidate, 1)
    return result


@kernel_helper
def _has_room(codes: CodesByCap, room: Rows, item: int) -> bool:
    spans, values = codes
    for cap in range(len(spans)):
        for at in range(spans[cap, item, 0], spans[cap, item, 1]):
            if room[values[at]] <= 0:
                return False
    return True


@kernel_helper
def _add_room(codes: CodesByCap, room: Rows, item: int, change: int) -> None:
    spans, values = codes
    for cap in range(len(spans)):
        for at in range(spans[cap, item, 0], spans[cap, item, 1]):
            room[values[at]] += change

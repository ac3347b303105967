"""From a spec to a query: which rows it allows, boosts and pins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Flags, Rows
from palate.recommend.catalog import Catalog
from palate.recommend.items.attributes import GROUP_ID
from palate.recommend.items.availability import keys_of
from palate.recommend.lists.spec import ListSpec
from palate.recommend.query import NO_ROWS, BoostedRows
from palate.recommend.ranking import NO_ROW
from palate.where.evaluation import Scope
from palate.where.syntax import parse


class Selection(NamedTuple):
    allowed: Flags
    boosts: list[BoostedRows]
    pins: list[tuple[int, int]]  # rising positions, each with its row


def select(catalog: Catalog, spec: ListSpec, now: float, is_history: bool) -> Selection:
    """`is_history` says that `item_ids` are what a visitor read, so `repeats` applies to them."""
    allowed, boosts = catalog.allowed(spec.filters, now), []
    if spec.where or spec.scenario_where or spec.boosts:
        last = known_rows(catalog, spec.item_ids[-1:]) if spec.item_ids else NO_ROWS
        item = catalog.attributes.of_row(last[0]) if len(last) else {}
        params = spec.params or {}
        scope = Scope(len(allowed), catalog.attributes.column, params, item, spec.max_work)
        if spec.scenario_where:
            allowed = allowed & catalog.matching(parse(spec.scenario_where), scope)
        if spec.where:
            allowed = allowed & scope.test(parse(spec.where))
        for boost in spec.boosts or ():
            boosts.append(BoostedRows(catalog.matching(parse(boost.where), scope), boost.by))
    if spec.candidates is not None:
        allowed = only(allowed, known_rows(catalog, spec.candidates))
    pinnable = allowed
    if spec.item_ids and spec.candidates is None:
        pinnable = allowed & ~_with_variants(catalog, known_rows(catalog, spec.item_ids))
        allowed = allowed if is_history else pinnable
    return Selection(allowed, boosts, _pins(catalog, spec, pinnable) if spec.pins else [])


def known_rows(catalog: Catalog, item_ids: Sequence[str]) -> Rows:
    rows = catalog.rows_of(keys_of(item_ids))
    return rows.compress(rows != NO_ROW)


def only(allowed: Flags, rows: Rows) -> Flags:
    """`allowed`, narrowed to these rows."""
    narrowed = np.zeros_like(allowed)
    narrowed[rows] = allowed[rows]
    return narrowed


def _with_variants(catalog: Catalog, rows: Rows) -> Flags:
    attributes, size = catalog.attributes, len(catalog.ids)
    has_groups = attributes.has_groups
    found = attributes.column(GROUP_ID).sharing(rows, size) if has_groups else np.zeros(size, bool)
    found[rows] = True
    return found


def _pins(catalog: Catalog, spec: ListSpec, allowed: Flags) -> list[tuple[int, int]]:
    """Of two variants, only the first is pinned."""
    by_position = sorted(spec.pins or (), key=lambda pin: pin.position)
    rows = catalog.rows_of(keys_of(pin.item_id for pin in by_position)).tolist()
    pins: dict[object, tuple[int, int]] = {}
    one_per_group = spec.candidates is None
    for pin, row in zip(by_position, rows, strict=True):
        if row != NO_ROW and allowed[row]:
            group = catalog.attributes.of_row(row).get(GROUP_ID) if one_per_group else None
            pins.setdefault(group or row, (pin.position, row))
    return list(pins.values())

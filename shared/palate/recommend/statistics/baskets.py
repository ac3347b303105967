"""The latest baskets' lines, from which what goes together is counted when it is asked for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels import table
from palate.kernels.arrays import Floats, Records, Rows, grown
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import ABSENT, Table
from palate.recommend.catalog import Catalog
from palate.recommend.statistics.lines import ANY_TYPE, LINE, UNIT, type_key

KEPT_WHEN_FULL = 0.75
ADDED_AT_ONCE = 50_000
# One look-up reads an item's latest baskets, and the last lines of each.
MAX_BASKETS, MAX_LINES = 1000, 500
# A basket counts for less as it ages, down to MIN_WEIGHT.
HALF_LIFE_DAYS, MIN_WEIGHT = 120, 0.05


class Chains(NamedTuple):
    """Links each line to the one before it that has the same item, or the same basket."""

    last: Table
    previous: Rows


class Baskets:
    """When full, the most frequent types lose their oldest lines, so views evict no orders."""

    def __init__(self, catalog: Catalog, capacity: int) -> None:
        self._catalog, self._capacity = catalog, capacity
        # By row, for a look-up to add up in. They are kept, as zeros, since it touches few rows.
        self._sums: Floats = np.zeros(0)
        self._weights: NDArray[np.uint8] = np.zeros(0, np.uint8)
        self.replace(np.zeros(0, LINE))

    @property
    def lines(self) -> Records:
        return self._lines[: self._size]

    def replace(self, lines: Records) -> None:
        self._lines, self._size = np.empty(len(lines), LINE), 0
        self._by_item = Chains(table.new_table(), np.zeros(0, np.int32))
        self._by_basket = Chains(table.new_table(), np.zeros(0, np.int32))
        self._distinct = 0, 0
        # In steps, because `add` grows the hash tables as if every line had a new key.
        for start in range(0, len(lines), ADDED_AT_ONCE):
            self.add(lines[start : start + ADDED_AT_ONCE])

    def add(self, lines: Records) -> None:
        start, end = self._size, self._size + len(lines)
        self._lines, self._size = grown(self._lines, end), end
        self._lines[start:end] = lines
        if end > self._capacity:
            self.replace(_newest_by_type(self.lines, int(KEPT_WHEN_FULL * self._capacity)))
            return
        items, baskets = self._distinct
        self._by_item = _with_room(self._by_item, items + len(lines), end)
        self._by_basket = _with_room(self._by_basket, baskets + len(lines), end)
        added = _link(self._by_item, self._by_basket, self._lines, start, end).tolist()
        self._distinct = items + added[0], baskets + added[1]

    def shares(
        self, key: int, event_type: str | None, first_day: int | None
    ) -> tuple[Rows, Floats]:
        """The rows that are in this item's baskets, and the weighted share that holds each."""
        size, wanted = len(self._catalog.ids), (key, type_key(event_type), first_day or 0)
        scratch = self._sums, self._weights = grown(self._sums, size), grown(self._weights, size)
        chains = self._by_item, self._by_basket
        return _co_count(self._lines, *chains, wanted, self._catalog.table, scratch)


def _with_room(chains: Chains, keys: int, lines: int) -> Chains:
    return Chains(table.with_room(chains.last, keys), grown(chains.previous, lines))


def _newest_by_type(lines: Records, count: int) -> Records:
    """Up to `count` lines, in their order: each type's newest, with the same limit for all."""
    types, later = lines["type"].copy(), np.zeros(len(lines), np.int32)
    for kind in np.unique(types):
        (own,) = (types == kind).nonzero()
        later[own] = np.arange(len(own))[::-1]
    return lines.compress(later < np.partition(later, count)[count])


@kernel
def _link(by_item: Chains, by_basket: Chains, lines: Records, start: int, end: int) -> Rows:
    """Put these lines at the ends of their chains. Returns how many items and baskets are new."""
    new = np.zeros(2, np.int32)
    for line in range(start, end):
        keys = lines[line]["key"], lines[line]["basket"]
        for side, (last, previous) in enumerate((by_item, by_basket)):
            at = table.position_of(last, keys[side])
            previous[line] = last[at, 1]
            new[side] += last[at, 1] == ABSENT
            last[at, 0], last[at, 1] = keys[side], line
    return new


@kernel
def _co_count(
    lines: Records,
    by_item: Chains,
    by_basket: Chains,
    wanted: tuple[int, int, int],
    rows: Table,
    scratch: tuple[Floats, NDArray[np.uint8]],
) -> tuple[Rows, Floats]:
    """Rows and their shares for the `wanted` key, counting its type from its first day on.

    The `scratch` arrays (rows,) are zeros before and after.
    """
    key, kind, first_day = wanted
    days = {0: 0}  # by basket; the entry only tells numba the types
    days.clear()
    at = table.look_up(by_item.last, key)
    while at != ABSENT and len(days) < MAX_BASKETS:
        if _counts(lines[at], kind, first_day):
            days.setdefault(lines[at]["basket"], int(lines[at]["day"]))
        at = by_item.previous[at]

    newest, total = 0, 0.0
    for day in days.values():
        newest = max(newest, day)
    (sums, weights), found = scratch, np.empty(MAX_LINES, np.int32)
    touched, used = np.empty(min(len(sums), len(days) * MAX_LINES), np.int32), 0
    for basket, day in days.items():
        at, count = table.look_up(by_basket.last, basket), 0
        for _ in range(MAX_LINES):
            line = lines[at]
            row = table.look_up(rows, line["key"])
            # An item that was viewed, carted and bought is in the basket once.
            if row != ABSENT and line["weight"] > weights[row] and _counts(line, kind, first_day):
                found[count], count = row, count + (weights[row] == 0)
                weights[row] = line["weight"]
            at = by_basket.previous[at]
            if at == ABSENT:
                break
        weight = max(0.5 ** ((newest - day) / HALF_LIFE_DAYS), MIN_WEIGHT) / max(1, count) ** 0.5
        total += weight
        for row in found[:count]:
            if not sums[row]:
                touched[used], used = row, used + 1
            sums[row] += weight * weights[row] / UNIT
            weights[row] = 0
    shares = sums[touched[:used]] / (total or 1.0)
    sums[touched[:used]] = 0
    return touched[:used], shares


@kernel_helper
def _counts(line: np.void, kind: int, first_day: int) -> bool:
    return bool(line["day"] >= first_day and (kind == ANY_TYPE or line["type"] == kind))

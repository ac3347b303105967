"""Each item's likes by type and day, in bounded space."""

from heapq import nlargest

import msgspec
import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Floats, Records
from palate.recommend.catalog import Catalog
from palate.recommend.lists.spec import MAX_WINDOW_DAYS
from palate.recommend.ranking import NO_ROW
from palate.recommend.statistics.lines import ANY_TYPE, UNIT, type_key

DEFAULT_DAYS = 30  # with no window: this many of the latest days that have likes
# All but the latest two days keep only this many items for each type: the most liked.
LATEST_DAYS, PAST_DAY_ITEMS = 2, 2000
CACHED_WINDOWS = 16

Days = dict[int, dict[int, dict[int, int]]]  # by day, type and item key


class DailyCounts:
    def __init__(self, catalog: Catalog, max_items: int) -> None:
        self._catalog, self._max_items = catalog, max_items
        self._days: Days = {}
        self._latest_first: list[int] = []
        # By type and first day, totals by row. They hold while the catalog's rows stay as they are.
        self._windows: dict[tuple[int, int], NDArray[np.int64]] = {}
        self._row_changes = catalog.row_changes

    def count(self, lines: Records) -> None:
        self._drop_outdated_windows()
        for key, _, kind, day, weight in lines.tolist():
            if not weight or not (day in self._days or self._open(day)):
                continue
            counts = self._days[day].setdefault(kind, {})
            counts[key] = counts.get(key, 0) + weight
            is_past = day not in self._latest_first[:LATEST_DAYS]
            most = min(self._max_items, 2 * PAST_DAY_ITEMS) if is_past else self._max_items
            if len(counts) > most:
                self._trim(counts, most // 2)
        if self._windows:
            rows = self._catalog.rows_of(lines["key"])
            for (kind, first_day), totals in self._windows.items():
                counted = (lines["day"] >= first_day) & ((lines["type"] == kind) | (not kind))
                counted &= rows != NO_ROW
                np.add.at(totals, rows[counted], lines["weight"][counted])

    def by_row(self, event_type: str | None, first_day: int | None) -> Floats:
        """Each row's likes of this type, or of any, from this day on."""
        self._drop_outdated_windows()
        kind = type_key(event_type)
        if first_day is None:
            days = sorted(day for day, kinds in self._days.items() if not kind or kind in kinds)
            first_day = min(days[-DEFAULT_DAYS:], default=0)
        totals = self._windows.pop((kind, first_day), None)
        self._windows[kind, first_day] = self._add_up(kind, first_day) if totals is None else totals
        if len(self._windows) > CACHED_WINDOWS:
            del self._windows[next(iter(self._windows))]
        return self._windows[kind, first_day] / UNIT

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self._days)

    def load(self, data: bytes) -> None:
        self._days = msgspec.msgpack.decode(data, type=Days) if data else {}
        self._latest_first = sorted(self._days, reverse=True)
        self._windows.clear()

    def _add_up(self, kind: int, first_day: int) -> NDArray[np.int64]:
        totals = np.zeros(len(self._catalog.ids), np.int64)
        for day, kinds in self._days.items():
            for own_kind, counts in kinds.items():
                if day >= first_day and kind in (ANY_TYPE, own_kind):
                    rows = self._catalog.rows_of(np.fromiter(counts, np.int64))
                    weights = np.fromiter(counts.values(), np.int64)
                    totals[rows[rows != NO_ROW]] += weights[rows != NO_ROW]
        return totals

    def _open(self, day: int) -> bool:
        """Start to count a day, unless it is older than all that there is room for."""
        days = self._latest_first
        if len(days) > MAX_WINDOW_DAYS:
            if day < days[-1]:
                return False
            del self._days[days.pop()]
        self._days[day] = {}
        days[:] = sorted([day, *days], reverse=True)
        self._windows.clear()
        for just_past in days[LATEST_DAYS : LATEST_DAYS + 1]:
            for counts in self._days[just_past].values():
                self._trim(counts, PAST_DAY_ITEMS)
        return True

    def _trim(self, counts: dict[int, int], size: int) -> None:
        if len(counts) > size:
            kept = {key: counts[key] for key in nlargest(size, counts, key=counts.__getitem__)}
            counts.clear()
            counts |= kept
            self._windows.clear()

    def _drop_outdated_windows(self) -> None:
        if self._row_changes != self._catalog.row_changes:
            self._row_changes = self._catalog.row_changes
            self._windows.clear()

"""Rows in order of a time, kept so at a cost that does not grow with the catalog."""

from typing import NamedTuple

import numpy as np

from palate.kernels.arrays import Rows, grown
from palate.recommend.vectors import Floats


class Entries(NamedTuple):
    """Earliest first. An entry is stale if its row has been given another time since."""

    times: Floats
    rows: Rows


class Timeline:
    def __init__(self) -> None:
        self.times: Floats = np.zeros(0)  # by row, NaN for none
        self.entries = self._room = Entries(np.zeros(0), np.zeros(0, np.int32))

    def put(self, rows: Rows, times: Floats, after: float) -> None:
        """Set these rows' times. Only those `after` a moment need entries. Ties keep this order."""
        self.times = grown(self.times, int(rows.max(initial=-1)) + 1, np.nan)
        entered = (times > after) & (times != self.times[rows])
        self.times[rows] = times
        if entered.any():
            self._enter(rows[entered], times[entered], after)

    def put_again(self, rows: Rows, after: float) -> None:
        """Give these rows the entries that they need for an earlier moment than before."""
        times = self.times[rows]
        self.times[rows] = np.nan
        self.put(rows, times, after)

    def _enter(self, rows: Rows, times: Floats, after: float) -> None:
        """Sort again from the earliest of these on, which is nearly always the very end."""
        old_times, old_rows = self.entries
        is_full = len(old_rows) + len(rows) > len(self._room.rows)
        start = 0 if is_full else int(old_times.searchsorted(times.min()))
        old_times, old_rows = old_times[start:], old_rows[start:]
        kept = (old_times > after) & (old_times == self.times[old_rows]) & ~np.isin(old_rows, rows)
        times, rows = np.append(old_times[kept], times), np.append(old_rows[kept], rows)
        if is_full:
            self._room = Entries(np.empty(2 * len(rows)), np.empty(2 * len(rows), np.int32))
        order, end = times.argsort(kind="stable"), start + len(rows)
        self._room.times[start:end], self._room.rows[start:end] = times[order], rows[order]
        self.entries = Entries(self._room.times[:end], self._room.rows[:end])

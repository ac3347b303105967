"""Likes by type, day and basket for `popular` and `related`, and new items' impressions."""

import numpy as np
from msgspec import Struct

from palate.kernels.arrays import Records
from palate.recommend.catalog import Catalog
from palate.recommend.statistics.baskets import Baskets
from palate.recommend.statistics.daily import DailyCounts
from palate.recommend.statistics.lines import LINE
from palate.recommend.statistics.trials import Trials

LINES_PER_ITEM = 16


class StoredCounts(Struct):
    daily: bytes = b""
    baskets: memoryview = memoryview(b"")
    trials: bytes = b""


class Counts:
    def __init__(self, catalog: Catalog, max_items: int) -> None:
        self.daily = DailyCounts(catalog, max_items)
        self.baskets = Baskets(catalog, LINES_PER_ITEM * max_items)
        self.trials = Trials(catalog)

    def count(self, lines: Records) -> None:
        self.daily.count(lines)
        self.baskets.add(lines)

    def dump(self) -> StoredCounts:
        lines = self.baskets.lines.view(np.uint8).data
        return StoredCounts(self.daily.dump(), lines, self.trials.dump())

    def load(self, stored: StoredCounts) -> None:
        self.daily.load(stored.daily)
        self.baskets.replace(np.frombuffer(stored.baskets, LINE))
        self.trials.load(stored.trials)

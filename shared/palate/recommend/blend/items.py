"""The catalog as the blend's kernels read it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.simd import Singles
from palate.kernels.table import Table
from palate.recommend.blend.nearby import Texts
from palate.recommend.blend.newcomers import Dates, Newcomers
from palate.recommend.blend.signals.links import Links
from palate.recommend.blend.signals.titles import Titles
from palate.recommend.blend.timeline import Entries
from palate.recommend.catalog import Catalog
from palate.recommend.vectors import Floats, Vectors


class Items(NamedTuple):
    table: Table
    keys: NDArray[np.int64]
    links: Links
    texts: Texts
    totals: Singles  # see `describe_terms`
    titles: Vectors
    dates: Dates
    timelines: tuple[Entries, Entries]


class ItemsView:
    """Keeps up with a catalog, by looking at only the rows that changed."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._newcomers, self._titles = Newcomers(catalog), Titles(catalog)
        self._totals: Singles = np.zeros(0, np.float32)
        self._scales: Floats | None = None  # of the vectors that the totals are for
        self._revision = 0

    def at(self, now: float) -> Items:
        catalog, corpus = self._catalog, self._catalog.corpus
        openings = corpus.openings
        if openings.scales is not self._scales:  # A refit, or more rows, brings new ones.
            self._totals, self._scales = np.zeros(len(openings.scales), np.float32), openings.scales
        if catalog.revision != self._revision:
            self._catch_up(now)
        return Items(
            catalog.table,
            catalog.keys,
            catalog.links.runs,
            Texts(openings, corpus.postings, corpus.unposted),
            self._totals,
            self._titles.vectors,
            self._newcomers.dates(now),
            self._newcomers.timelines(now),
        )

    def _catch_up(self, now: float) -> None:
        catalog = self._catalog
        changed = catalog.changed_since(self._revision)
        self._newcomers.update(changed, self._revision, now)
        self._titles.update(changed)
        self._totals[changed] = 0
        self._revision = catalog.revision

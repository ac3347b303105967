"""Runs the pipeline from Python, with the catalog as it is now and a workspace that fits."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Rows
from palate.kernels.simd import Singles
from palate.recommend.blend.features import Features
from palate.recommend.blend.items import ItemsView
from palate.recommend.blend.memory import Memory
from palate.recommend.blend.mix import Mix
from palate.recommend.blend.options import BlendOptions
from palate.recommend.blend.pipeline import make_lists
from palate.recommend.blend.workspace import SHORT_LIST, Quotas, Workspace
from palate.recommend.catalog import Catalog
from palate.recommend.profile import Profile, Profiles
from palate.recommend.ranking import NO_ROW, Ranked

KEPT_WORKSPACES = 4


class Findings(NamedTuple):
    """One profile's candidates. They hold only until the survey is next used."""

    rows: Rows
    features: Features
    scores: Singles


class Survey:
    def __init__(self, catalog: Catalog, memory: Memory, mix: Mix, options: BlendOptions) -> None:
        self._items, self._memory, self._mix = ItemsView(catalog), memory, mix
        self._catalog = catalog
        self._silent = frozenset(name for name, pin in options.pinned_weights.items() if pin <= 0)
        self._max_cosine = 1.0 - options.diversity
        self._workspace = lru_cache(KEPT_WORKSPACES)(Workspace.empty)
        self._no_list = _blank_lists(1, 0)

    def lists(self, profiles: Profiles, k: int, allowed: NDArray[np.bool_], now: float) -> Ranked:
        ranked = _blank_lists(len(profiles.starts) - 1, k)
        self._run(profiles, allowed, now, NO_ROW, ranked)
        return ranked

    def candidates(
        self, profile: Profile, allowed: NDArray[np.bool_], now: float, first_row: int = NO_ROW
    ) -> Findings:
        """Those of a short list. A `first_row` is the first of them, if it is unmet."""
        work, count = self._run(Profiles.of([profile]), allowed, now, first_row, self._no_list)
        return Findings(work.pool.rows[:count], work.features, work.scores[:count])

    def _run(
        self, profiles: Profiles, allowed: NDArray[np.bool_], now: float, row: int, ranked: Ranked
    ) -> tuple[Workspace, int]:
        if len(allowed) != len(self._catalog.ids):
            raise ValueError("`allowed` must have one place per row: ask the catalog for it again")
        items, memory = self._items.at(now), self._memory
        k = max(SHORT_LIST, min(ranked.rows.shape[1], len(allowed)))
        vectors = items.texts.vectors
        work = self._workspace(
            _rounded_up(k - 1),
            _rounded_up(len(allowed)),
            len(memory.facts),
            _rounded_up(max(len(vectors.idf), len(items.titles.idf))),
            _rounded_up(len(vectors.terms)),
        )
        quotas, network = Quotas.of(k, len(allowed), self._silent), self._mix.network
        count = make_lists(
            profiles, allowed, row, items, memory, network, quotas, self._max_cosine, work, ranked
        )
        return work, count


def _blank_lists(count: int, k: int) -> Ranked:
    rows = np.empty((2, count, k), np.int32)
    rows.fill(NO_ROW)
    scores, kinds = np.zeros((count, k), np.float32), np.zeros((count, k), np.int8)
    return Ranked(np.zeros(count, np.int32), rows[0], scores, kinds, rows[1])


def _rounded_up(size: int) -> int:
    """The power of two above it, so that one workspace serves while a catalog grows."""
    return 1 << size.bit_length()

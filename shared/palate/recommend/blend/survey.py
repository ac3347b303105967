"""Finds the candidates of a batch of profiles and describes them by every signal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.recommend.arrays import Rows, grown
from palate.recommend.blend.candidates import Candidates, Quotas, Rowset, gather
from palate.recommend.blend.features import FEATURES, Features
from palate.recommend.blend.history import History
from palate.recommend.blend.memory import Memory
from palate.recommend.blend.nearby import Texts
from palate.recommend.blend.newcomers import Newcomers
from palate.recommend.blend.options import SIGNALS, BlendOptions
from palate.recommend.blend.signals.links import follow_links
from palate.recommend.blend.signals.proximity import describe_proximity
from palate.recommend.blend.signals.terms import LANES, describe_terms
from palate.recommend.blend.signals.titles import Titles
from palate.recommend.blend.signals.trend import describe_trend
from palate.recommend.catalog import Catalog
from palate.recommend.profile import Profiles
from palate.recommend.ranking import NO_ROW

# How many candidates each signal nominates for a list of up to SHORT_LIST items.
SIMILAR, NEIGHBOURS, LEADERS, LEAST = 36, 48, 12, 64
SHORT_LIST = 16
# The search for similar items reads this many postings, and slowly more as a catalog grows.
POSTINGS, SMALL_CATALOG = 1_500, 10_000
# One list in this many has a place for a new item, and tries an item that only one user liked.
GUEST_EVERY = 4


class Findings(NamedTuple):
    history: History
    candidates: Candidates
    features: Features
    nearest: Rows  # for each candidate, the recent item that its proximity is owed to most
    guests: Rows  # for each profile, a newcomer or NO_ROW


class Survey:
    def __init__(self, catalog: Catalog, memory: Memory, options: BlendOptions) -> None:
        self._catalog, self._memory = catalog, memory
        self._newcomers, self._titles = Newcomers(catalog, memory), Titles(catalog)
        self._revision = 0
        self._nominates = {signal: options.pinned_weights.get(signal, 1) > 0 for signal in SIGNALS}
        self._marks = np.zeros(0, np.uint8)
        self._lanes = np.zeros((0, LANES), np.float32)
        self._pull = np.zeros(len(memory.facts), np.float32)

    def __call__(
        self, profiles: Profiles, k: int, allowed: NDArray[np.bool_], now: float, row: int = NO_ROW
    ) -> Findings:
        """The candidates for lists of `k`. A given `row` is the first of them, if it is unmet."""
        catalog, memory, nominates = self._catalog, self._memory, self._nominates
        vectors, count = catalog.corpus.openings, len(profiles.starts) - 1
        if len(allowed) != len(catalog.ids):
            raise ValueError("`allowed` must have one place per row: ask the catalog for it again")
        if catalog.revision != self._revision:
            self._follow_catalog(now)
        self._newcomers.advance(now)
        history = History.of(profiles, catalog.table, memory.slots)
        linked = follow_links(catalog, history)

        scale = max(1.0, k / SHORT_LIST)
        turns, lots = np.divmod(history.seeds, GUEST_EVERY)
        hosts = lots == 1  # not 0, which is the lot of every new user
        guests = np.full(count, NO_ROW, np.int32)
        named = [np.full((count, int(row != NO_ROW)), row, np.int32)]
        if nominates["proximity"] and linked.rows.max() != NO_ROW:
            named.append(linked.rows)
        if nominates["freshness"]:
            named.append(newcomers := self._newcomers.considered(turns, allowed, float(now)))
            if newcomers.size and k > 2:
                guests = np.where(hosts, newcomers[:, 0], guests)
        quotas = Quotas(
            int(scale * POSTINGS * max(1.0, len(allowed) / SMALL_CATALOG) ** 0.4),
            int(scale * SIMILAR) * nominates["content"],
            int(scale * NEIGHBOURS) * nominates["proximity"],
            int(scale * LEADERS) * nominates["trend"],
            int(scale * LEAST),
        )
        rowset = Rowset(catalog.table, catalog.keys, allowed, self._marks, self._pull)
        texts = Texts(vectors, catalog.corpus.postings, catalog.corpus.unposted, catalog.scratch())
        candidates = gather(
            profiles, history, np.concatenate(named, axis=1), texts, memory, rowset, quotas, hosts
        )

        features = np.zeros((count, FEATURES, candidates.lengths.max()), np.float32)
        nearest, places = np.empty_like(candidates.rows), self._pull.view(np.uint32)
        describe_terms(vectors, history, candidates, self._lanes, features)
        self._titles.describe(history, candidates, features)
        describe_proximity(memory, history, linked, candidates, places, features, nearest)
        born = self._newcomers.born
        describe_trend(memory, history, profiles.starts, candidates, born, float(now), features)
        return Findings(history, candidates, features, nearest, guests)

    def _follow_catalog(self, now: float) -> None:
        catalog = self._catalog
        changed = catalog.changed_since(self._revision)
        self._newcomers.update(changed, self._revision, now)
        self._titles.update(changed)
        self._revision = catalog.revision
        self._marks = grown(self._marks, len(catalog.ids))
        self._pull = grown(self._pull, len(catalog.ids))
        self._lanes = grown(self._lanes, len(catalog.vectors.idf))

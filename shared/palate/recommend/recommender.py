"""Lists as records: what the worker, the HTTP API, the evaluator and exports all call."""

from collections.abc import Sequence
from heapq import nsmallest
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from palate.kernels.arrays import Floats
from palate.recommend.catalog import Catalog
from palate.recommend.content import ContentRanking
from palate.recommend.keys import key_of
from palate.recommend.profile import Profile, Profiles
from palate.recommend.query import find_met
from palate.recommend.ranking import BATCH_SIZE, NO_ROW, REASON_KINDS, Ranked, Ranking
from palate.recommend.retrieval.exact.profile_vectors import profile_vectors
from palate.recommend.vectors import Terms
from palate.records import Because, Filters, Item, Recommendation

KEY_BYTES = 8


class Lists(NamedTuple):
    """One list per profile, and each list's item keys as little-endian int64."""

    items: list[list[Recommendation]]
    keys: list[bytes]


class Recommender:
    """Ranks a catalog, and returns item ids. Lists are far cheaper in batches than one by one."""

    def __init__(self, catalog: Catalog, ranking: Ranking) -> None:
        self.catalog = catalog
        self.ranking = ranking
        self._content = ContentRanking(catalog)

    def recommend(self, profiles: Sequence[Profile], k: int, filters: Filters, now: float) -> Lists:
        """Each profile's best `k` unmet items."""
        return self._rank(self.ranking, profiles, k, filters, now)

    def similar(self, item_id: str, k: int, filters: Filters, now: float) -> list[Recommendation]:
        """The `k` items with the highest cosine to this one. KeyError if it is unknown."""
        return self.similar_to_each([item_id], k, filters, now)[0]

    def similar_to_each(
        self, item_ids: Sequence[str], k: int, filters: Filters, now: float
    ) -> list[list[Recommendation]]:
        """`similar` for a batch of items."""
        profiles = [self._profile_of(item_id) for item_id in item_ids]
        return self._rank(self._content, profiles, k, filters, now).items

    def top_terms(self, profile: Profile, n: int) -> list[tuple[str, float]]:
        """The `n` heaviest terms of the profile at unit length. A disliked term is negative."""
        return self._heaviest(*self._in_terms(profile), n)

    def shared_terms(self, profile: Profile, item_id: str, n: int) -> list[tuple[str, float]]:
        """The `n` terms that add most to the item's cosine with the profile, or take most away."""
        own_terms, own = self._in_terms(profile)
        item_terms, item = self._in_terms(self._profile_of(item_id))
        terms, in_own, in_item = np.intersect1d(
            own_terms, item_terms, assume_unique=True, return_indices=True
        )
        return self._heaviest(terms, own[in_own] * item[in_item], n)

    def warm_up(self) -> None:
        """Compile or load every kernel, so that no live event waits for one.

        It works on a catalog of its own, so it may run in a thread while this one changes.
        """
        catalog = Catalog(self.catalog.options, frozenset())
        sample = Recommender(catalog, ContentRanking(catalog))
        items = [Item(str(n), f"item number{n} " * 9, tags=["tag"]) for n in range(BATCH_SIZE)]
        catalog.apply([(item.item_id, item) for item in items])
        catalog.refit()
        sample.similar("0", 1, Filters(require_tags=("tag",)), 0.0)
        sample.similar_to_each(catalog.ids, 1, Filters(), 0.0)

    def _rank(
        self, ranking: Ranking, profiles: Sequence[Profile], k: int, filters: Filters, now: float
    ) -> Lists:
        """A batch at a time, so that a pipeline's arrays stay in the processor's cache."""
        allowed, lists = self.catalog.allowed(filters, now), Lists([], [])
        for start in range(0, len(profiles), BATCH_SIZE):
            batch = Profiles.of(profiles[start : start + BATCH_SIZE])
            items, keys = self._as_records(ranking.rank(batch, k, allowed, now))
            lists.items.extend(items)
            lists.keys.extend(keys)
        return lists

    def _profile_of(self, item_id: str) -> Profile:
        if item_id not in self.catalog:
            raise KeyError(item_id)
        return Profile().updated(key_of(item_id), 1.0, 1.0, True)

    def _in_terms(self, profile: Profile) -> tuple[Terms, Floats]:
        catalog = self.catalog
        met, _ = find_met(Profiles.of([profile]), catalog.table)
        _, terms, values = profile_vectors(catalog.vectors, met)
        return terms, values / catalog.vectors.idf[terms]

    def _heaviest(self, terms: Terms, weights: Floats, n: int) -> list[tuple[str, float]]:
        """Only the terms that can be among the first `n` are named. Ties go by name."""
        rounded, names = weights.round(6), self.catalog.corpus.vocabulary.names
        least = np.partition(abs(rounded), -n)[-n] if 0 < n < len(terms) else 0.0
        kept = (abs(rounded) >= least) & (abs(weights) > 1e-6)
        named = zip([names[t] for t in terms[kept].tolist()], rounded[kept].tolist(), strict=True)
        return nsmallest(n, named, key=lambda term: (-abs(term[1]), term[0]))

    def _as_records(self, ranked: Ranked) -> Lists:
        """Builds a whole batch's records in bulk, then cuts them into lists."""
        ids = self.catalog.ids
        listed = np.arange(ranked.rows.shape[1]) < ranked.lengths[:, None]
        rows = ranked.rows[listed]
        scores = ranked.scores[listed].astype(np.float64).round(6).tolist()
        kinds: list[Any] = [REASON_KINDS[kind] for kind in ranked.because_kinds[listed].tolist()]
        causes = [
            None if row == NO_ROW else ids[row] for row in ranked.because_rows[listed].tolist()
        ]
        item_ids = [ids[row] for row in rows.tolist()]
        items = list(map(Recommendation, item_ids, scores, map(Because, kinds, causes)))
        keys = self.catalog.keys[rows].astype("<i8", copy=False).tobytes()
        cuts = list(pairwise([0, *ranked.lengths.cumsum().tolist()]))
        return Lists(
            [items[start:end] for start, end in cuts],
            [keys[start * KEY_BYTES : end * KEY_BYTES] for start, end in cuts],
        )

"""Lists as records: what the worker, the HTTP API, the evaluator and exports all call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palate.recommend.catalog import Catalog
from palate.recommend.content import ContentRanking
from palate.recommend.keys import key_of
from palate.recommend.profile import Profile, Profiles
from palate.recommend.ranking import KINDS, NO_ROW, Ranked, Ranking
from palate.recommend.vectors import Floats, clear, spread
from palate.records import Because, Filters, Recommendation


class Lists(NamedTuple):
    """One list per profile, and each list's item keys as little-endian int64."""

    items: list[list[Recommendation]]
    keys: list[bytes]


class Recommender:
    def __init__(self, catalog: Catalog, ranking: Ranking) -> None:
        self.catalog = catalog
        self.ranking = ranking
        self._content = ContentRanking(catalog)

    def recommend(self, profiles: Sequence[Profile], k: int, filters: Filters, now: float) -> Lists:
        """Each profile's best `k` unmet items."""
        allowed = self.catalog.allowed(filters, now)
        return self._lists(self.ranking.rank(Profiles.of(profiles), k, allowed, now))

    def similar(self, item_id: str, k: int, filters: Filters, now: float) -> list[Recommendation]:
        """The `k` items with the highest cosine to this one. KeyError if it is unknown."""
        return self.similar_to_each([item_id], k, filters, now)[0]

    def similar_to_each(
        self, item_ids: Sequence[str], k: int, filters: Filters, now: float
    ) -> list[list[Recommendation]]:
        profiles = Profiles.of([self._profile_of(item_id) for item_id in item_ids])
        allowed = self.catalog.allowed(filters, now)
        return self._lists(self._content.rank(profiles, k, allowed, now)).items

    def top_terms(self, profile: Profile, n: int) -> list[tuple[str, float]]:
        """The `n` heaviest terms of the profile at unit length. A disliked term is negative."""
        return self._heaviest(self._in_terms(profile), n)

    def shared_terms(self, profile: Profile, item_id: str, n: int) -> list[tuple[str, float]]:
        """The `n` terms that add most to the item's cosine, or take most from it."""
        return self._heaviest(
            self._in_terms(profile) * self._in_terms(self._profile_of(item_id)), n
        )

    def warm(self, budget_seconds: float) -> bool:
        """Fill caches for about this long, when idle. Says whether there is more to do."""
        return False

    def warm_up(self) -> None:
        """Compile or load every kernel, so that no live event waits for one."""
        self.recommend([Profile().updated(0, 1.0, 1.0, True)], 1, Filters(), 0.0)

    def _profile_of(self, item_id: str) -> Profile:
        if item_id not in self.catalog:
            raise KeyError(item_id)
        return Profile().updated(key_of(item_id), 1.0, 1.0, True)

    def _in_terms(self, profile: Profile) -> Floats:
        vectors, dense = self.catalog.vectors, self.catalog.scratch()
        rows = self.catalog.rows_of(profile.met["key"])
        rows, weights = rows[rows >= 0], profile.met["weight"][rows >= 0].astype(float)
        length = spread(vectors, rows, weights, dense)
        values = dense[: len(vectors.idf)] / np.maximum(vectors.idf, 1e-9) / (length or np.inf)
        clear(vectors, rows, dense)
        return values

    def _heaviest(self, values: Floats, n: int) -> list[tuple[str, float]]:
        terms = [
            (self.catalog.corpus.vocabulary.names[t], round(float(values[t]), 6))
            for t in np.flatnonzero(values)
        ]
        return sorted(terms, key=lambda term: (-abs(term[1]), term[0]))[:n]

    def _lists(self, ranked: Ranked) -> Lists:
        ids, lists = self.catalog.ids, Lists([], [])
        for n, rows, scores, kinds, causes in zip(*(part.tolist() for part in ranked), strict=True):
            lists.items.append(
                [
                    Recommendation(
                        ids[r], round(s, 6), Because(KINDS[kind], None if c == NO_ROW else ids[c])
                    )
                    for r, s, kind, c in zip(rows[:n], scores, kinds, causes, strict=False)
                ]
            )
            lists.keys.append(self.catalog.keys[rows[:n]].tobytes())
        return lists

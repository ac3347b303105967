"""Lists as records: what the worker, the HTTP API, the evaluator and exports all call."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from heapq import nsmallest
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace as struct_replace

from palate.kernels.arrays import Floats
from palate.recommend.catalog import Catalog
from palate.recommend.content import ContentRanking
from palate.recommend.items.vectors import Terms
from palate.recommend.keys import key_of
from palate.recommend.lists.context import after_reading, with_context, with_context_lists
from palate.recommend.lists.met import find_met
from palate.recommend.lists.paging import rank_in_tiers, with_pins
from palate.recommend.lists.reranking import add_unknown, rerank
from palate.recommend.lists.selection import only, select
from palate.recommend.lists.spec import DEFAULT_K, Boost, ListKeys, ListSpec, SourceName
from palate.recommend.pipeline import Pipeline
from palate.recommend.profile import Profile, Profiles
from palate.recommend.query import FIRST_TIER, Query
from palate.recommend.ranking import BATCH_SIZE, NO_REASON, NO_ROW, REASON_KINDS, Ranked, Ranking
from palate.recommend.reasons import NEW, explain_as
from palate.recommend.retrieval import latest
from palate.recommend.retrieval.exact.profile_vectors import profile_vectors
from palate.recommend.similar import SimilarRanking
from palate.recommend.users.betas import Betas
from palate.recommend.users.impressions import with_impression
from palate.records import Because, Filters, InvalidRecord, Item, Recommendation

KEY_BYTES = 8
# A batch has a fixed cost of about six lists. Past this size, its features outgrow the CPU's cache.
PLACES_PER_BATCH = 128 * FIRST_TIER


class Lists(NamedTuple):
    """One list per profile, and each list's item keys as little-endian int64."""

    items: list[list[Recommendation]]
    keys: list[bytes]


class Recommender:
    """Ranks a catalog, and returns item ids. Lists are far cheaper in batches than one by one."""

    def __init__(self, catalog: Catalog, ranking: Ranking, betas: Betas | None = None) -> None:
        """`betas` says how a context's items are added to a profile."""
        self.catalog, self.ranking, self._betas = catalog, ranking, betas or Betas()
        self._content = ContentRanking(catalog)
        self._similar = SimilarRanking()
        self._latest = _Latest()

    def check_names(self, keys: ListKeys) -> None:
        """`InvalidRecord` for an attribute or event type that is unknown, and probably misspelt."""
        keys.check_names(self.catalog.attributes)
        for event_type in filter(None, (keys.event_type, *(keys.exclude_after or ()))):
            self._betas.check_type(event_type)

    def ranking_for(self, source: SourceName | None, ranking: str | None) -> Ranking:
        """`InvalidRecord` if these keys need the blend, and there is none."""
        if source == "new":
            return self._latest
        if source == "similar" and self.catalog.embeddings.size:
            return self._similar
        is_counted = source in ("popular", "related")
        if source == "similar" or (ranking == "content" and not is_counted):
            return self._content
        if isinstance(self.ranking, ContentRanking) and (is_counted or ranking == "blend"):
            raise InvalidRecord(
                f"`{source if is_counted else ranking}` needs what is learned from everyone's "
                "events: set `ranking` to `blend` in the settings"
            )
        return self.ranking

    def batch_size(self, spec: ListSpec) -> int:
        """How many such lists are ranked together."""
        if spec.repeats == "only" or spec.item_ids:
            return 1  # these narrow the rows for each user, or retrieve for each
        if isinstance(self.ranking_for(spec.source, spec.ranking), ContentRanking | SimilarRanking):
            return BATCH_SIZE
        places = len(spec.candidates or ()) or spec.offset + (spec.k or DEFAULT_K)
        return max(1, PLACES_PER_BATCH // max(FIRST_TIER, places))

    def recommend(self, profiles: Sequence[Profile], k: int, filters: Filters, now: float) -> Lists:
        """Each profile's best `k` unmet items."""
        return self.lists(profiles, ListSpec(k=k, filters=filters), now)

    def lists(self, users: Sequence[Profile], spec: ListSpec, now: float) -> Lists:
        """A list of any kind for each of these users' profiles."""
        return self._lists(users, spec, now, is_history=False)

    def visitor_list(self, spec: ListSpec, now: float) -> list[Recommendation]:
        """A list with no user. For a personal one, `item_ids` are what the visitor has read."""
        if not spec.is_personal:
            return self.lists([Profile()], spec, now).items[0]
        visitor = after_reading(Profile(), spec.item_ids, self._betas, now)
        return self._lists([visitor], spec, now, is_history=True).items[0]

    def similar(self, item_id: str, k: int, filters: Filters, now: float) -> list[Recommendation]:
        """The `k` items with the highest cosine to this one. KeyError if it is unknown."""
        return self.item_lists([item_id], ListSpec(k=k, filters=filters, source="similar"), now)[0]

    def item_lists(
        self, item_ids: Sequence[str], spec: ListSpec, now: float
    ) -> list[list[Recommendation]]:
        """A list with each of these items as its whole context. KeyError if one is unknown."""
        profiles = [self._profile_of(item_id) for item_id in item_ids]
        if spec.pins or spec.may_repeat or any(each.item_names for each in spec.conditions):
            specs = (struct_replace(spec, item_ids=(item_id,)) for item_id in item_ids)
            return [self.lists([Profile()], own, now).items[0] for own in specs]
        # Otherwise a context is as good as a history, and those can be ranked as a batch.
        return self.lists(profiles, struct_replace(spec, item_ids=()), now).items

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
        items = [
            Item(str(n), f"item number{n} " * 9, tags=["tag"], embedding=[1, n])
            for n in range(BATCH_SIZE)
        ]
        catalog.apply([(item.item_id, item) for item in items])
        catalog.refit()
        sample.similar("0", 1, Filters(require_tags=("tag",)), 0.0)
        sample.item_lists(catalog.ids, ListSpec(k=1), 0.0)
        warm_up_lists(sample, sample._profile_of("0"), ["personal", "similar", "new"])

    def _lists(
        self,
        users: Sequence[Profile],
        spec: ListSpec,
        now: float,
        is_history: bool,
    ) -> Lists:
        """`is_history` says that the profiles already hold `item_ids`, as what a visitor read."""
        ranking, lists = self.ranking_for(spec.source, spec.ranking), Lists([], [])
        allowed, boosts, pins = select(self.catalog, spec, now, is_history)
        k = DEFAULT_K if spec.k is None else spec.k
        k = k if spec.candidates is None else len(spec.candidates)
        size = self.batch_size(spec)
        for start in range(0, len(users), size):
            batch = users[start : start + size]
            query = Query(self.catalog, batch, spec.offset + k, allowed, now, spec, boosts=boosts)
            if pins:
                query.pinned = np.array([row for _, row in pins], np.int32)
            if spec.item_ids and not is_history:
                query.contexts = [with_context(user, spec, self._betas, now) for user in batch]
            if spec.candidates is None:
                ranked = self._best(ranking, query, is_history)
            else:
                ranked = rerank(ranking, query)
            if pins or spec.offset:
                ranked = with_pins(ranked, pins, spec.offset + k).page(spec.offset, k)
            items, keys = self._as_records(ranked)
            lists.items.extend(items)
            lists.keys.extend(keys)
        if spec.candidates:
            add_unknown(lists.items, self.catalog, spec, allowed)
        if spec.include:
            self._add_fields(lists, spec.include)
        return lists

    def _best(self, ranking: Ranking, query: Query, is_history: bool) -> Ranked:
        spec = query.spec
        if spec.repeats == "only":
            query = replace(query, allowed=only(query.allowed, query.repeatable.rows))
        is_content = isinstance(ranking, ContentRanking)
        # A visitor's list under `content` is exactly the formula's.
        if spec.source not in ("popular", "new") and not (is_history and is_content):
            # In the blend, a long history would crowd out even a single item.
            blends_history = spec.is_personal and not (is_history or is_content)
            has_history = blends_history and query.users[0].packed
            query = with_context_lists(ranking, query, self._betas, fewest=1 if has_history else 2)
        # These rankings score every item, so their order is the same for any k without tiers.
        has_exact_scores = is_content or not (spec.is_personal or ranking is self._similar)
        if has_exact_scores and not query.is_reordered:
            return ranking.rank(query)
        return rank_in_tiers(ranking, query)

    def _add_fields(self, lists: Lists, names: Sequence[str]) -> None:
        for items, keys in zip(*lists, strict=True):
            rows = self.catalog.rows_of(np.frombuffer(keys, "<i8")).tolist()
            for place, row in zip(items, rows, strict=False):
                place.fields = self.catalog.attributes.shown(row, names)

    def _profile_of(self, item_id: str) -> Profile:
        if item_id not in self.catalog:
            raise KeyError(item_id)
        return Profile().updated(key_of(item_id), 1.0, 1.0, True)

    def _in_terms(self, profile: Profile) -> tuple[Terms, Floats]:
        catalog = self.catalog
        met = find_met(Profiles.of([profile]), catalog.table)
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
        cause_rows = ranked.because_rows[listed].tolist()
        causes = [None if row == NO_ROW else ids[row] for row in cause_rows]
        item_ids = [ids[row] for row in rows.tolist()]
        items = list(map(Recommendation, item_ids, scores, map(Because, kinds, causes)))
        for at in np.flatnonzero(ranked.because_kinds[listed] == NO_REASON).tolist():
            items[at].because = None
        keys = self.catalog.keys[rows].astype("<i8", copy=False).tobytes()
        cuts = list(pairwise([0, *ranked.lengths.cumsum().tolist()]))
        return Lists(
            [items[start:end] for start, end in cuts],
            [keys[start * KEY_BYTES : end * KEY_BYTES] for start, end in cuts],
        )


class _Latest:
    _pipeline = Pipeline.of_exact_scores([latest.SOURCE], partial(explain_as, NEW))

    def rank(self, query: Query) -> Ranked:
        return self._pipeline.run(query)


def warm_up_lists(recommender: Recommender, user: Profile, sources: Sequence[SourceName]) -> None:
    """Make a list by every rule, so that every kernel is compiled or loaded."""
    item_ids = tuple(recommender.catalog.ids[:2])
    boosts, caps = (Boost("'tag' not in tags", 2),), {"tags": 1}
    user = struct_replace(user, shown=with_impression(b"", bytes(KEY_BYTES), 0, 0, ""))
    for source in sources:
        spec = ListSpec(k=FIRST_TIER + 1, source=source, repeats="allow", diversity=0.5)
        ruled = struct_replace(spec, item_ids=item_ids, boosts=boosts, max_per=caps)
        for some in (spec, ruled, struct_replace(ruled, candidates=item_ids)):
            recommender.lists([user], some, 0.0)

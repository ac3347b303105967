"""The `blend` ranking: lists from every signal, weighed by a ranker that learns from likes."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from operator import lt

import numpy as np
from msgspec.structs import replace

from palate.kernels.arrays import Flags, Rows
from palate.recommend import features, retrieval, rules
from palate.recommend.blend_query import BlendQuery
from palate.recommend.catalog import Catalog
from palate.recommend.features.base import compute_features
from palate.recommend.keys import key_of
from palate.recommend.lists.selection import select
from palate.recommend.lists.spec import ListSpec
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.pipeline import Pipeline
from palate.recommend.profile import Profile, basket_of
from palate.recommend.query import FIRST_TIER, PLAIN, Query
from palate.recommend.ranker.examples import Examples, build_examples
from palate.recommend.ranker.model import Ranker
from palate.recommend.ranker.network import score
from palate.recommend.ranker.shown import log_attention
from palate.recommend.ranking import NO_ROW, Ranked
from palate.recommend.reasons import (
    TREND,
    explain_as,
    explain_by_baskets,
    explain_by_signal,
    signal_lifts,
)
from palate.recommend.recommender import Recommender, warm_up_lists
from palate.recommend.retrieval import popular, related
from palate.recommend.retrieval.candidates import Candidates, retrieve
from palate.recommend.rules.base import Scored, apply_score_rules
from palate.recommend.statistics.counts import Counts
from palate.recommend.statistics.graph import NO_SLOT
from palate.recommend.statistics.items import ItemStatistics
from palate.recommend.statistics.likes import MAX_MET, as_records, example_chances, worth_counting
from palate.recommend.statistics.lines import lines_of
from palate.recommend.statistics.trials import first_showings
from palate.recommend.storage import formats
from palate.recommend.users.applying import Like
from palate.recommend.users.betas import MAX_MET_ITEMS
from palate.recommend.users.events import Action, WeighedEvent
from palate.recommend.users.impressions import NO_ROTATION, Showing
from palate.records import Filters, Item

DROPPED = -1e9  # stands for -inf, so that a rule that drops an item takes its whole explanation
# One ranker serves every kind of list, so it trains on the least restricted kind.
TRAINING = ListSpec(repeats="allow", max_impressions=NO_ROTATION)
# A published list is made just after an event, and may not be shown until the next visit. So this
# share of the examples is also taken as if the user had not been away.
PUBLISHED_SHARE = 1 / 4
JUST_ARRIVED_SECONDS = 60
# Likes may be this far out of order on a live site.
SLACK_SECONDS = 3_600
UNLIKELY = -100  # a score that is never drawn as a negative

Baskets = dict[tuple[str, int], list[int]]  # item keys, by user and basket


class Blend:
    """What it has learned depends only on the training batches given to `learn`, in order."""

    def __init__(
        self, catalog: Catalog, options: BlendOptions, max_met_items: int = MAX_MET_ITEMS
    ) -> None:
        self._catalog, self._options = catalog, options
        self._max_met = min(MAX_MET, max_met_items)
        self._statistics = ItemStatistics(options.max_learned_items)
        self._counts = Counts(catalog, options.max_learned_items)
        self._sources, self._groups = retrieval.SOURCES, features.GROUPS
        declared = [feature for group in self._groups for feature in group.features]
        self._ranker = Ranker(declared, options.pinned_weights)
        self._counted: dict[str | None, Pipeline[BlendQuery]] = {
            "popular": Pipeline.of_exact_scores([popular.SOURCE], partial(explain_as, TREND)),
            "related": Pipeline.of_exact_scores([related.SOURCE], explain_by_baskets),
        }

    @property
    def likes_learned(self) -> int:
        return self._statistics.likes

    @property
    def items_learned(self) -> int:
        return len(self._statistics)

    def rank(self, query: Query) -> Ranked:
        """In a personal list, a score is a softmax probability over the candidates."""
        pipeline = self._counted.get(query.spec.source) or self._pipeline(query.spec)
        return pipeline.run(self._joined(query))

    def build_training_batch(
        self, likes: Sequence[Like], now: float, showings: Sequence[Showing] = ()
    ) -> bytes:
        """What these likes and impressions teach, for `learn`. It is empty if that is nothing."""
        shown = first_showings(showings, self._catalog, self._statistics, now)
        records, lines = as_records(likes), lines_of(likes, self._max_met)
        teaches, learned = records["met"] < self._max_met, self.likes_learned
        chances = (example_chances(records, learned) * teaches).tolist()
        draws = [_random(*pair, learned) for pair in records[["key", "history"]].tolist()]
        sampled = list(compress(likes, map(lt, draws, chances)))
        records = worth_counting(records[teaches])
        if not (len(records) or len(lines) or sampled or shown):
            return b""
        examples = self._examples(sampled, _baskets(likes), now) if sampled else None
        stored = examples.dump(self._ranker.names) if examples else None
        return formats.encode_batch(formats.TrainingBatch(records, stored, lines, shown))

    def learn(self, batches: Sequence[bytes]) -> None:
        """Take in training batches. ValueError, with nothing learned, if one cannot be read."""
        names = self._ranker.names
        try:
            decoded = [formats.decode_batch(data) for data in batches if data]
            examples = [Examples.load(b.examples, names) for b in decoded if b.examples]
        except ValueError as error:
            raise ValueError(f"a training batch cannot be read: {error}") from None
        for batch in decoded:
            self._statistics.count(batch.likes.copy())
            self._counts.count(batch.lines)
            self._counts.trials.count(batch.shown)
        for some in examples:
            self._ranker.learn(some)

    def snapshot(self, buffer: bytearray | None = None) -> bytearray:
        """Everything learned, for `restore`. Overwriting an earlier one's `buffer` is quicker."""
        buffer = bytearray() if buffer is None else buffer
        parts = self._statistics.dump(), self._ranker.dump(), self._counts.dump()
        formats.encode_snapshot(*parts, buffer)
        return buffer

    def restore(self, data: bytes | bytearray) -> None:
        """Go back to a snapshot. ValueError, with nothing changed, if it cannot be read."""
        try:
            statistics, ranker, counts = formats.decode_snapshot(data)
        except ValueError as error:
            raise ValueError(f"the snapshot cannot be read: {error}") from None
        self._statistics.load(statistics)
        self._ranker.load(ranker)
        self._counts.load(counts)

    def weights(self) -> dict[str, float]:
        """Each signal's weight, pinned or learned, on the scale of `pinned_weights`."""
        return self._ranker.weights()

    def explain(
        self, profile: Profile, item_id: str, now: float, spec: ListSpec = PLAIN
    ) -> dict[str, float]:
        """Each signal's and rule's share in the item's lead over the user's average candidate.

        Their sizes add up to 1, and a negative share counts against the item. All are 0 for a met
        item, unless `spec` repeats it. KeyError if the item is unknown.
        """
        (row,) = self._catalog.rows_of(np.array([key_of(item_id)]))
        if row == NO_ROW:
            raise KeyError(item_id)
        selection, pipeline = select(self._catalog, spec, now, False), self._pipeline(spec)
        allowed = selection.allowed.copy()
        allowed[row] = True
        query = self._joined(Query(self._catalog, [profile], FIRST_TIER, allowed, now, spec))
        query.boosts = selection.boosts
        candidates = retrieve(query, pipeline.sources)
        if row not in candidates.rows:
            query.requested = np.array([row])
            candidates = retrieve(query, pipeline.sources)
        found = compute_features(query, candidates, pipeline.feature_groups)
        scored = Scored(candidates, found, pipeline.score(candidates, found))

        own = np.flatnonzero(candidates.rows == row).astype(np.int32)
        scorer = self._ranker.scorer(spec.pinned_weights)
        parts = dict(zip(scorer.signals, signal_lifts(scorer, scored, own[None])[0], strict=True))
        for rule in pipeline.score_rules:
            before, scored = scored, apply_score_rules(query, scored, [rule])
            if scored.scores is not before.scores:
                change = scored.scores.clip(DROPPED) - before.scores.clip(DROPPED)
                parts[rule.__name__] = change[own]
        sizes = np.array([part.sum() for part in parts.values()], float)
        shares = (sizes / (np.abs(sizes).sum() or 1)).round(4) + 0.0
        return dict(zip(parts, shares.tolist(), strict=True))

    def warm_up(self) -> None:
        """Compile or load every kernel on a throw-away blend, so that no live event waits."""
        catalog = Catalog(ContentOptions())
        items = [
            Item(name, "warm up", links=["b"], published_at=0, group_id=name, embedding=[1])
            for name in "abc"
        ]
        catalog.apply([(item.item_id, item) for item in items])
        catalog.refit()
        blend = Blend(catalog, replace(self._options, max_learned_items=100))
        profile = Profile().updated(key_of("a"), 1.0, 1.0, True)
        event = WeighedEvent(Action.UPDATE, "", item_key=key_of("b"), beta=1.0, liked=True)
        blend.learn([blend.build_training_batch([Like(profile, event, 0, 0)], 0.0)])
        blend.restore(blend.snapshot())
        warm_up_lists(Recommender(catalog, blend), profile, ["personal", "popular", "related"])

    def _pipeline(self, spec: ListSpec) -> Pipeline[BlendQuery]:
        """The stages of a personal list. The spec's pinned weights replace the setting's."""
        default = self._options.pinned_weights
        pinned = default if spec.pinned_weights is None else spec.pinned_weights
        scorer = self._ranker.scorer(pinned)
        return Pipeline(
            sources=[s for s in self._sources if pinned.get(s.signal or "", 1) > 0],
            feature_groups=self._groups,
            score=lambda _, features: score(scorer.network, features.values),
            score_rules=rules.SCORE_RULES,
            order_rules=rules.ORDER_RULES,
            explain=partial(explain_by_signal, scorer),
        )

    def _joined(self, query: Query) -> BlendQuery:
        """The query, with what has been learned."""
        given = {name: getattr(query, name) for name in Query.__match_args__}
        statistics = self._statistics.join(self._catalog)
        return BlendQuery(
            **given, statistics=statistics, counts=self._counts, options=self._options
        )

    def _examples(self, likes: Sequence[Like], baskets: Baskets, now: float) -> Examples | None:
        """A like is an example only if its item was a candidate, as the ranker sees no others."""
        profiles = [like.profile.before_basket_of(like.event) for like in likes]
        allowed = self._catalog.allowed(Filters(), now)
        keys = [like.event.item_key for like in likes]
        query = self._joined(Query(self._catalog, profiles, FIRST_TIER, allowed, now, TRAINING))
        clocks = query.clocks = query.clocks_at(np.array([like.time for like in likes]))
        clocks.away[[_random(like.time) < PUBLISHED_SHARE for like in likes]] = 0
        candidates = retrieve(query, self._pipeline(TRAINING).sources)
        lists, sizes = candidates.lists, candidates.spans[:, 1] - candidates.spans[:, 0]
        candidate_keys = self._catalog.keys[candidates.rows]
        is_liked = candidate_keys == np.array(keys)[lists]
        (liked,) = (is_liked & (sizes > 1)[lists]).nonzero()
        liked = liked[~_arrived_with_first_like(query, candidates.rows[liked])]
        if not len(liked):
            return None
        values = compute_features(query, candidates, self._groups).values
        scores = score(self._ranker.learned, values)
        scores[_first_liked_later(query, candidates)] = UNLIKELY
        for like, (start, end) in zip(likes, candidates.spans.tolist(), strict=True):
            if len(together := baskets.get(_basket(like), ())) > 1:  # those are not negatives
                scores[start:end][np.isin(candidate_keys[start:end], together)] = UNLIKELY
        lists = lists[liked]
        fractions = np.array([_random(keys[list_], self.likes_learned) for list_ in lists])
        attention = log_attention(likes, candidates.spans, candidate_keys)
        return build_examples(values, scores, candidates.spans[lists], liked, fractions, attention)


def _basket(like: Like) -> tuple[str, int]:
    return like.event.user_id, basket_of(like.event)


def _baskets(likes: Sequence[Like]) -> Baskets:
    baskets: Baskets = {}
    for like in likes:
        if basket_of(like.event):
            baskets.setdefault(_basket(like), []).append(like.event.item_key)
    return baskets


def _arrived_with_first_like(query: BlendQuery, rows: Rows) -> Flags:
    """No list could have held such an item. It would teach that unread items are always liked."""
    catalog = query.catalog
    since = max(query.now - JUST_ARRIVED_SECONDS, catalog.new_items(query.now).import_ended_at)
    is_unread: Flags = query.statistics.slots[rows] == NO_SLOT
    return is_unread & (catalog.arrived_at[rows] > since)


def _first_liked_later(query: BlendQuery, candidates: Candidates) -> Flags:
    """An import's partitions are read in turn, so the statistics may hold a like's future."""
    times = query.statistics.items["first_liked_at"][query.statistics.slots[candidates.rows]]
    return np.asarray(times > query.clocks.now[candidates.lists] + SLACK_SECONDS)


def _random(*numbers: int) -> float:
    """A pseudo-random number from 0 to 1, hashed from `numbers` so that a replay repeats it."""
    return hash(numbers) % 65_521 / 65_521

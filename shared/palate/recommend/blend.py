"""The `blend` ranking: lists from every signal, weighed by a ranker that learns from likes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from palate.recommend import features, retrieval, rules
from palate.recommend.betas import MAX_MET_ITEMS
from palate.recommend.catalog import Catalog
from palate.recommend.events import Action, WeighedEvent
from palate.recommend.features.base import compute_features
from palate.recommend.history import BlendQuery
from palate.recommend.keys import key_of
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.pipeline import Pipeline
from palate.recommend.profile import Profile, Profiles
from palate.recommend.query import FIRST_TIER, Query
from palate.recommend.ranker.examples import Examples, build_examples
from palate.recommend.ranker.model import Ranker
from palate.recommend.ranker.network import score
from palate.recommend.ranking import NO_ROW, Ranked
from palate.recommend.reasons import TREND, explain_as, explain_by_baskets, explain_by_signal
from palate.recommend.recommender import Recommender, warm_up_lists
from palate.recommend.retrieval import popular, related
from palate.recommend.retrieval.candidates import retrieve
from palate.recommend.rules.base import Scored, apply_score_rules
from palate.recommend.statistics.counts import Counts
from palate.recommend.statistics.items import ItemStatistics
from palate.recommend.statistics.likes import MAX_MET, example_chance, first_likes
from palate.recommend.statistics.lines import lines_of
from palate.recommend.storage import formats
from palate.recommend.users import Like
from palate.records import Filters, Item

DROPPED = -1e9  # stands for -inf, so that a rule that drops an item takes its whole explanation


class Blend:
    """What it has learned depends only on the training batches given to `learn`, in order."""

    def __init__(
        self, catalog: Catalog, options: BlendOptions, max_met_items: int = MAX_MET_ITEMS
    ) -> None:
        self._catalog, self._options = catalog, options
        self._max_met = min(MAX_MET, max_met_items)
        self._statistics = ItemStatistics(options.max_learned_items)
        self._counts = Counts(catalog, options.max_learned_items)
        pinned, groups = options.pinned_weights, features.GROUPS
        ranker = self._ranker = Ranker([f for group in groups for f in group.features], pinned)
        self._pipeline: Pipeline[BlendQuery] = Pipeline(
            sources=[s for s in retrieval.SOURCES if pinned.get(s.signal or "", 1) > 0],
            feature_groups=groups,
            score=lambda _, features: score(ranker.network, features.values),
            score_rules=rules.SCORE_RULES,
            order_rules=rules.ORDER_RULES,
            explain=partial(explain_by_signal, ranker),
        )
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
        return self._counted.get(query.spec.source, self._pipeline).run(self._joined(query))

    def build_training_batch(self, likes: Sequence[Like], now: float) -> bytes:
        """What these likes teach, for `learn`. It is empty if they teach nothing."""
        keys = np.array([like.event.item_key for like in likes], np.int64)
        records, kept = first_likes(
            Profiles.of([like.profile for like in likes]), keys, self._max_met
        )
        lines = lines_of(likes, self._max_met)
        if not len(kept) and not len(lines):
            return b""
        learned = self.likes_learned
        sampled = [
            likes[at]
            for at, met in zip(kept.tolist(), records["met"].tolist(), strict=True)
            if _random(likes[at].event.item_key, met, learned) < example_chance(met, learned)
        ]
        examples = self._examples(sampled, now) if sampled else None
        stored = examples.dump(self._ranker.names) if examples else None
        return formats.encode_batch(formats.TrainingBatch(records, stored, lines))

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
        for some in examples:
            self._ranker.learn(some)

    def snapshot(self) -> bytes:
        """Everything learned, for `restore`."""
        return formats.encode_snapshot(
            self._statistics.dump(), self._ranker.dump(), self._counts.dump()
        )

    def restore(self, data: bytes) -> None:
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

    def explain(self, profile: Profile, item_id: str, now: float) -> dict[str, float]:
        """Each signal's share in the item's score, and each rule's. Their sizes add up to 1.

        A negative share counts against the item. All are 0 for a met item, which has no score.
        KeyError if the item is unknown.
        """
        (row,) = self._catalog.rows_of(np.array([key_of(item_id)]))
        if row == NO_ROW:
            raise KeyError(item_id)
        allowed = self._catalog.allowed(Filters(), now).copy()
        allowed[row] = True
        query = self._joined(Query(self._catalog, [profile], FIRST_TIER, allowed, now))
        query.requested = np.array([row])
        candidates = retrieve(query, self._pipeline.sources)
        found = compute_features(query, candidates, self._pipeline.feature_groups)
        scored = Scored(candidates, found, self._pipeline.score(candidates, found))

        parts = self._ranker.contributions(found.values)
        for rule in self._pipeline.score_rules:
            before, scored = scored, apply_score_rules(query, scored, [rule])
            if scored.scores is not before.scores:
                parts[rule.__name__] = scored.scores.clip(DROPPED) - before.scores.clip(DROPPED)
        sizes = np.array([part[candidates.rows == row].sum() for part in parts.values()], float)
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

    def _joined(self, query: Query) -> BlendQuery:
        """The query, with what has been learned."""
        given = {name: getattr(query, name) for name in Query.__match_args__}
        statistics = self._statistics.join(self._catalog)
        return BlendQuery(
            **given, statistics=statistics, counts=self._counts, options=self._options
        )

    def _examples(self, likes: Sequence[Like], now: float) -> Examples | None:
        """A like is an example only if its item was a candidate, as the ranker sees no others."""
        profiles, allowed = [like.profile for like in likes], self._catalog.allowed(Filters(), now)
        keys = [like.event.item_key for like in likes]
        query = self._joined(Query(self._catalog, profiles, FIRST_TIER, allowed, now))
        candidates = retrieve(query, self._pipeline.sources)
        lists, sizes = candidates.lists, candidates.spans[:, 1] - candidates.spans[:, 0]
        is_liked = self._catalog.keys[candidates.rows] == np.array(keys)[lists]
        (liked,) = (is_liked & (sizes > 1)[lists]).nonzero()
        if not len(liked):
            return None
        values = compute_features(query, candidates, self._pipeline.feature_groups).values
        scores, lists = score(self._ranker.learned, values), lists[liked]
        fractions = np.array([_random(keys[list_], self.likes_learned) for list_ in lists])
        return build_examples(values, scores, candidates.spans[lists], liked, fractions)


def _random(*numbers: int) -> float:
    """A pseudo-random number from 0 to 1, hashed from `numbers` so that a replay repeats it."""
    return hash(numbers) % 65_521 / 65_521

"""The ranking pipeline: retrieve, features, score, rules, explain. Each stage takes a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Self

from palate.kernels.arrays import Float32s
from palate.recommend.features.base import FeatureGroup, Features, compute_features
from palate.recommend.query import Q
from palate.recommend.ranking import Ranked
from palate.recommend.retrieval.candidates import Candidates, Source, retrieve
from palate.recommend.rules import SHARED_ORDER_RULES
from palate.recommend.rules.base import Order, OrderRule, Scored, ScoreRule, apply_rules


@dataclass(frozen=True)
class Pipeline(Generic[Q]):
    """The stages of one ranking, such as `blend` or `content`."""

    sources: Sequence[Source[Q]]
    feature_groups: Sequence[FeatureGroup[Q]]
    score: Callable[[Candidates, Features], Float32s]
    score_rules: Sequence[ScoreRule[Q]]
    order_rules: Sequence[OrderRule[Q]]
    explain: Callable[[Q, Scored, Order], Ranked]

    @classmethod
    def of_exact_scores(
        cls, sources: Sequence[Source[Q]], explain: Callable[[Q, Scored, Order], Ranked]
    ) -> Self:
        """For sources that score their own candidates, and so need no features and no ranker."""
        return cls(sources, [], lambda found, _: found.scores, [], SHARED_ORDER_RULES, explain)

    def run(self, query: Q) -> Ranked:
        candidates = retrieve(query, self.sources)
        features = compute_features(query, candidates, self.feature_groups)
        scored = Scored(candidates, features, self.score(candidates, features))
        scored, order = apply_rules(query, scored, self.score_rules, self.order_rules)
        return self.explain(query, scored, order)

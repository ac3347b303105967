"""The `content` ranking: unmet items in falling order of cosine with the profile."""

from palate.kernels.arrays import Flags
from palate.recommend.catalog import Catalog
from palate.recommend.pipeline import Pipeline
from palate.recommend.profile import Profiles
from palate.recommend.query import Query
from palate.recommend.ranking import Ranked
from palate.recommend.reasons import explain_by_content
from palate.recommend.retrieval.candidates import Source
from palate.recommend.retrieval.exact import ExactSearch


class ContentRanking:
    """Exact at every size. One pass over the catalog serves a batch of up to BATCH_SIZE."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._pipeline: Pipeline[Query] = Pipeline(
            sources=[Source("exact", ExactSearch())],
            feature_groups=[],
            score=lambda candidates, _: candidates.scores,
            score_rules=[],
            order_rules=[],
            explain=explain_by_content,
        )

    def rank(self, profiles: Profiles, k: int, allowed: Flags, now: float) -> Ranked:
        """Each profile's best `k`. A score is the item's cosine with the profile."""
        return self._pipeline.run(Query(self._catalog, profiles, k, allowed, now))

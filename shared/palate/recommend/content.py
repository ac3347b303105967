"""The `content` ranking: unmet items in falling order of cosine with the profile."""

from palate.recommend.catalog import Catalog
from palate.recommend.pipeline import Pipeline
from palate.recommend.query import Query
from palate.recommend.ranking import Ranked
from palate.recommend.reasons import explain_by_content
from palate.recommend.retrieval.candidates import Source
from palate.recommend.retrieval.exact import ExactSearch, score_requested


class ContentRanking:
    """Exact at every size. One pass over the catalog serves a batch of up to BATCH_SIZE."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        sources = [Source("exact", ExactSearch()), Source("requested", score_requested)]
        self._pipeline = Pipeline.of_exact_scores(sources, explain_by_content)

    def rank(self, query: Query) -> Ranked:
        """A score is the item's cosine with the profile, times its boosts."""
        return self._pipeline.run(query)

"""Likeness of titles alone. A series, maker or year stands out there and is lost in a long text."""

import numpy as np

from palate.compiled import kernel
from palate.recommend.arrays import Rows
from palate.recommend.blend.candidates import Candidates
from palate.recommend.blend.features import Feature, Features, squash
from palate.recommend.blend.history import LONG_DECAY, RECENT, SHORT_DECAY, History
from palate.recommend.catalog import Catalog
from palate.recommend.corpus import Corpus
from palate.recommend.options import ContentOptions
from palate.recommend.vectors import Floats, Vectors, clear, dot, spread

# The IDF is refitted once this share of the titles has changed.
MAX_DRIFT = 0.1
MAX_CHARACTERS = 300
DECAY = np.sqrt(SHORT_DECAY * LONG_DECAY, dtype=np.float64)


class Titles:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._corpus = Corpus(ContentOptions(), stop_words=())

    def update(self, changed: Rows) -> None:
        catalog, corpus = self._catalog, self._corpus
        titles = [catalog.title(catalog.ids[row]) for row in changed.tolist()]
        corpus.put(changed, [title and title[:MAX_CHARACTERS] for title in titles])
        if corpus.unfitted > MAX_DRIFT * len(catalog):
            refit = corpus.begin_refit()
            refit.renews_postings = False  # Titles are never searched.
            refit.run()
            corpus.finish_refit(refit)

    def describe(self, history: History, candidates: Candidates, features: Features) -> None:
        _describe(self._corpus.vectors, self._corpus.scratch, history, candidates, features)


@kernel
def _describe(
    vectors: Vectors, dense: Floats, history: History, candidates: Candidates, features: Features
) -> None:
    recent, weights = np.empty(RECENT, np.int32), DECAY.copy()
    for profile in range(len(features)):
        for distance in range(history.lengths[profile]):
            recent[distance] = history.recent[profile, distance]["row"]
        for feature, most, stretch in (
            (Feature.TITLE.value, RECENT, 8),
            (Feature.TITLE_LAST.value, 1, 10),
        ):
            rows = recent[: min(most, history.lengths[profile])]
            if spread(vectors, rows, weights, dense):
                for place in range(candidates.lengths[profile]):
                    likeness = dot(vectors, candidates.rows[profile, place], dense)
                    features[profile, feature, place] = squash(stretch * likeness)
            clear(vectors, rows, dense)

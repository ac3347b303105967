"""Likeness of titles alone. A series, maker or year stands out there and is lost in a long text."""

import numpy as np

from palate.kernels.arrays import Rows
from palate.kernels.compiling import step
from palate.kernels.simd import lane
from palate.recommend.blend.features import Feature, Features, squash
from palate.recommend.blend.taste import LAST, MIDDLE, Taste, fetch, lay_out, match, wipe
from palate.recommend.catalog import Catalog
from palate.recommend.corpus import Corpus
from palate.recommend.options import ContentOptions
from palate.recommend.vectors import Vectors, positions

# The IDF is refitted once this share of the titles has changed.
MAX_DRIFT = 0.1
MAX_CHARACTERS = 300
STRETCH, STRETCH_LAST = np.float32(8), np.float32(10)


class Titles:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._corpus = Corpus(ContentOptions(), stop_words=())

    @property
    def vectors(self) -> Vectors:
        return self._corpus.vectors

    def update(self, changed: Rows) -> None:
        catalog, corpus = self._catalog, self._corpus
        titles = [catalog.title(catalog.ids[row]) for row in changed.tolist()]
        corpus.put(changed, [title and title[:MAX_CHARACTERS] for title in titles])
        if corpus.unfitted > MAX_DRIFT * len(catalog):
            refit = corpus.begin_refit()
            refit.renews_postings = False  # Titles are never searched.
            refit.run()
            corpus.finish_refit(refit)


@step
def describe_titles(
    titles: Vectors, taste: Taste, recent: int, rows: Rows, features: Features
) -> None:
    """The history, with this many recent items, must be weighed but not laid out."""
    fetch(titles, rows)
    end = lay_out(titles, recent, taste)
    for place in range(len(rows)):
        sums = match(titles.terms, positions(titles.spans, rows[place]), taste.places, taste.values)
        products = sums * titles.scales[rows[place]]
        features[Feature.TITLE.value, place] = squash(STRETCH * lane(products, MIDDLE))
        features[Feature.TITLE_LAST.value, place] = squash(STRETCH_LAST * lane(products, LAST))
    wipe(taste, end)

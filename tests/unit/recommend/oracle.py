"""The `content` ranking by scikit-learn and dense arithmetic, sharing no code with Palate's."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

from palate.recommend.catalog import Catalog
from palate.recommend.content import ContentRanking
from palate.recommend.keys import key_of
from palate.recommend.options import ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.records import Item


def recommender_of(items, **options):
    """Palate's side, from items or from a dictionary of texts by id."""
    if isinstance(items, dict):
        items = [Item(item_id, text=text) for item_id, text in items.items()]
    catalog = Catalog(ContentOptions(**{"stop_words": "none", **options}))
    put(catalog, *items)
    catalog.refit()
    return Recommender(catalog, ContentRanking(catalog))


def put(catalog, *items):
    catalog.apply([(item.item_id, item) for item in items])


def profile_of(*events, alpha=1.0):
    profile = Profile()
    for item_id, beta in events:
        profile = profile.updated(key_of(item_id), alpha, beta, beta > 0)
    return profile


class Oracle:
    def __init__(self, items, idf="smooth", ngrams=1):
        self.ids = [item.item_id for item in items]
        self.rows = {item_id: row for row, item_id in enumerate(self.ids)}
        texts = [" ".join([i.title or "", i.text or "", *(i.tags or [])]) for i in items]
        words = CountVectorizer(ngram_range=(1, ngrams))
        counts = words.fit_transform(texts)
        self.terms = words.get_feature_names_out()
        if idf == "smooth":
            self.vectors = TfidfTransformer().fit_transform(counts)
        else:
            weights = np.log(len(items) / (counts > 0).sum(axis=0))
            self.vectors = normalize(counts.multiply(weights)).tocsr()

    def weights(self, events, alpha):
        weights = np.zeros(len(self.ids))
        for item_id, beta in events:
            weights *= alpha
            if item_id in self.rows:
                weights[self.rows[item_id]] += beta
        return weights

    def check(self, listed, k, events, alpha, allowed=None, tolerance=1e-5):
        """Assert that the list holds the best `k`, in order, with true scores and reasons."""
        weights = self.weights(events, alpha)
        profile = self.vectors.T @ weights
        length = np.linalg.norm(profile)
        cosines = self.vectors @ profile / length if length > 1e-9 else np.zeros(len(self.ids))
        cosines[[self.rows[item_id] for item_id, _ in events if item_id in self.rows]] = 0
        if allowed is not None:
            cosines[~np.array(allowed)] = 0

        rows, scores = [self.rows[r.item_id] for r in listed], [r.score for r in listed]
        best = np.sort(np.append(cosines.clip(0), np.zeros(k)))[::-1][:k]
        np.testing.assert_allclose(scores + [0] * (k - len(scores)), best, atol=tolerance)
        np.testing.assert_allclose(scores, cosines[rows], atol=tolerance)
        order = [(-r.score, r.item_id) for r in listed]
        assert order == sorted(set(order))
        assert all(score > 1e-6 for score in scores)

        met = np.flatnonzero(weights)
        shares = (self.vectors[rows] @ self.vectors[met].T).toarray() * weights[met]
        for place, parts in zip(listed, shares, strict=True):
            named = parts[met == self.rows[place.because.item_id]]
            assert place.because.kind == "content"
            assert named.item() >= parts.max() - tolerance

"""Scoring alone: Palate's `content` ranking beside scipy and sparse_dot_topn, in CPU time.

    python -m benchmarks.scoring --items 10000 64000

The baselines are handed their profiles in terms and end with row numbers. Palate starts from
stored profiles and ends with records (`rows_only`: with row numbers), reasons included. It
caches no similarities, so there is no warm figure apart from the cold one.
"""

import argparse
import json
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sparse_dot_topn import sp_matmul_topn

from benchmarks import workload
from palate.recommend.catalog import Catalog, text_of
from palate.recommend.content import ContentRanking
from palate.recommend.keys import key_of
from palate.recommend.options import ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.query import Query
from palate.recommend.recommender import Recommender
from palate.recommend.users.betas import Betas
from palate.records import Filters, Recommendation
from palate.text.stop_words import BUILT_IN
from palate.text.terms import Tokeniser

K = 10
BATCHES = (64, 8, 1)
LOADED_AT_ONCE = 2_000
TIE = 0.001
CHECKED_LISTS = 500


def analyser() -> Callable[[str], list[str]]:
    """scikit-learn's terms, except in the rare texts with scripts that it cannot split."""
    stop_words = BUILT_IN["english"]
    usual = TfidfVectorizer(stop_words=list(stop_words)).build_analyzer()
    tokeniser = Tokeniser(stop_words, ngrams=1)

    def terms(text: str) -> list[str]:
        if text.isascii():
            return list(usual(text))
        found = tokeniser.terms([text])
        return found.spelled(np.arange(len(found.keys)))

    return terms


class Baselines:
    """The same vectors by scikit-learn, and the usual ways to search them."""

    def __init__(self, texts: Iterator[str], weights: list[Counter[int]]) -> None:
        vectors = TfidfVectorizer(analyzer=analyser(), dtype=np.float32).fit_transform(texts)
        self.by_term = vectors.T.tocsr()
        self.met = [list(user) for user in weights]
        values = np.array([weight for user in weights for weight in user.values()], np.float32)
        starts = np.cumsum([0, *map(len, weights)])
        shape = (len(weights), vectors.shape[0])
        mix = sparse.csr_matrix((values, np.concatenate(self.met), starts), shape)
        self.profiles = normalize(mix @ vectors)
        self.singly = list(self.profiles)

    def cosines(self, user: int) -> np.ndarray:
        cosines: np.ndarray = (self.singly[user] @ self.by_term).toarray()[0]
        cosines[self.met[user]] = 0
        return cosines

    def scipy(self, users: slice) -> None:
        for user in range(len(self.met))[users]:
            np.argpartition(-self.cosines(user), K)[:K]

    def sparse_dot_topn(self, users: slice) -> None:
        wanted = K + max(map(len, self.met[users]))  # met items are to be dropped afterwards
        sp_matmul_topn(self.profiles[users], self.by_term, wanted, threshold=0, sort=True)

    def accuracy(self, lists: list[list[Recommendation]]) -> dict[str, float]:
        found = wanted = error = 0.0
        for user, listed in enumerate(lists):
            cosines = self.cosines(user)
            best = np.partition(cosines, -K)[-K:]
            true = cosines[[int(place.item_id) for place in listed]]
            due = np.count_nonzero(best > 2e-6)
            found += min(due, np.count_nonzero(true >= best.min() - TIE))
            wanted += due
            error = np.abs(true - [place.score for place in listed]).max(initial=error)
        return {"recall": float(found / wanted), "largest_score_error": float(error)}


def microseconds(rank: Callable[[slice], object], users: int, batch: int, seconds: float) -> float:
    """CPU time per list, over all the users or as many as fit in the time."""
    start, done = time.process_time(), 0
    while done < users and time.process_time() - start < seconds:
        rank(slice(done, done + batch))
        done = min(users, done + batch)
    return (time.process_time() - start) / done * 1e6


def loaded(size: int, words: int | None) -> tuple[Recommender, float]:
    """A recommender, and the seconds that it took to be ready, making up the items aside."""
    start = time.process_time()
    catalog = Catalog(ContentOptions())
    recommender = Recommender(catalog, ContentRanking(catalog))
    recommender.warm_up()
    items = workload.items(size, words)
    while True:
        paused = time.process_time()
        changes = [(item.item_id, item) for item in islice(items, LOADED_AT_ONCE)]
        start += time.process_time() - paused
        if not changes:
            catalog.refit()
            return recommender, time.process_time() - start
        catalog.apply(changes)


def histories(size: int, settings: argparse.Namespace) -> tuple[list[Profile], list[Counter[int]]]:
    """Each user's profile as Palate stores it, and as weights by row."""
    users, betas = settings.users, Betas(alpha=settings.alpha)
    profiles, weights = [Profile()] * users, [Counter[int]() for _ in range(users)]
    events = islice(workload.events(size, users), users * settings.events)
    for number, event in enumerate(events):
        turn, user = divmod(number, users)
        item_id, beta = str(event.item_id), betas.beta(event) or 0
        profiles[user] = profiles[user].updated(key_of(item_id), betas.alpha, beta, beta > 0)
        weights[user][int(item_id)] += beta * betas.alpha ** (settings.events - 1 - turn)
    return profiles, weights


def measure(size: int, settings: argparse.Namespace) -> dict[str, float]:
    recommender, ready = loaded(size, settings.words)
    count, seconds = len(recommender.catalog), settings.seconds
    profiles, weights = histories(count, settings)
    ranking = ContentRanking(recommender.catalog)

    def palate(users: slice) -> list[list[Recommendation]]:
        return recommender.recommend(profiles[users], K, Filters(), 0).items

    def rows_only(users: slice) -> object:
        allowed = recommender.catalog.allowed(Filters(), 0)
        return ranking.rank(Query(recommender.catalog, profiles[users], K, allowed, 0))

    figures = {"items": count, "ready_seconds": ready}
    for batch in BATCHES:
        figures[f"palate_us_in_batches_of_{batch}"] = microseconds(
            palate, len(profiles), batch, seconds
        )
    figures["palate_rows_only_us"] = microseconds(rows_only, len(profiles), BATCHES[0], seconds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures["peak_mb_so_far"] = peak / (2**20 if sys.platform == "darwin" else 2**10)

    texts = map(text_of, workload.items(size, settings.words))
    baselines = Baselines(texts, weights[: CHECKED_LISTS * 4])
    users = len(baselines.met)
    figures["scipy_us"] = microseconds(baselines.scipy, users, 1, seconds)
    figures["sparse_dot_topn_us"] = microseconds(baselines.sparse_dot_topn, users, 64, seconds)
    fastest = min(figures["scipy_us"], figures["sparse_dot_topn_us"])
    figures["times_faster"] = fastest / figures[f"palate_us_in_batches_of_{BATCHES[0]}"]
    figures["times_faster_rows_only"] = fastest / figures["palate_rows_only_us"]
    return figures | baselines.accuracy(palate(slice(CHECKED_LISTS)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--items", type=int, nargs="+", default=[10_000, 64_000])
    parser.add_argument("--words", type=int, help="make up texts of this many words")
    parser.add_argument("--users", type=int, default=workload.USERS)
    parser.add_argument("--events", type=int, default=workload.HISTORY + 1, help="per user")
    parser.add_argument("--alpha", type=float, default=Betas().alpha)
    parser.add_argument("--seconds", type=float, default=2, help="limit for each timing")
    parser.add_argument("--json", action="store_true", help="print one JSON object per size")
    settings = parser.parse_args()
    for size in settings.items:
        figures = measure(size, settings)
        table = "".join(f"{name:30}{value:12,.6g}\n" for name, value in figures.items())
        print(json.dumps(figures) if settings.json else table, flush=True)


if __name__ == "__main__":
    main()

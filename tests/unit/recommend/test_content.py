import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from palate.recommend.keys import key_of
from palate.recommend.profile import Profile
from palate.recommend.query import Query
from palate.recommend.retrieval.exact import by_term
from palate.records import Filters, Item
from tests.unit.recommend.oracle import Oracle, profile_of, put, recommender_of

ANY = Filters()


@pytest.fixture(params=["by term", "by row"], scope="module", autouse=True)
def search(request):
    """Every test runs through each search, whichever would have been cheaper."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(by_term, "is_cheaper", lambda *_: request.param == "by term")
        yield


def listed(recommender, *events, k=10):
    (items,) = recommender.recommend([profile_of(*events)], k, ANY, 0).items
    return {item.item_id: item.score for item in items}


def test_equal_scores_order_by_id_even_at_the_cut():
    ids = ["b", "10", "é", "9", "a\0", "a", "B", "ab", "😀", *(f"z{n}" for n in range(300))]
    recommender = recommender_of({"met": "red fox", **dict.fromkeys(ids, "red hen")})
    for k in (1, 5, 400):
        scores = listed(recommender, ("met", 1), k=k)
        assert list(scores) == sorted(ids)[:k]
        assert len(set(scores.values())) == 1


def test_only_unmet_items_with_a_positive_cosine_are_listed():
    texts = {
        "liked": "fox",
        "old": "fox",
        "bad": "hen",
        "a": "fox",
        "b": "hen",
        "c": "owl",
        "d": "",
    }
    assert list(listed(recommender_of(texts), ("old", 0), ("liked", 1), ("bad", -3))) == ["a"]


def test_a_profile_whose_parts_cancel_is_zero():
    recommender = recommender_of(dict.fromkeys("abcd", "red fox den") | {"e": "red hen"})
    assert listed(recommender, ("a", 1), ("b", -1)) == {}
    assert listed(recommender, ("a", 0.1), ("b", 0.2), ("c", -0.3)) == {}
    assert listed(recommender, ("a", 1), ("b", -0.999))["c"] == 1


def test_a_faint_like_still_counts_beside_a_heavy_dislike():
    recommender = recommender_of({"liked": "fox", "bad": "hen", "a": "fox"})
    assert listed(recommender, ("liked", 3e-5), ("bad", -3)) == {"a": 1e-5}


def test_hidden_items_shape_a_profile_and_erased_or_unknown_ones_do_not():
    recommender = recommender_of({"fox": "fox", "hen": "hen", "a": "fox", "b": "hen"})
    events = [("fox", 1), ("hen", 1), ("unknown", 5)]
    put(recommender.catalog, Item("fox", text="fox", available=False))
    assert listed(recommender, *events) == {"a": 0.707107, "b": 0.707107}
    assert listed(recommender, ("a", 1)) == {}
    recommender.catalog.apply([("hen", None)])
    assert listed(recommender, *events) == {"a": 1}


def test_an_item_with_new_words_counts_before_any_refit():
    recommender = recommender_of({"a": "red fox", "b": "red hen"})
    put(recommender.catalog, Item("c", text="quokka"), Item("a", text="quokka"))
    assert listed(recommender, ("c", 1)) == {"a": 1}
    assert listed(recommender, ("b", 1)) == {}


def test_very_long_texts_do_not_overflow():
    texts = {"met": "fox", "long": "fox " * 70_000, "mixed": "fox hen " * 999, "short": "fox owl"}
    recommender = recommender_of(texts)
    assert listed(recommender, ("met", 1), k=1) == {"long": 1}
    assert set(listed(recommender, ("long", 1))) == {"met", "mixed", "short"}


def test_nothing_to_rank_gives_empty_lists():
    assert listed(recommender_of({}), ("a", 1)) == {}
    recommender = recommender_of({"a": "fox", "b": "fox"})
    assert listed(recommender, ("a", 1), k=0) == {}
    assert recommender.recommend([], 5, ANY, 0) == ([], [])
    assert recommender.recommend([Profile()], 5, ANY, 0) == ([[]], [b""])


def test_a_long_profile_gets_the_causes_that_add_most():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"word{word}" for word in rng.integers(300, size=20)) for _ in range(400)]
    recommender = recommender_of({str(row): text for row, text in enumerate(texts)})
    betas, profile = rng.choice([0.5, 1, -0.5], 250), Profile()
    for row, beta in enumerate(betas):
        profile = profile.updated(key_of(str(row)), 1.0, beta, beta > 0)
    (places,) = recommender.recommend([profile], 140, ANY, 0).items
    vectors = TfidfVectorizer().fit_transform(texts).toarray()
    parts = vectors[[int(place.item_id) for place in places]] @ vectors[:250].T * betas
    assert len(places) == 140
    assert [int(place.because.item_id) for place in places] == parts.argmax(axis=1).tolist()


def test_a_mask_from_before_the_catalog_grew_is_refused():
    recommender = recommender_of({"a": "fox"})
    allowed = recommender.catalog.allowed(ANY, 0)
    put(recommender.catalog, Item("b", text="fox"))
    with pytest.raises(ValueError, match="one place per row"):
        recommender.ranking.rank(Query(recommender.catalog, [profile_of(("a", 1))], 1, allowed, 0))


IDS = st.sampled_from("abcdefghijklmnopqrst")
TEXTS = st.lists(st.sampled_from(["fox", "hen", "owl", "den", "red", "old", "a"])).map(" ".join)
HISTORIES = st.lists(st.tuples(IDS, st.sampled_from([0.5, 1, -3])), max_size=8)


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.tuples(IDS, st.none() | TEXTS), max_size=12), max_size=4),
    st.lists(HISTORIES, min_size=1, max_size=3),
    st.sampled_from([0, 0.8, 1]),
    st.sampled_from(["smooth", "plain"]),
    st.integers(1, 3),
)
def test_any_catalog_ranks_as_the_formula_says(batches, histories, alpha, idf, ngrams):
    live = {"first": Item("first", text="red fox")}
    recommender = recommender_of(live.values(), idf=idf, ngrams=ngrams)
    for batch in batches:
        changes = [(i, None if text is None else Item(i, text=text)) for i, text in batch]
        recommender.catalog.apply(changes)
        recommender.catalog.refit()
        live.update(changes)
    oracle = Oracle([item for item in live.values() if item], idf, ngrams)
    profiles = [profile_of(*events, alpha=alpha) for events in histories]
    lists = recommender.recommend(profiles, 4, ANY, 0)
    for items, events in zip(lists.items, histories, strict=True):
        oracle.check(items, 4, events, alpha)


@pytest.mark.parametrize("name", ["goodbooks", "movielens", "debian"])
def test_real_catalogs_rank_as_the_formula_says_after_live_edits(data, name):
    lines = (data / "recs" / name / "items.jsonl").read_bytes().splitlines()[:4000]
    items = [msgspec.json.decode(line, type=Item) for line in lines if line.isascii()]
    random = np.random.default_rng(1)
    recommender = recommender_of(items[10:])
    edited = [
        Item(a.item_id, b.title, b.text) for a, b in zip(items[20:30], items[99:109], strict=True)
    ]
    put(recommender.catalog, *items[:10], *edited)
    recommender.catalog.apply([(item.item_id, None) for item in items[30:40]])
    recommender.catalog.refit()
    oracle = Oracle([*items[:20], *edited, *items[40:]])

    narrow = Filters(exclude_ids=tuple(i for n, i in enumerate(oracle.ids) if n % 50))
    few = [n % 50 == 0 for n in range(len(oracle.ids))]
    for alpha, filters, allowed in [
        (0, ANY, None),
        (0.8, ANY, None),
        (1, ANY, None),
        (0.8, narrow, few),
    ]:
        histories = [
            [
                (items[int(len(items) * random.random() ** 3)].item_id, beta)
                for beta in random.choice([0.5, 1, -3], random.integers(1, 80), p=[0.5, 0.3, 0.2])
            ]
            for _ in range(70)
        ]
        profiles = [profile_of(*events, alpha=alpha) for events in histories]
        lists = recommender.recommend(profiles, 10, filters, 0)
        assert sum(map(len, lists.items)) > 300
        for listed_items, events in zip(lists.items, histories, strict=True):
            oracle.check(listed_items, 10, events, alpha, allowed)

import subprocess
import sys

import pytest

from palate.recommend.items.availability import keys_of
from palate.recommend.profile import Profile
from palate.records import Because, Filters, Item, Recommendation
from tests.unit.recommend.oracle import profile_of, put, recommender_of

DOCUMENTS = {
    "1": "This is the first document.",
    "2": "This document is the second document.",
    "3": "And this is the third one.",
    "4": "Is this the first document?",
}


def test_the_worked_example_has_its_known_weights():
    terms = dict(recommender_of(DOCUMENTS).top_terms(profile_of(("1", 0.5)), 9))
    expected = {"first": 0.5803, "document": 0.4698, "is": 0.3841, "the": 0.3841, "this": 0.3841}
    assert list(terms) == list(expected)
    assert terms == pytest.approx(expected, abs=5e-5)


def test_lists_come_with_reasons_and_keys():
    profiles = [profile_of(("1", 1)), Profile(), profile_of(("2", 1))]
    lists = recommender_of(DOCUMENTS).recommend(profiles, 2, Filters(), 0)
    because = Because("content", "1")
    assert lists.items[0] == [
        Recommendation("4", 1, because),
        Recommendation("2", 0.646926, because),
    ]
    assert lists.keys == [keys_of(ids).astype("<i8").tobytes() for ids in ("42", "", "14")]


def test_similar_items_obey_filters_and_need_a_known_item():
    recommender = recommender_of(DOCUMENTS)
    put(recommender.catalog, Item("1", text=DOCUMENTS["1"], available=False))
    similar = recommender.similar("1", 9, Filters(exclude_ids=("2",)), 0)
    assert [item.item_id for item in similar] == ["4", "3"]
    with pytest.raises(KeyError):
        recommender.similar("unknown", 9, Filters(), 0)


def test_disliked_terms_are_negative_and_shared_terms_add_up_to_the_score():
    recommender = recommender_of(DOCUMENTS)
    profile = profile_of(("1", 1), ("3", -0.9))
    assert dict(recommender.top_terms(profile, 9))["third"] < 0
    best = recommender.recommend([profile], 2, Filters(), 0).items[0][1]
    shared = recommender.shared_terms(profile, best.item_id, 9)
    assert shared[0][0] == "document"
    assert sum(share for _, share in shared) == pytest.approx(best.score, abs=1e-5)
    assert recommender.top_terms(profile_of(("1", 1), ("4", -1)), 9) == []


AFTER_WARM_UP = """
import gc, numba
from palate.recommend.recommender import *
from palate.recommend.options import ContentOptions

def compiled():
    kernels = [o for o in gc.get_objects() if isinstance(o, numba.core.dispatcher.Dispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

catalog = Catalog(ContentOptions(ngrams=2))
recommender = Recommender(catalog, ContentRanking(catalog))
recommender.warm_up()
before, profile = compiled(), Profile().updated(key_of("1"), 0.8, 0.5, True)
for size in (0, 1, 300):
    catalog.apply([(str(n), Item(str(n), f"red 東京 w{n}", links=["1"])) for n in range(size)])
    catalog.apply([("2", None)])
    catalog.refit()
    for filters in (Filters(), Filters(("a",), ("b",), ("3",), 60)):
        for count in (0, 1, 70):
            recommender.recommend([profile] * count, 10, filters, 1.0)
recommender.shared_terms(profile, "3", 5)
assert before and compiled() == before, compiled() - before
"""


def test_nothing_is_left_to_compile_after_warming_up():
    subprocess.run([sys.executable, "-c", AFTER_WARM_UP], check=True)

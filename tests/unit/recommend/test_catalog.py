import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.recommend.catalog import Catalog
from palate.recommend.items.availability import keys_of
from palate.recommend.items.corpus import MAX_TERMS
from palate.recommend.lists.spec import ListSpec
from palate.recommend.options import ContentOptions
from palate.recommend.ranking import NO_ROW
from palate.records import Filters, Item
from tests.unit.recommend.oracle import profile_of, put, recommender_of


def state_of(recommender):
    """Everything that users can see of the vectors."""
    ids = sorted(filter(None, recommender.catalog.ids))
    terms = [recommender.top_terms(profile_of((item_id, 1)), 99) for item_id in ids]
    return ids, terms, recommender.item_lists(ids, ListSpec(k=99), 0)


def test_only_an_items_first_arrival_counts():
    catalog = Catalog(ContentOptions())
    catalog.apply([("a", None), ("a", Item("a")), ("a", Item("a")), ("b", Item("b"))], [1, 2, 3, 4])
    catalog.apply([("a", Item("a", "Edited")), ("b", None)], [5, 6])
    catalog.apply([("b", Item("b"))], [7])
    assert catalog.arrived_at[catalog.rows_of(keys_of("ab"))].tolist() == [2, 7]


def test_items_are_added_edited_and_erased_by_id():
    catalog = Catalog(ContentOptions())
    put(catalog, Item("a", "Old"), Item("b", links=["a", "z"], published_at=5), Item("c"))
    revision = catalog.revision
    catalog.apply([("a", None), ("a", Item("a", "New")), ("c", None), ("unknown", None)])

    a, b, c = catalog.rows_of(keys_of("abc"))
    assert (len(catalog), "a" in catalog, "c" in catalog, c) == (2, True, False, NO_ROW)
    assert (catalog.title("a"), catalog.title("b"), catalog.title("c")) == ("New", None, None)
    assert (catalog.ids[b], catalog.keys[b], catalog.published_at[b]) == ("b", *keys_of("b"), 5)
    assert np.isnan(catalog.published_at[a])
    assert catalog.links[b].tolist() == keys_of("az").tolist()
    assert [catalog.ids[row] for row in catalog.changed_since(revision)] == ["a", ""]
    assert not len(catalog.changed_since(catalog.revision))


def test_drift_is_the_share_of_changed_texts():
    catalog = recommender_of({"a": "fox", "b": "hen", "c": "owl", "d": ""}).catalog
    put(catalog, Item("a", text="fox", available=False))
    assert catalog.unfitted_share == 0
    put(catalog, Item("a", text="den"))
    put(catalog, Item("a", text="cub"))
    assert catalog.unfitted_share == 1 / 4
    catalog.apply([("d", None)])
    assert catalog.unfitted_share == 2 / 3
    catalog.refit()
    assert catalog.unfitted_share == 0


def test_known_terms_keep_their_idf_until_a_refit():
    recommender = recommender_of({"a": "red fox", "b": "red hen"})
    before = recommender.top_terms(profile_of(("a", 1)), 2)
    put(recommender.catalog, Item("c", text="fox red"), Item("d", text="fox"))
    assert recommender.top_terms(profile_of(("c", 1)), 2) == before
    recommender.catalog.refit()
    assert recommender.top_terms(profile_of(("c", 1)), 2) == [("fox", 0.707107), ("red", 0.707107)]


TEXTS = st.lists(st.sampled_from(["fox", "hen", "owl", "den", "red"]), max_size=4).map(" ".join)
CHANGES = st.lists(st.tuples(st.sampled_from("abcde"), st.none() | TEXTS), max_size=4)


@given(st.lists(CHANGES | st.sampled_from(["begin", "finish"]), min_size=6))
def test_after_a_refit_only_the_live_items_matter(steps):
    recommender, live, refits = recommender_of({}), {}, []
    catalog = recommender.catalog
    for step in steps:
        if step == "begin":
            refits.append(catalog.begin_refit())
        elif step != "finish":
            catalog.apply([(i, None if t is None else Item(i, text=t)) for i, t in step])
            live = {i: text for i, text in (live | dict(step)).items() if text is not None}
        elif refits:
            refits[-1].run()
            catalog.finish_refit(refits.pop())
        for terms in filter(None, state_of(recommender)[1]):
            assert sum(weight**2 for _, weight in terms) == pytest.approx(1, abs=1e-5)
    if catalog.unfitted_share:
        catalog.refit()
    assert state_of(recommender) == state_of(recommender_of(dict(sorted(live.items()))))


def test_changes_made_while_a_refit_runs_survive_it():
    texts = {str(n): f"common word{n % 50} own{n}" for n in range(200)}
    recommender = recommender_of({})
    catalog = recommender.catalog
    put(catalog, *[Item(item_id, text=text) for item_id, text in texts.items()])
    refit = catalog.begin_refit()
    thread = threading.Thread(target=refit.run)
    thread.start()
    for n in range(100):
        put(catalog, Item(str(n), text=f"fresh{n // 2} " * 40))
    thread.join()
    catalog.finish_refit(refit)
    assert catalog.unfitted_share == 0.5
    assert [(r.item_id, r.score) for r in recommender.similar("0", 9, Filters(), 0)] == [("1", 1)]
    assert recommender.similar("100", 1, Filters(), 0)[0].item_id == "150"


def test_a_refit_that_has_not_run_is_refused():
    catalog = recommender_of({"a": "fox"}).catalog
    with pytest.raises(ValueError, match="has not run"):
        catalog.finish_refit(catalog.begin_refit())


def test_memory_stays_flat_under_endless_churn():
    catalog = Catalog(ContentOptions())

    def churn(rounds):
        for turn in rounds:
            names = [f"{turn}x{n}" for n in range(50)]
            put(catalog, *[Item(i, f"all t{i} u{i}", tags=[i], links=[i]) for i in names])
            catalog.apply([(f"{turn - 2}x{n}", None) for n in range(50)])
        return tracemalloc.get_traced_memory()[0]

    churn(range(10))
    tracemalloc.start()
    early, late = churn(range(10, 50)), churn(range(50, 250))
    tracemalloc.stop()
    assert len(catalog.ids) == 150
    assert late < 1.5 * early


def test_stop_words_come_from_the_option_unless_they_are_given():
    def terms(catalog):
        put(catalog, Item("a", "The fox"))
        return catalog.corpus.vocabulary.names

    assert terms(Catalog(ContentOptions())) == ["fox"]
    assert terms(Catalog(ContentOptions(stop_words="mine.txt"), frozenset({"Fox"}))) == ["the"]
    with pytest.raises(ValueError, match="read that file"):
        Catalog(ContentOptions(stop_words="mine.txt"))


def test_truncated_vectors_stay_the_first_words_at_unit_length_while_items_change():
    catalog, random = Catalog(ContentOptions()), np.random.default_rng(4)
    for turn in range(60):
        words = random.integers(9_000, size=random.choice([0, 30, 2 * MAX_TERMS]))
        name = str(random.integers(12))
        item = Item(name, text=" ".join(f"w{word}" for word in words)) if turn % 7 else None
        catalog.apply([(name, item)])
        if turn % 25 == 0:
            catalog.refit()
        spans, terms, idf, scales, idf_sums, max_terms = catalog.corpus.truncated
        for row in range(len(catalog.ids)):
            first = terms[slice(*spans[row])][:max_terms]
            assert idf_sums[row] == pytest.approx(idf[first].sum())
            length = np.linalg.norm(np.bincount(first, minlength=len(idf)) * idf) * scales[row]
            assert length == pytest.approx(1 if len(first) else 0)

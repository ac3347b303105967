import random
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palate.recommend.content import ContentRanking
from palate.recommend.features import SIGNALS
from palate.recommend.options import BlendOptions
from palate.recommend.query import Query
from palate.recommend.ranking import NO_ROW
from palate.recommend.recommender import Recommender
from palate.records import Because, Event, Filters, Item
from tests.unit.blend.world import NOW, Site, library, reads, text_on, topic_of

IDS = [item.item_id for item in library()]
OFF = dict.fromkeys(SIGNALS, 0.0)


@pytest.fixture(scope="module")
def busy():
    return Site().play(reads("topic"))


def test_before_any_learning_a_list_follows_the_last_read():
    site = Site().do("ann", "read", "3-0")
    assert {topic_of(item_id) for item_id in site.ids("ann")} == {"3"}
    assert {(p.because.kind, p.because.item_id) for p in site.list("ann")} == {("content", "3-0")}
    site.do("ann", "rate", "5-0", rating=5)
    assert topic_of(site.ids("ann")[0]) == "5"


@settings(max_examples=60)
@given(
    actions=st.lists(st.tuples(st.sampled_from(["read", "delete"]), st.sampled_from([*IDS, "?"]))),
    k=st.sampled_from([1, 3, 10, 50, 400]),
    tags=st.sampled_from([(), ("shelf2",), ("absent",)]),
)
def test_a_list_is_full_falling_allowed_and_unmet(busy, actions, k, tags):
    busy.profiles.pop("ann", None)
    busy.play(Event("ann", kind, item_id) for kind, item_id in actions)
    met = {item_id for _, item_id in actions}
    qualified = {item.item_id for item in library() if set(tags) <= set(item.tags)} - met
    listed = busy.list("ann", k, require_tags=tags)
    assert len({place.item_id for place in listed} & qualified) == len(listed)
    assert len(listed) == min(k, len(qualified))
    scores = [place.score for place in listed]
    assert scores == sorted(scores, reverse=True)
    assert {place.because.item_id for place in listed} <= met | {None}


def test_a_list_does_not_depend_on_the_rest_of_its_batch(busy):
    users = [f"user{number}" for number in range(150)]
    recommender = Recommender(busy.catalog, busy.blend)
    together = recommender.recommend([busy.profile(user) for user in users], 10, Filters(), NOW)
    assert [[place.item_id for place in listed] for listed in together.items] == [
        busy.ids(user) for user in users
    ]


def test_met_items_stay_out_of_their_own_lists_only():
    site = Site([Item(name) for name in "abc"]).do("ann", "read", "a").do("bob", "read", "b")
    profiles = [site.profile("ann"), site.profile("bob")] * 500
    ranked = site.blend.rank(
        Query(site.catalog, profiles, 3, site.catalog.allowed(Filters(), NOW), NOW)
    )
    assert (np.sort(ranked.rows).reshape(-1, 6) == [NO_ROW, 1, 2, NO_ROW, 0, 2]).all()


def test_an_empty_catalog_gives_an_empty_list():
    site = Site([])
    site.blend.warm_up()
    assert site.do("ann", "read", "a", "b").list("ann") == []


def test_warming_up_compiles_all_that_is_needed(busy):
    def compiled():
        modules = [m for name, m in sys.modules.items() if name.startswith("palate.")]
        kernels = [k for m in modules for k in vars(m).values() if hasattr(k, "py_func")]
        return {(kernel, signature) for kernel in kernels for signature in kernel.signatures}

    busy.blend.warm_up()
    before = compiled()
    busy.list("user0", 300, now=int(NOW), require_tags=("shelf1",), exclude_ids=("1-1",))
    busy.blend.explain(busy.profile("user0"), "1-1", NOW)
    Site([], diversity=0).do("ann", "read", "a").list("ann", 0)
    Site(max_learned_items=100).play(reads("random", users=20)).blend.weights()
    assert compiled() == before


def test_a_new_user_gets_what_is_being_read():
    site = Site()
    for user in "abc":
        site.do(user, "read", "7-20")
    first = site.list("newcomer")[0]
    assert (first.item_id, first.because) == ("7-20", Because("trend"))


@pytest.mark.parametrize("pinned", [{}, {"trend": 100.0}, {"content": 100.0, "proximity": 100.0}])
@pytest.mark.parametrize(("kind", "rating"), [("delete", None), ("rate", 1)])
def test_a_dislike_demotes_similar_items_whatever_the_weights(pinned, kind, rating):
    site = Site(pinned_weights=pinned).play(reads("topic", users=60))
    for user in range(20):
        site.do(f"fan{user}", "read", *(f"2-{number}" for number in range(1, 12)))
    before = site.do("ann", "read", "2-0").ids("ann")
    similar = Recommender(site.catalog, site.blend).similar(before[0], 15, Filters(), NOW)
    alike = {place.item_id for place in similar}
    after = site.do("ann", kind, before[0], rating=rating).ids("ann")
    assert len(after) == 10
    assert len(alike & set(before)) >= 2
    assert not alike & set(after)


def test_declared_links_count_less_with_each_step():
    links = {"a": ["b", "gone"], "b": ["c"], "c": ["d", "a"], "d": []}
    chain = [Item(name, links=targets) for name, targets in links.items()]
    listed = Site(library() + chain).do("ann", "read", "a").list("ann", 3)
    assert [place.item_id for place in listed] == ["b", "c", "d"]
    assert [place.because for place in listed] == [Because("proximity", "a")] * 3
    assert listed[0].score > listed[1].score > listed[2].score


@pytest.mark.parametrize(("dead", "followed"), [(99, True), (100, False)])
def test_only_the_first_hundred_links_are_followed(dead, followed):
    site = Site([*library(), Item("a", links=[*map(str, range(dead)), "b"]), Item("b")])
    assert ("b" in site.do("ann", "read", "a").ids("ann")) == followed


def test_a_long_item_is_judged_by_its_first_terms():
    opening = " ".join(f"word{number}" for number in range(2_000))
    items = [Item("long", text=opening + " ending" * 9_000), Item("short", text=opening)]
    items += [Item("end", text="ending"), Item("read", text="word1 ending")]
    site = Site(items, pinned_weights=OFF | {"content": 1.0}, diversity=0).do("ann", "read", "read")
    for refit in (False, True):
        if refit:
            site.add(Item("more", text="word1 word2"))
            site.list("ann")
            site.catalog.refit()
        scores = {place.item_id: place.score for place in site.list("ann")}
        assert scores["end"] > scores["long"] == scores["short"]


def test_what_others_read_next_is_recommended_because_of_the_item_before():
    site = Site(pinned_weights=OFF | {"proximity": 1.0})
    for user in "abc":
        site.do(user, "read", "1-1", "8-8")
    first = site.do("ann", "read", "4-4", "1-1", "5-5").list("ann")[0]
    assert (first.item_id, first.because) == ("8-8", Because("proximity", "1-1"))


def test_a_trend_that_every_candidate_has_is_no_reason():
    site = Site(pinned_weights=OFF | {"content": 1.0, "trend": 10.0})
    for item_id in IDS * 3:
        site.do(f"fan{len(site.profiles)}", "read", item_id)
    listed = site.do("ann", "read", "3-0").list("ann", 100)
    reasons = [place.because for place in listed if topic_of(place.item_id) == "3"]
    assert reasons.count(Because("content", "3-0")) > len(reasons) / 2


def test_novelty_prefers_words_that_the_user_has_not_met():
    texts = {"read": "red fox", "same": "fox red", "half": "red hen", "other": "blue whale"}
    items = [Item(name, text=text) for name, text in texts.items()]
    site = Site(items, pinned_weights=OFF | {"novelty": 1.0})
    assert site.do("ann", "read", "read").ids("ann") == ["other", "half", "same"]


def test_content_pinned_alone_gives_the_content_ranking():
    site = Site(pinned_weights=OFF | {"content": 1.0}, diversity=0).play(reads("path"))
    profile = site.do("ann", "read", "1-0", "2-0", "1-1").profile("ann")
    content = Recommender(site.catalog, ContentRanking(site.catalog))
    (expected,) = content.recommend([profile], 10, Filters(), NOW).items
    assert site.ids("ann") == [place.item_id for place in expected]
    assert site.blend.weights() == OFF | {"content": 1.0}


def test_an_unknown_weight_cannot_be_pinned():
    with pytest.raises(ValueError, match="no 'luck': use content, novelty"):
        BlendOptions(pinned_weights={"luck": 1})


@pytest.mark.parametrize(("diversity", "copies"), [(0.0, 10), (BlendOptions().diversity, 1)])
def test_near_duplicates_do_not_crowd_a_list(diversity, copies):
    items = library()
    items += [Item(f"copy-{n}", text=items[0].text, tags=items[0].tags) for n in range(12)]
    listed = Site(items, diversity=diversity).do("ann", "read", "0-0").ids("ann")
    assert sum(topic_of(item_id) == "copy" for item_id in listed) == copies


def test_duplicates_fill_a_list_that_nothing_else_can():
    assert len(Site([Item(str(n), text="same words") for n in range(20)]).list("ann")) == 10


def test_a_new_item_reaches_its_audience_at_once():
    site = Site().play(reads("topic")).do("ann", "read", "3-0", "3-1")
    site.add(Item("new", text=text_on(3, random.Random(5)), tags=["shelf3"]))
    assert "new" in site.ids("ann")


def test_a_new_item_like_no_other_gets_a_chance_for_a_while():
    site = Site().play(reads("topic"))
    site.add(Item("new", text="unheard"), arrived_at=NOW)

    def showings(now):
        lists = [site.list(f"user{number}", now=now) for number in range(150)]
        return [place.because for listed in lists for place in listed if place.item_id == "new"]

    shown = showings(NOW)
    assert 20 < len(shown) < 75
    assert {because.kind for because in shown} == {"new"}
    assert showings(NOW + 7 * 86_400) == []


def test_hidden_erased_and_expired_items_leave_the_trend():
    site = Site()
    for user in "abc":
        site.do(user, "read", "1-1", "2-2", "3-3")
    assert set(site.ids("newcomer", 3)) == {"1-1", "2-2", "3-3"}
    site.add(Item("1-1", available=False), Item("2-2", expires_at=NOW))
    site.catalog.apply([("3-3", None)])
    assert not {"1-1", "2-2", "3-3"} & set(site.ids("newcomer", 300))


def test_an_explanation_gives_each_signal_its_share():
    site = Site().do("ann", "read", "3-0").do("ann", "delete", "4-0")
    liked = site.blend.explain(site.profile("ann"), "3-1", NOW)
    assert list(liked) == [*SIGNALS, "dislike"]
    assert sum(map(abs, liked.values())) == pytest.approx(1, abs=1e-3)
    assert liked["content"] > 0.8
    assert site.blend.explain(site.profile("ann"), "4-1", NOW)["dislike"] < -0.5
    assert not any(site.blend.explain(site.profile("ann"), "3-0", NOW).values())
    with pytest.raises(KeyError):
        site.blend.explain(site.profile("ann"), "unknown", NOW)

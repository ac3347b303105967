"""What users come back to, what they have long liked, and what suits a user whom trends do not."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from palate.recommend.blend import Blend
from palate.recommend.options import BlendOptions
from palate.recommend.ranker.examples import NEGATIVES, Examples
from palate.recommend.recommender import Recommender
from palate.recommend.retrieval import SOURCES
from palate.recommend.retrieval.candidates import retrieve
from palate.recommend.storage.formats import decode_batch
from palate.records import Because, Event, Filters, Item
from tests.unit.blend.world import NOW, Site, library, orders, reads, text_on, topic_of

DAY = 86_400
IDS = [item.item_id for item in library()]
KINDS = {"freshness": "new", "novelty": "new", "embedding": "content"}


def test_a_returning_customer_is_offered_their_staples_first():
    events, staples = orders()
    site = Site().play(events, batch=16)
    for user in list(staples)[:10]:
        for now in (NOW, NOW + 7 * DAY):
            listed = site.list(user, 3, now=now, repeats="allow")
            assert {place.item_id for place in listed} == set(staples[user])
            assert [place.because for place in listed] == [Because("repeat")] * 3
        assert not set(site.ids(user)) & set(staples[user])


def test_the_lines_of_an_order_are_not_each_others_negatives():
    site = Site().do("ann", "read", "1-1", "2-2", "3-3")
    site.play([Event("ann", "purchase", i, basket_id="order") for i in ("3-3", "1-1", "2-2")], 3)
    stored = decode_batch(site.batches[-1]).examples
    met = Examples.load(stored, ["met"]).features[:, 0]
    assert met.tolist() == [[1] + [0] * NEGATIVES] * 3


def test_a_title_finds_what_a_long_text_hides():
    rng = random.Random(0)
    films = [Item(f"film-{n}", f"Zorro {n}", text_on(n, rng) * 30) for n in (1, 2)]
    items = [replace(item, title=f"title{n}") for n, item in enumerate(library())]
    site = Site(items + films).do("ann", "read", "film-1")
    found = retrieve(site.query("ann"), SOURCES)
    (row,) = found.rows[found.came_from("similar_title")]
    assert site.catalog.ids[row] == "film-2"
    assert row not in found.rows[found.came_from("similar_text")]


def test_what_was_only_viewed_comes_back_if_what_was_bought_never_does():
    rng, events = random.Random(0), []
    for user in range(300):
        viewed, bought = pair = rng.sample(IDS, 2)
        kinds = rng.sample(list(zip(["view", "purchase"], pair, strict=True)), 2)
        events += [Event(f"u{user}", kind, item_id) for kind, item_id in kinds]
        events.append(Event(f"u{user}", "view", viewed))
    site = Site().play(events, batch=6)
    site.do("ann", "view", viewed).do("ann", "purchase", bought)
    site.do("bob", "purchase", viewed).do("bob", "view", bought)
    assert [site.ids(user, 1, repeats="allow") for user in ("ann", "bob")] == [[viewed], [bought]]


def test_a_visit_goes_on_with_its_topic_and_the_next_starts_with_the_hits():
    rng, events, hits = random.Random(0), [], IDS[::10]
    for visit in range(500):
        topic, start = rng.randrange(1, 10), NOW - (500 - visit) * 3_600
        chosen = [rng.choice(hits), *rng.sample(IDS[topic::10], 2)]
        events += [
            Event(f"u{visit % 100}", "read", i, timestamp=start + n) for n, i in enumerate(chosen)
        ]
    events.append(Event("ann", "read", "0-0", timestamp=NOW - 3_600))
    site = Site().play(events, batch=3).do("ann", "read", "4-4")
    assert topic_of(site.ids("ann")[0]) == "4"
    assert topic_of(site.ids("ann", now=NOW + 5 * DAY)[0]) == "0"


def test_a_taste_outlasts_the_recent_items():
    site = Site().play(reads("topic"), batch=8)
    site.do("ann", "read", *IDS[3::10][:10], *IDS[5::10])
    ids, features = site.features("ann")
    is_old_topic = np.array([topic_of(item_id) == "3" for item_id in ids])
    assert is_old_topic.sum() >= 10
    for name in ("near_older", "factors_lasting"):
        assert features[name][is_old_topic].mean() > features[name][~is_old_topic].mean() + 0.1


@pytest.fixture(scope="module")
def niche():
    """Everybody reads the same few hits, whatever their words."""
    rng = random.Random(0)
    bees = [Item(f"bee-{n}", f"Beekeeping part{n}", f"hive honey part{n}") for n in range(4)]
    titles = [
        "20,000 Leagues Under the Sea (1954)",
        "20 Dates (1954)",
        "Moon Raiders",
        "Moon Raiders Return",
    ]
    films = [Item(f"film-{n}", title) for n, title in enumerate(titles)]
    log = [Event(f"u{n // 6}", "read", IDS[int(40 * rng.random() ** 2)]) for n in range(2_400)]
    return Site(library() + bees + films).play(log, batch=12)


@pytest.mark.parametrize(
    ("liked", "wanted"), [("bee-0", {"bee-1", "bee-2", "bee-3"}), ("film-2", {"film-3"})]
)
def test_a_close_match_to_the_only_like_is_in_the_top_ten(niche, liked, wanted):
    listed = niche.do(liked, "read", liked).list(liked)
    assert {p.item_id for p in listed if p.because == Because("content", liked)} == wanted


def test_a_shared_number_names_no_item(niche):
    listed = niche.do("ann", "read", "film-1").list("ann")
    assert [p.because for p in listed if p.item_id == "film-0"] == [Because("content")]


def test_a_reason_is_the_largest_share_of_the_explanation(niche):
    kinds = set()
    for user in [*list(niche.do("bee", "read", "bee-0").profiles)[:12], "bee"]:
        for place in niche.list(user):
            shares = niche.blend.explain(niche.profile(user), place.item_id, NOW)
            largest = max(shares, key=shares.get)
            if shares[largest] > 0:
                assert place.because.kind == KINDS.get(largest, largest)
                kinds.add(place.because.kind)
    assert {"content", "trend"} <= kinds


@pytest.mark.parametrize("together", [True, False])
def test_items_that_are_bought_together_are_no_duplicates(together):
    cups = [Item(f"cup-{n}", f"regency teacup saucer china set colour{n}") for n in range(3)]
    site = Site(library() + cups, diversity=0.3)
    for user in range(20):
        site.do(
            f"u{user}",
            "purchase",
            "cup-0",
            *["cup-1", "cup-2"][:: 1 if user % 2 else -1][: 1 + together],
        )
    similar = Recommender(site.catalog, site.blend).similar("cup-1", 2, Filters(), NOW)
    assert min(place.score for place in similar) > 0.7
    listed = site.do("ann", "purchase", "cup-0").ids("ann")
    assert sum(topic_of(item_id) == "cup" for item_id in listed) == 1 + together


def test_a_list_may_pin_its_own_weights(niche):
    before, own = niche.blend.snapshot(), niche.ids("u1")
    pins = {"trend": 0.0, "proximity": 0.0, "content": 5.0}
    blend = Blend(niche.catalog, BlendOptions(pinned_weights=pins))
    blend.restore(before)
    lists = Recommender(niche.catalog, blend).recommend([niche.profile("u1")], 10, Filters(), NOW)
    assert niche.ids("u1", pinned_weights=pins) == [p.item_id for p in lists.items[0]] != own
    assert niche.blend.snapshot() == before

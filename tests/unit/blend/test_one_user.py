"""No user, whatever they send, costs the others more than 5% of their hit rate."""

import random
from itertools import count, cycle, islice

import pytest

from palate.recommend.keys import key_of
from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.records import Filters, Item
from tests.unit.blend.world import NOW, Site, library, like_of, reads

IDS = [item.item_id for item in library()]
JUNK = [f"junk{number}" for number in range(3_000)]
LOG = reads("path", users=900)
TRAINING, HELD_OUT = LOG[:5_600], LOG[5_600:]


def likes_in(events):
    profiles = {}
    for event in events:
        before, key = profiles.get(event.user_id, Profile()), key_of(event.item_id)
        profiles[event.user_id] = before.updated(key, 0.8, 0.5, True)
        yield like_of(before, event.item_id)


def teach(site, likes):
    while some := list(islice(likes, 16)):
        site.blend.learn([site.blend.build_training_batch(some, NOW)])


def hit_rate(site):
    profiles, keys = zip(*[(x.profile, x.event.item_key) for x in likes_in(HELD_OUT)], strict=True)
    lists = Recommender(site.catalog, site.blend).recommend(profiles, 3, Filters(), NOW).items
    hits = [key in [key_of(p.item_id) for p in own] for key, own in zip(keys, lists, strict=True)]
    return sum(hits) / len(hits)


def new_site(**options):
    items = library() + [Item(name, text=name) for name in JUNK]
    return Site(items, max_learned_items=2_500, **options)


@pytest.fixture(scope="module")
def trained():
    site = new_site()
    teach(site, likes_in(TRAINING))
    return site.blend.snapshot(), hit_rate(site)


# Each attack yields an item and whether to like it, or else to give it a middling rating.
def unknown_ids(site):
    return ((f"unknown{number}", True) for number in count())


def the_whole_catalog(site):
    return ((name, True) for name in cycle(random.Random(0).sample(IDS + JUNK, len(IDS + JUNK))))


def junk_after_real_items(site):
    rng = random.Random(0)
    for name in JUNK:
        yield from ((real, False) for real in rng.sample(IDS, 3))
        yield name, True


def whatever_is_ranked_last(site):
    while True:
        yield from ((name, True) for name in site.ids("eve", 64)[-4:])


def attack(site, actions, events=5_000):
    for name, liked in islice(actions, events):
        before = site.profile("eve")
        site.profiles["eve"] = before.updated(key_of(name), 0.8, 0.5, liked, site.max_met_items)
        if liked:
            yield like_of(before, name)


@pytest.mark.parametrize(
    ("actions", "events"),
    [
        (unknown_ids, 5_000),
        (the_whole_catalog, 5_000),
        (junk_after_real_items, 8_000),
        (whatever_is_ranked_last, 2_000),
    ],
)
def test_one_user_barely_changes_the_others_hit_rate(trained, actions, events):
    (snapshot, before), site = trained, new_site()
    site.blend.restore(snapshot)
    teach(site, attack(site, actions(site), events))
    assert site.blend.likes_learned <= len(TRAINING) + 2_000
    assert before > 0.5
    assert hit_rate(site) > 0.95 * before


def test_a_profile_that_is_full_teaches_nothing_more():
    site = Site(max_met_items=20)
    teach(site, attack(site, ((name, True) for name in cycle(IDS)), 1_000))
    assert site.blend.likes_learned == 20

"""Lists depend on the live catalog and the training batches, never on a worker's history."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palate.recommend.blend import Blend
from palate.recommend.blend_query import RECENT
from palate.recommend.features import SIGNALS
from palate.recommend.items.corpus import MAX_TERMS
from palate.recommend.items.dates import NEW_SECONDS
from palate.recommend.lists.paging import rank_in_tiers
from palate.recommend.options import BlendOptions
from palate.recommend.query import Query
from palate.records import Filters, Item
from tests.unit.blend.world import NOW, Site, reads

USERS = ("ann", "bob", "cat", "dan")
OFF = dict.fromkeys(SIGNALS, 0.0)


def random_item(item_id, ids, rng):
    words = rng.choices(range(rng.choice([5, 500])), k=rng.choice([0, 3, 20]))
    return Item(
        item_id,
        title=" ".join(f"word{word}" for word in words[:3]),
        text=" ".join(f"word{word}" for word in words),
        links=rng.choices(ids, k=rng.choice([0, 2, 40])),
        available=rng.random() < 0.9,
        published_at=rng.choice([None, NOW - rng.uniform(-1e5, 3e5)]),
    )


def churn(site, ids, rng):
    """Add, edit and erase items, perhaps refit, and let users meet some."""
    changed = rng.choices(ids, k=rng.choice([1, len(ids)]))
    erased = rng.choice([0, 0.3, 1])
    changes = [(i, None if rng.random() < erased else random_item(i, ids, rng)) for i in changed]
    site.catalog.apply(changes, [NOW - rng.uniform(0, 3e5) for _ in changes])
    if rng.random() < 0.4:
        site.catalog.refit()
    for user in USERS:
        site.do(user, rng.choice(["read", "read", "delete"]), *rng.choices(ids, k=5))


def assert_same(one, other):
    for mine, theirs in zip(one, other, strict=True):
        np.testing.assert_array_equal(mine, theirs)


def list_at(ranked, number):
    return [part[number, : ranked.lengths[number]] for part in ranked.places]


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([1, 5, 70, 300]),
    diversity=st.sampled_from([0, 0.3, 1]),
    pinned=st.dictionaries(st.sampled_from(SIGNALS), st.sampled_from([-100.0, 0.0, 100.0])),
)
def test_lists_keep_their_promises_while_the_catalog_churns(seed, size, diversity, pinned):
    rng, ids = random.Random(seed), [str(number) for number in range(size)]
    options = {"diversity": diversity, "pinned_weights": pinned, "max_learned_items": 100}
    site = Site([], **options)
    for _ in range(10):
        churn(site, ids, rng)
        k, allowed = rng.choice([1, 10, 17, 1000]), site.catalog.allowed(Filters(), NOW)
        profiles = [site.profile(user) for user in USERS]
        ranked = rank_in_tiers(site.blend, Query(site.catalog, profiles, k, allowed, NOW))

        for number, profile in enumerate(profiles):
            length, own = ranked.lengths[number], list_at(ranked, number)
            rows, scores, _, _ = own
            unmet = set(np.flatnonzero(allowed)) - set(site.catalog.rows_of(profile.met["key"]))
            assert length == len(set(rows) & unmet) == min(k, len(unmet))
            assert (np.diff([1, *scores, 0]) <= 0).all()
            alone = rank_in_tiers(site.blend, Query(site.catalog, [profile], k, allowed, NOW))
            assert_same(list_at(alone, 0), own)

        fresh = Blend(site.catalog, BlendOptions(**options))
        fresh.restore(site.blend.snapshot())
        assert_same(rank_in_tiers(fresh, Query(site.catalog, profiles, k, allowed, NOW)), ranked)


def test_a_long_lived_worker_agrees_with_one_that_has_just_started():
    rng, ids = random.Random(3), [str(number) for number in range(900)]
    old, live = Site([]), {}
    for size in (900, 400, 30, 5, 1):  # The last changes are far too few to seem worth a refit.
        changes = [
            (i, rng.choice([None, *[random_item(i, ids, rng)] * 4])) for i in rng.sample(ids, size)
        ]
        old.catalog.apply(changes, [NOW - 9e5] * size)
        live |= changes
        for user in USERS:
            old.do(user, "read", *rng.choices(ids, k=6)).list(user)
        old.catalog.refit()
    new = Site([])
    new.add(*filter(None, reversed(live.values())), arrived_at=NOW - 9e5)
    new.catalog.refit()
    new.blend.restore(old.blend.snapshot())
    new.profiles = old.profiles
    for user in (*USERS, "newcomer"):
        assert new.list(user, 30) == old.list(user, 30)


def test_novelty_follows_a_refit_that_leaves_an_item_as_long_as_it_was():
    # `red` counts twice, so when it swaps its IDF with the other four, the length stays.
    items = [Item("both", text="red red fox hen owl ant"), Item("read", text="red"), Item("blank")]
    others = [Item(name, text="fox hen owl ant") for name in ("one", "two")]
    site, fresh = (Site(items + others, pinned_weights=OFF | {"novelty": 1.0}) for _ in range(2))
    site.list("ann")
    for each in (site, fresh):
        each.add(Item("one", text="red"))
        each.catalog.refit()
        each.do("ann", "read", "read")
    assert site.list("ann") == fresh.list("ann")


def test_the_largest_history_fits_and_leaves_nothing_behind():
    def words(item):
        return " ".join(f"item{item}word{word}" for word in range(MAX_TERMS + 1))

    liked, disliked = (range(first, first + RECENT) for first in (0, RECENT))
    items = [Item(str(item), text=words(item)) for item in [*liked, *disliked]]
    items += [Item(f"like-{item}", text=words(item)) for item in (liked[-1], disliked[-1])]
    site = Site(items)
    before = site.do("bob", "read", "0").list("bob", 100)
    profile = site.profile("ann")
    for item, beta in [*((item, 1.0) for item in liked), *((item, -1.0) for item in disliked)]:
        profile = profile.updated(int(site.catalog.keys[item]), 1.0, beta, beta > 0)
    site.profiles["ann"] = profile
    assert site.ids("ann") == [f"like-{liked[-1]}", f"like-{disliked[-1]}"]
    assert site.list("bob", 100) == before


@pytest.mark.parametrize("ahead", [60, 7 * 86_400])
def test_a_list_for_a_later_time_hides_no_new_item_from_the_present(ahead):
    site, fresh = (Site().play(reads("topic", users=20)) for _ in range(2))
    for each in (site, fresh):
        each.add(Item("new", text="unheard", published_at=NOW - NEW_SECONDS + 30), arrived_at=1)
    site.list("ann", now=NOW + ahead)
    users = [f"user{number}" for number in range(20)]
    assert any("new" in fresh.ids(user) for user in users)
    assert [site.list(user) for user in users] == [fresh.list(user) for user in users]

"""A signal, a source or a rule is a few lines of numpy and an entry in a tuple."""

import random

import numpy as np
import pytest

from palate.recommend import features, retrieval, rules
from palate.recommend.features.base import Feature, FeatureGroup, compute_features
from palate.recommend.retrieval.candidates import Retrieved, Source
from palate.records import Event
from tests.unit.blend.world import NOW, Site, library, reads

USERS = [f"user{number}" for number in range(40)]


def ends_in_seven(query, candidates):
    return [query.catalog.ids[row].endswith("7") for row in candidates.rows]


def luck(query, candidates, values):
    values[0] = ends_in_seven(query, candidates)


LUCK = FeatureGroup([Feature("ends_in_seven", "luck")], luck)


def add_luck(monkeypatch):
    monkeypatch.setattr(features, "GROUPS", (LUCK, *features.GROUPS))
    monkeypatch.setattr(features, "SIGNALS", ("luck", *features.SIGNALS))


def lists_of(site, profiles):
    site.profiles = profiles
    return [site.ids(user) for user in USERS]


@pytest.fixture(scope="module")
def author():
    return Site().play(reads("path", users=100))


def test_a_new_signal_is_learned_explained_pinned_and_stored(monkeypatch):
    add_luck(monkeypatch)
    items = library()[30:90]
    lucky = [item.item_id for item in items if item.item_id.endswith("7")]
    site, rng = Site(items, pinned_weights={"trend": 0, "proximity": 0}), random.Random(0)
    site.play(Event(f"user{n // 3}", "read", rng.choice(lucky)) for n in range(600))
    assert site.blend.weights()["luck"] > 1
    assert site.blend.explain(site.profile("ann"), "3-7", NOW)["luck"] > 0.3
    restored = Site()
    restored.blend.restore(site.blend.snapshot())
    assert restored.blend.weights()["luck"] > 1
    assert Site(pinned_weights={"luck": 50}).do("ann", "read", "3-0").ids("ann")[0].endswith("7")


def test_adding_a_signal_keeps_what_was_learned(author, monkeypatch):
    expected = lists_of(author, author.profiles)
    add_luck(monkeypatch)
    from_snapshot, from_topic = Site(), Site()
    from_snapshot.blend.restore(author.blend.snapshot())
    assert lists_of(from_snapshot, author.profiles) == expected
    from_topic.blend.learn(author.batches)
    learned = from_topic.blend.weights()["proximity"]
    assert learned == pytest.approx(author.blend.weights()["proximity"], rel=0.2)


def test_removing_a_feature_hands_its_weight_to_those_that_remain(monkeypatch):
    def twin(query, candidates, values):
        values[0] = compute_features(query, candidates, [features.proximity.GROUP])["near"]

    with monkeypatch.context() as patch:
        group = FeatureGroup([Feature("near_again", "proximity", weight=3)], twin)
        patch.setattr(features, "GROUPS", (*features.GROUPS, group))
        before = Site().play(reads("path", users=100))
    from_snapshot, from_topic = Site(), Site()
    from_snapshot.blend.restore(before.blend.snapshot())
    assert from_snapshot.blend.weights() == pytest.approx(before.blend.weights(), abs=0.05)
    from_topic.blend.learn(before.batches)
    assert from_topic.blend.weights()["proximity"] > 2


def test_a_new_source_cannot_bring_back_a_met_or_filtered_item(monkeypatch):
    def last_rows(query):
        return Retrieved.for_all(np.arange(len(query.allowed))[::-1], limit=2)

    monkeypatch.setattr(retrieval, "SOURCES", (Source("last_rows", last_rows),))
    site = Site().do("ann", "read", "9-29")
    assert set(site.ids("ann", exclude_tags=("shelf8",))) == {"7-29", "6-29"}


def test_new_rules_drop_boost_and_reorder(monkeypatch):
    def only_sevens(query, scored):
        return np.where(ends_in_seven(query, scored.candidates), scored.scores, -np.inf)

    def swap_the_first_two(query, scored, order):
        return order[:, [1, 0, *range(2, order.shape[1])]]

    monkeypatch.setattr(rules, "SCORE_RULES", (only_sevens, *rules.SCORE_RULES))
    first, second, *rest = sevens = Site().do("ann", "read", "3-0").ids("ann")
    assert all(item_id.endswith("7") for item_id in sevens)
    site = Site().do("ann", "read", "3-0")
    assert site.blend.explain(site.profile("ann"), "3-1", 0)["only_sevens"] == -1
    monkeypatch.setattr(rules, "ORDER_RULES", (*rules.ORDER_RULES, swap_the_first_two))
    assert Site().do("ann", "read", "3-0").ids("ann") == [second, first, *rest]

"""Each kernel against the plain formula."""

from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from palate.recommend.blend.counting import MAX_DEGREE, UNIT, remember
from palate.recommend.blend.features import Feature, squash
from palate.recommend.blend.lessons import LIKE, Lesson
from palate.recommend.blend.memory import EDGES, HALF_LIVES, LEADERS, Memory
from palate.recommend.blend.options import BlendOptions
from palate.recommend.blend.survey import Survey
from palate.recommend.keys import key_of
from palate.recommend.profile import Profiles
from palate.records import Filters, Item
from tests.unit.blend.world import NOW, Site, library, reads


def likes_of(pairs):
    likes = np.zeros(len(pairs), LIKE)
    likes["preceding"][:, 0], likes["key"] = np.transpose(pairs)
    likes["count"] = 1
    return likes


def described(site, user):
    memory = Memory.empty(1_000)
    remember(memory, Lesson.decode(site.lessons).likes)
    survey = Survey(site.catalog, memory, BlendOptions())
    found = survey(Profiles.of([site.profile(user)]), 10, site.catalog.allowed(Filters(), NOW), NOW)
    return found.candidates.rows[0, : found.candidates.lengths[0]], found.features[0]


def squashed(values):
    return pytest.approx([squash(value) for value in values], abs=1e-4)


@pytest.mark.parametrize("value", [0.0, 0.4, 1.0, 2.5, 1e3, 1e9])
def test_squash_is_close_to_its_logarithm(value):
    assert squash(value) == pytest.approx(np.log2(1 + value) / 2, abs=0.044)


def test_cosines_and_novelty_match_scikit_learn():
    site = Site().do("ann", "read", "1-0", "2-0").do("ann", "delete", "1-1")
    rows, features = described(site, "ann")
    vectorizer = TfidfVectorizer()
    vectors = vectorizer.fit_transform(f"{i.text} {i.tags[0]}" for i in library()).toarray()
    first, last, deleted = vectors[[1, 2, 11]]
    profile = (0.8 * first + last) / np.linalg.norm(0.8 * first + last)
    information = (vectors[rows] > 0) * vectorizer.idf_

    assert features[Feature.COSINE] == squashed(20 * vectors[rows] @ profile)
    assert features[Feature.COSINE_LAST] == squashed(20 * vectors[rows] @ last)
    assert features[Feature.DISLIKED] == pytest.approx(vectors[rows] @ deleted, abs=1e-5)
    assert features[Feature.NOVELTY] == pytest.approx(
        information @ (profile == 0) / information.sum(axis=1), abs=1e-5
    )
    best = set(np.argsort(-vectors @ profile)[:12]) - {1, 2, 11}
    assert best <= set(rows)


def test_titles_are_compared_apart_from_texts():
    titles = ["Dune", "Dune Messiah", "Children of Dune", "Emma", ""]
    site = Site([Item(str(n), title, "sand worms") for n, title in enumerate(titles)])
    rows, features = described(site.do("ann", "read", "0"), "ann")
    vectors = TfidfVectorizer().fit_transform(titles).toarray()
    assert features[Feature.TITLE_LAST] == squashed(10 * vectors[rows] @ vectors[0])
    assert np.count_nonzero(features[Feature.TITLE]) == 2


def test_proximity_is_the_edge_over_the_root_of_both_degrees():
    events = reads("path", users=60)
    site = Site().play(events)
    after, degree = Counter(), Counter()
    for position, event in enumerate(events):
        for distance in range(1, 1 + position % 8):
            earlier, weight = events[position - distance].item_id, round(UNIT / distance)
            after[earlier, event.item_id] += weight
            degree.update({earlier: weight, event.item_id: weight})
    last = events[3].item_id
    rows, features = described(site.do("ann", "read", last), "ann")
    ids = [site.catalog.ids[row] for row in rows]
    scales = {i: 30 / np.sqrt((degree[i] + UNIT) * (degree[last] + UNIT)) for i in ids}
    assert features[Feature.AFTER_LAST] == squashed(after[last, i] * scales[i] for i in ids)
    assert features[Feature.BEFORE_LAST] == squashed(after[i, last] * scales[i] for i in ids)
    assert {later for earlier, later in after if earlier == last} <= set(ids)


def test_the_leaders_are_the_items_with_the_highest_decayed_counts():
    likes = np.zeros(3_000, LIKE)
    likes["key"] = np.random.default_rng(0).zipf(1.1, len(likes)) % 1_000
    memory = Memory.empty(2_000)
    remember(memory, likes)
    for leaders, half_life in zip(memory.leaders, HALF_LIVES, strict=True):
        counts = np.bincount(likes["key"], 0.5 ** (np.arange(len(likes))[::-1] / half_life))
        expected = np.sort(counts)[::-1][:LEADERS]
        assert counts[memory.facts["key"][leaders]] == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_habit_outlasts_more_stray_neighbours_than_there_is_room_for():
    hub, habit = key_of("hub"), key_of("habit")
    strays = [(key_of(str(number)), hub) for number in range(5 * EDGES)]
    memory = Memory.empty(1_000)
    remember(memory, likes_of([(habit, hub)] * 3 + strays))
    strongest = memory.edges[1][memory.edges[1]["before"].argmax()]
    assert (memory.facts["key"][strongest["slot"]], strongest["before"]) == (habit, 3 * UNIT)


def test_edges_fade_before_they_can_overflow():
    memory = Memory.empty(100)
    remember(memory, likes_of([(1, 2), (2, 1)] * 10_000))
    edge = memory.edges[1, 0]
    weight = int(edge["after"]) + int(edge["before"])
    assert MAX_DEGREE / 2 <= weight <= MAX_DEGREE
    assert weight == pytest.approx(memory.facts["degree"][1], abs=2)

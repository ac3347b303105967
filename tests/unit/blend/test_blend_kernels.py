"""Each kernel against the plain formula."""

from collections import Counter

import numpy as np
import pytest
from numba import njit
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer

from palate.recommend.blend.counting import MAX_DEGREE, UNIT, remember
from palate.recommend.blend.features import FEATURES, Feature, in_blocks, squash
from palate.recommend.blend.lessons import LIKE, RIVALS, Lesson
from palate.recommend.blend.memory import EDGES, HALF_LIVES, LEADERS, Memory
from palate.recommend.blend.mix import Mix
from palate.recommend.blend.network import HIDDEN, score
from palate.recommend.blend.options import BlendOptions
from palate.recommend.blend.ordering import Queue, link
from palate.recommend.blend.overlaps import Index, compare, enter
from palate.recommend.blend.rivals import FLATTENING, draw_rivals
from palate.recommend.blend.survey import Survey
from palate.recommend.keys import key_of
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
    survey = Survey(site.catalog, memory, Mix({}), BlendOptions())
    rows, features, _ = survey.candidates(
        site.profile(user), site.catalog.allowed(Filters(), NOW), NOW
    )
    return rows, features[:, : len(rows)]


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


def test_novelty_follows_a_refit_and_an_edit():
    texts = {"read": "red fox", "half": "red hen", "other": "blue whale"}
    site = Site([Item(name, text=text) for name, text in texts.items()]).do("ann", "read", "read")
    survey = Survey(site.catalog, Memory.empty(100), Mix({}), BlendOptions())
    for change in [{}, {"more": "hen"}, {"half": "red hen whale"}]:
        texts |= change
        site.add(*(Item(name, text=text) for name, text in change.items()))
        site.catalog.refit()
        allowed = site.catalog.allowed(Filters(), NOW)
        _, features, _ = survey.candidates(site.profile("ann"), allowed, NOW, first_row=1)
        vectorizer = TfidfVectorizer().fit(texts.values())
        idf = [vectorizer.idf_[vectorizer.vocabulary_[word]] for word in texts["half"].split()]
        assert features[Feature.NOVELTY, 0] == pytest.approx(sum(idf[1:]) / sum(idf))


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


@pytest.mark.parametrize("count", [1, 32, 75])
def test_a_score_is_the_weighted_sum_plus_the_hidden_layer(count):
    random = np.random.default_rng(0)
    layer = random.standard_normal((1 + HIDDEN, FEATURES), np.float32)
    outputs = random.standard_normal(1 + HIDDEN, np.float32)
    features = random.standard_normal((FEATURES, in_blocks(count)), np.float32)
    scores = np.zeros(in_blocks(count), np.float32)
    score(layer, outputs, features, count, scores)
    units = layer @ features[:, :count]
    assert scores[:count] == pytest.approx(units[0] + outputs[1:] @ units[1:].clip(0), abs=1e-3)


def test_a_queue_gives_its_positive_strengths_falling_to_within_an_eighth():
    strengths = np.random.default_rng(0).normal(size=500).round(2).astype(np.float32)
    queue, order = Queue.empty(500), []
    queue.strengths[:] = strengths
    place = njit(link)(queue, 500)
    while place < 500:
        order.append(place)
        place = queue.following[place]
    assert sorted(order) == np.flatnonzero(strengths > 0).tolist()
    assert (strengths[order] <= 1.125 * np.minimum.accumulate(strengths[order])).all()


def test_overlaps_are_the_cosines_with_each_listed_item():
    texts = ["red red fox", "red hen hen", "blue whale", "", "red fox hen fox"]
    vectors = Site([Item(str(n), text=text) for n, text in enumerate(texts)]).catalog.vectors
    index, end = Index.empty(len(vectors.idf), 20, 4), 1
    compiled_enter = njit(enter)
    for row in range(4):
        end = compiled_enter(index, end, vectors, row, row)
    dense = TfidfVectorizer().fit_transform(texts).toarray()
    assert njit(compare)(index, 4, vectors, 4) == pytest.approx(max(dense[:4] @ dense[4]))
    assert index.cosines == pytest.approx(dense[:4] @ dense[4])


def test_rivals_are_drawn_by_their_flattened_odds():
    scores = np.array([1, 5, 0, 2, -1], np.float32)
    chances = np.insert(softmax(FLATTENING * np.delete(scores, 1)), 1, 0)
    places, offsets, drawn = np.empty(1 + RIVALS, np.int64), np.empty(1 + RIVALS, np.float32), []
    for seed in np.arange(100) / 100:
        draw_rivals(scores.copy(), 1, seed, places, offsets)
        assert (places[0], offsets[0]) == (1, 0)
        assert offsets[1:] == pytest.approx(-np.log(RIVALS * chances[places[1:]]), abs=1e-5)
        drawn += places[1:].tolist()
    assert np.bincount(drawn) / len(drawn) == pytest.approx(chances, abs=0.002)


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

"""The statistics and the ranker's kernels, each against the plain formula."""

import numpy as np
import pytest
from scipy.special import softmax

from palate.recommend.keys import key_of
from palate.recommend.ranker.attribution import contributions
from palate.recommend.ranker.examples import INVERSE_TEMPERATURE, NEGATIVES, sample_negatives
from palate.recommend.ranker.network import HIDDEN, Network, score
from palate.recommend.statistics.graph import EDGES, FADE_SECONDS, MAX_DEGREE, UNIT
from palate.recommend.statistics.items import HALF_LIVES, TOP, ItemStatistics
from palate.recommend.statistics.likes import LIKE


def after_pairs(pairs, max_items):
    likes, statistics = np.zeros(len(pairs), LIKE), ItemStatistics(max_items)
    likes["preceding"][:, 0], likes["key"] = np.transpose(pairs)
    likes["count"] = 1
    statistics.count(likes)
    return statistics


@pytest.mark.parametrize("count", [0, 1, 32, 75])
def test_a_score_is_the_weighted_sum_plus_the_hidden_layer(count):
    random = np.random.default_rng(0)
    weights = random.standard_normal((1 + HIDDEN, 9), np.float32)
    outputs = random.standard_normal(1 + HIDDEN, np.float32)
    features = random.standard_normal((9, count), np.float32)
    units = weights @ features
    expected = units[0] + outputs[1:] @ units[1:].clip(0)
    assert score(Network(weights, outputs), features) == pytest.approx(expected, abs=1e-3)


def test_a_signal_contributes_what_the_score_loses_without_it():
    random, signals = np.random.default_rng(0), np.array([0, 1, 1, 2, 3, 2])
    weights = random.standard_normal((1 + HIDDEN, 6), np.float32)
    network = Network(weights, random.standard_normal(1 + HIDDEN, np.float32))
    features = random.standard_normal((6, 75), np.float32)
    features[4] = 0
    found = contributions(network, signals, features)
    for signal, part in enumerate(found, 1):
        without = score(network, features * (signals != signal)[:, None])
        assert part == pytest.approx(score(network, features) - without, abs=1e-3)
    assert len(found) == 3 and not found[2].any()


def test_negatives_are_drawn_by_their_flattened_odds():
    scores = np.array([1, 5, 0, 2, -1], np.float32)
    chances = np.insert(softmax(INVERSE_TEMPERATURE * np.delete(scores, 1)), 1, 0)
    spans, liked = np.tile([0, 5], (100, 1)), np.ones(100, np.intp)
    chosen, corrections = sample_negatives(scores, spans, liked, np.arange(100) / 100)
    assert (chosen[:, 0] == 1).all() and not corrections[:, 0].any()
    assert corrections[:, 1:] == pytest.approx(
        -np.log(NEGATIVES * chances[chosen[:, 1:]]), abs=1e-5
    )
    assert np.bincount(chosen[:, 1:].ravel()) / 900 == pytest.approx(chances, abs=0.002)


def test_the_top_items_have_the_highest_decayed_counts():
    likes, statistics = np.zeros(3_000, LIKE), ItemStatistics(2_000)
    likes["key"] = np.random.default_rng(0).zipf(1.1, len(likes)) % 1_000
    statistics.count(likes)
    for top, half_life in zip(statistics.top, HALF_LIVES, strict=True):
        counts = np.bincount(likes["key"], 0.5 ** (np.arange(len(likes))[::-1] / half_life))
        expected = np.sort(counts)[::-1][:TOP]
        assert counts[statistics.items["key"][top]] == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_habit_outlasts_more_stray_neighbours_than_there_is_room_for():
    hub, habit = key_of("hub"), key_of("habit")
    strays = [(key_of(str(number)), hub) for number in range(5 * EDGES)]
    statistics = after_pairs([(habit, hub)] * 3 + strays, 1_000)
    strongest = statistics.edges[1][statistics.edges[1]["before"].argmax()]
    assert (statistics.items["key"][strongest["slot"]], strongest["before"]) == (habit, 3 * UNIT)


def test_edges_fade_with_the_years():
    likes, statistics = np.zeros(2, LIKE), ItemStatistics(100)
    likes["key"], likes["preceding"][:, 0], likes["count"], likes["strength"] = [2, 3], 1, 1, 128
    likes["time"] = [10 * FADE_SECONDS, 12 * FADE_SECONDS]
    statistics.count(likes)
    assert statistics.edges[2, :2]["after"].tolist() == [UNIT // 4, UNIT]


def test_factors_join_items_that_share_only_their_neighbours():
    random = np.random.default_rng(0)
    keys = np.array([[key_of(f"{group} {n}") for n in range(10)] for group in range(8)])
    groups = random.integers(8, size=4_000)
    pairs = [(keys[g, random.integers(5)], keys[g, 5 + random.integers(5)]) for g in groups]
    statistics = after_pairs(pairs, 100)
    slots = [statistics.items["key"].tolist().index(key) for key in keys[:, :2].ravel()]
    factors = statistics.factors[slots].reshape(8, 2, -1)
    cosines = factors[:, 0] @ factors[:, 1].T
    assert np.linalg.norm(factors, axis=2) == pytest.approx(1, abs=1e-4)
    assert (cosines.argmax(axis=1) == np.arange(8)).all() and cosines.diagonal().mean() > 0.6


def test_edges_fade_before_they_can_overflow():
    statistics = after_pairs([(1, 2), (2, 1)] * 10_000, 100)
    weight = int(statistics.edges[1, 0]["after"]) + int(statistics.edges[1, 0]["before"])
    assert MAX_DEGREE / 2 <= weight <= MAX_DEGREE
    assert weight == pytest.approx(statistics.items["degree"][1], abs=2)

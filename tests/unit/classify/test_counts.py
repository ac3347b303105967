from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from palate.classify import rows
from palate.classify.counts import Counts
from palate.classify.features import KINDS
from palate.classify.likelihood import Likelihoods

LABELS = list("abcdef")


def make_keys(count):
    bits = np.random.default_rng(0).integers(1, 2**59, count, np.uint64)
    return bits << np.uint64(5) | (np.arange(count) % KINDS).astype(np.uint64)


def dense(counts, keys):
    matrix = np.zeros((len(keys), counts.totals.shape[1]), int)
    for row, feature in zip(matrix, counts.features[counts.find(keys)], strict=True):
        cells = counts.cells[feature["start"] : feature["start"] + feature["size"]]
        assert cells["count"].all()
        assert cells["label"].tolist() == sorted(set(cells["label"].tolist()))
        row[cells["label"]] = cells["count"]
    return matrix


def filled(keys, matrix):
    counts = Counts()
    counts.renumber([], LABELS)
    features, labels = np.random.default_rng(1).permutation(np.argwhere(matrix)).T.copy()
    counts.add(keys[features], labels, matrix[features, labels])
    return counts


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 5), st.integers(-3, 3))))
def test_counts_are_what_was_added_and_not_taken_back(changes):
    keys, counts, expected = make_keys(12), Counts(), np.zeros((12, 6), int)
    counts.renumber([], LABELS)
    for row, label, amount in changes:
        amount = max(amount, -expected[row, label])
        expected[row, label] += amount
        counts.add(keys[[row]], np.array([label]), np.array([amount]))
    assert (dense(counts, keys) == expected).all()
    assert counts.totals.tolist() == [
        expected[kind::KINDS].sum(0).tolist() for kind in range(KINDS)
    ]
    kinds = Counter(np.flatnonzero(expected.any(axis=1)) % KINDS)
    assert counts.distinct.tolist() == [kinds[kind] for kind in range(KINDS)]


def test_counts_survive_growth_and_a_change_of_labels():
    keys, matrix = make_keys(9000), np.random.default_rng(2).integers(0, 3, (9000, 6))
    matrix[:, 2] = 0
    counts = filled(keys, matrix)
    counts.renumber(LABELS, ["0", "1", "a", "b", "d", "e", "f"])
    moved = matrix[:, [2, 2, 0, 1, 3, 4, 5]]
    assert (dense(counts, keys) == moved).all()
    assert (counts.totals.sum(axis=0) == moved.sum(axis=0)).all()


def test_features_that_were_taken_back_give_up_their_room():
    counts, sizes = Counts(), []
    counts.renumber([], LABELS)
    for keys in make_keys(200_000).reshape(-1, 1000):
        for amount in 1, -1:
            counts.add(keys, np.zeros(1000, int), np.full(1000, amount))
        sizes.append(counts.features.nbytes + counts.cells.nbytes)
    assert max(sizes) < 500_000


@pytest.mark.parametrize("kept_scores", [1000, 1_000_000])
def test_likelihoods_are_smoothed_multinomials_weighted_by_entropy(monkeypatch, kept_scores):
    monkeypatch.setattr(rows, "KEPT_SCORES", kept_scores)
    monkeypatch.setattr(rows, "RARE", 3)
    random = np.random.default_rng(3)
    keys, weights = make_keys(200), random.random((2, KINDS))
    matrix = random.integers(1, 3000, (200, 6)) * (random.random((200, 6)) < 0.3)
    likelihoods = Likelihoods(filled(keys, matrix), 20, weights)
    sums = rows.Rows().sum(likelihoods, keys, np.arange(200, dtype=np.uint32), 200)

    known, smoothing = matrix.any(axis=1), likelihoods.smoothing
    assert (sums[:, -1] == known).all()
    for kind in range(KINDS):
        own, seen = matrix[kind::KINDS], known[kind::KINDS]
        chances = (own + smoothing) / (own.sum(axis=0) + smoothing * (seen.sum() / 2 + 1))
        examples = np.maximum(own.sum(axis=1), 1) / 20
        lean = weights[0, kind] * examples**0.125 + weights[1, kind] * examples**-0.25
        weight = lean * seen * np.abs(1 - entropy(chances, axis=1) / np.log(6)) ** 0.75
        errors = sums[kind::KINDS, :-1] - weight[:, None] * np.log(chances)
        assert np.ptp(errors, axis=1).max() < 1e-5  # what is the same for every label is no error

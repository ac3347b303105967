from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from palate.classify.features.document import document_of
from palate.classify.features.keys import HASH_BITS, KINDS
from palate.classify.features.subwords import all_features
from palate.classify.features.terms import terms_of
from palate.classify.model import scoring
from palate.classify.model.counts import Counts
from palate.classify.model.likelihood import Likelihood

LABELS = list("abcdef")


def make_keys(count):
    hashes = np.random.default_rng(0).integers(2**HASH_BITS, size=count)
    return (np.arange(count) % KINDS) << HASH_BITS | hashes


def dense(counts, keys):
    matrix = np.zeros((len(keys), counts.totals.shape[1]), int)
    for row, feature in zip(matrix, counts.features[counts.ids_of(keys)], strict=True):
        entries = counts.entries[feature["start"] : feature["start"] + feature["size"]]
        assert entries["count"].all()
        assert entries["label"].tolist() == sorted(set(entries["label"].tolist()))
        row[entries["label"]] = entries["count"]
    return matrix


def filled(keys, matrix):
    counts = Counts()
    counts.relabel([], LABELS)
    features, labels = np.random.default_rng(1).permutation(np.argwhere(matrix)).T.copy()
    counts.add(keys[features], labels, matrix[features, labels])
    return counts


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 5), st.integers(-3, 3))))
def test_counts_are_what_was_added_and_not_taken_back(changes):
    keys, counts, expected = make_keys(12), Counts(), np.zeros((12, 6), int)
    counts.relabel([], LABELS)
    for row, label, amount in changes:
        amount = max(amount, -expected[row, label])
        expected[row, label] += amount
        counts.add(keys[[row]], np.array([label]), np.array([amount]))
    assert (dense(counts, keys) == expected).all()
    assert counts.totals.tolist() == [
        expected[kind::KINDS].sum(0).tolist() for kind in range(KINDS)
    ]
    kinds = Counter(np.flatnonzero(expected.any(axis=1)) % KINDS)
    assert counts.vocabulary_sizes.tolist() == [kinds[kind] for kind in range(KINDS)]


def test_counts_survive_growth_and_a_change_of_labels():
    keys, matrix = make_keys(9000), np.random.default_rng(2).integers(0, 3, (9000, 6))
    matrix[:, 2] = 0
    counts = filled(keys, matrix)
    counts.relabel(LABELS, ["0", "1", "a", "b", "d", "e", "f"])
    moved = matrix[:, [2, 2, 0, 1, 3, 4, 5]]
    assert (dense(counts, keys) == moved).all()
    assert (counts.totals.sum(axis=0) == moved.sum(axis=0)).all()


def test_features_that_were_taken_back_give_up_their_room():
    counts, sizes = Counts(), []
    counts.relabel([], LABELS)
    for keys in make_keys(200_000).reshape(-1, 1000):
        for amount in 1, -1:
            counts.add(keys, np.zeros(1000, int), np.full(1000, amount))
        sizes.append(counts.features.nbytes + counts.entries.nbytes)
    assert max(sizes) < 500_000


@pytest.mark.parametrize("cached_scores", [1000, 1_000_000])
def test_scores_are_smoothed_multinomials_weighted_by_entropy(monkeypatch, cached_scores):
    monkeypatch.setattr(scoring, "MAX_CACHED_SCORES", cached_scores)
    random = np.random.default_rng(3)
    keys, weights = make_keys(400), random.random((2, KINDS))
    matrix = random.integers(1, 3000, (400, 6)) * (random.random((400, 6)) < 0.3)
    likelihood = Likelihood(filled(keys, matrix), 20, weights)
    one_each = np.arange(400, dtype=np.uint32)
    scores = scoring.score_by_kind(likelihood, keys, one_each, 400) * 2**scoring.DAMPING

    known, smoothing = matrix.any(axis=1), likelihood.smoothing
    for kind in range(KINDS):
        own, seen = matrix[kind::KINDS], known[kind::KINDS]
        p = (own + smoothing) / (own.sum(axis=0) + smoothing * (seen.sum() / 2 + 1))
        examples = np.maximum(own.sum(axis=1), 1) / 20
        by_frequency = weights[0, kind] * examples**0.125 + weights[1, kind] * examples**-0.25
        weight = by_frequency * seen * np.abs(1 - entropy(p, axis=1) / np.log(6)) ** 0.75
        errors = scores[kind::KINDS, kind] - weight[:, None] * np.log(p)
        assert np.ptp(errors, axis=1).max() < 1e-5  # what is the same for every label is no error


def test_tagging_and_calibration_add_up_the_same_scores():
    fields = {"from": "ann lee", "size": 40}
    texts = ["win 150p now, winner", "lunch at noon", "免费领取", "winning lunches", ""]
    documents = [document_of(text, fields if n % 2 else None, 99) for n, text in enumerate(texts)]
    counts = Counts()
    counts.relabel([], LABELS[:3])
    keys, labels = all_features(terms_of(documents[:3]))
    counts.add(keys, labels.astype(int), np.full(len(keys), 20))
    likelihood = Likelihood(counts, 20, np.random.default_rng(4).random((2, KINDS)))

    terms = terms_of(documents)
    logits = scoring.score(terms, scoring.ScoreCache(likelihood), np.zeros(3)).logits
    by_kind = scoring.score_by_kind(likelihood, *all_features(terms), len(documents))
    assert logits[:3].argmax(axis=1).tolist() == [0, 1, 2]
    assert np.allclose(logits, by_kind.sum(axis=1), atol=1e-5)

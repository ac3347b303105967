import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from palate.classify.calibration.confidence import MAX_TOP_LABELS, Curve, fit_curve, likeliest
from palate.classify.calibration.weights import DEFAULT_WEIGHTS, MIN_WEIGHTS, fit_weights


def finish(steps):
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value


def draw(random, logits):
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def test_fitting_recovers_the_weights_and_biases_that_made_the_labels():
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, len(DEFAULT_WEIGHTS), 3))
    weights, biases = np.linspace(0.1, 1, len(DEFAULT_WEIGHTS)), np.array([1.0, 0, -1])
    fitted = finish(fit_weights(scores, draw(random, weights @ scores + biases), np.ones(20_000)))
    assert np.allclose(fitted[0], weights, atol=0.06)
    assert np.allclose(fitted[1], biases, atol=0.06)


def test_a_few_wrong_labels_do_not_shrink_the_weights():
    random = np.random.default_rng(0)
    scores = random.normal(0, 4, size=(4000, len(DEFAULT_WEIGHTS), 2))
    logits = DEFAULT_WEIGHTS @ scores
    truth = draw(random, logits)
    clean = finish(fit_weights(scores, truth, np.ones(4000))).weights
    truth[np.argsort(np.ptp(logits, axis=1))[-10:]] ^= 1
    weights = finish(fit_weights(scores, truth, np.ones(4000))).weights
    assert weights.sum() == pytest.approx(clean.sum(), rel=0.02)


def test_no_kind_of_feature_is_turned_against_its_labels():
    random = np.random.default_rng(0)
    scores = random.normal(size=(2000, len(DEFAULT_WEIGHTS), 2))
    truth = draw(random, scores[:, 1] - scores[:, 0])
    weights = finish(fit_weights(scores, truth, np.ones(2000))).weights
    assert weights[0] == pytest.approx(MIN_WEIGHTS[0])


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=30))
def test_the_plain_curve_is_a_softmax_and_ties_go_to_the_first_label(values):
    logits = np.array([values], float)
    ranked, probabilities = likeliest(logits, Curve())
    assert ranked[0].tolist() == np.argsort(-logits[0], kind="stable")[:MAX_TOP_LABELS].tolist()
    assert np.allclose(probabilities[0], softmax(logits[0])[ranked[0]], atol=1e-6)


def test_a_compressed_curve_still_gives_probabilities_in_order():
    _, probabilities = likeliest(
        np.random.default_rng(0).normal(0, 5, (100, 4)), Curve(1.2, 0.4, 0.05)
    )
    assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert (np.diff(probabilities) <= 0).all()


@pytest.mark.parametrize(("examples", "noise"), [(50, 0), (4000, 0.05)])
def test_few_or_noisy_labels_never_give_a_confidence_of_99_percent(examples, noise):
    random = np.random.default_rng(0)
    logits = random.normal(0, 30, (examples, 2))
    right = logits.argmax(axis=1) ^ (random.random(examples) < noise)
    _, probabilities = likeliest(logits, finish(fit_curve(logits, right, np.ones(examples))))
    assert 0.9 < probabilities.max() < 0.99

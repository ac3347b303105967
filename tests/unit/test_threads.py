"""Learning multiplies small matrices, on which BLAS's threads spin and starve other processes."""

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from palate.classify import Classifier
from palate.classify.calibration import weights
from palate.recommend.features.base import Feature
from palate.recommend.ranker.examples import NEGATIVES, Examples
from palate.recommend.ranker.model import NEWEST, Ranker
from tests.harness.samples import LABELS

BLAS = ThreadpoolController().select(user_api="blas")


def train_a_ranker():
    shape = NEWEST, 1, 1 + NEGATIVES
    Ranker([Feature("only")], {}).learn(Examples(np.ones(shape), np.zeros(shape[::2])))


def train_a_classifier():
    Classifier().learn([x["text"] for x in LABELS], [x["label"] for x in LABELS])


def threads():
    return {library["num_threads"] for library in BLAS.info()}


@pytest.mark.parametrize(
    ("train", "module", "name"),
    [(train_a_ranker, np.linalg, "eigh"), (train_a_classifier, weights, "minimize")],
)
def test_learning_uses_one_thread_and_leaves_the_programs_own_setting(
    monkeypatch, train, module, name
):
    seen, original = [], getattr(module, name)

    def noting_threads(*arguments, **options):
        seen.append(threads())
        return original(*arguments, **options)

    monkeypatch.setattr(module, name, noting_threads)
    with BLAS.limit(limits=2):
        train()
        assert threads() == {2}
    assert seen
    assert all(1 in during for during in seen)

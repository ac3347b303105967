"""Fits what each kind of feature is worth, and a bias for each label, to held-out examples."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BY_KIND = np.array([1.0, 1.0, 1.0, 1.0, 0.2, 0.3, 2.0, 1.0, 1.5])
# For common features, for rare ones, and for the log prior. A small model stays near these.
USUAL_WEIGHTS = np.concatenate([0.4 * _BY_KIND, 0.8 * _BY_KIND, [0.5]])
# Chance must not turn a kind of feature against the labels that it was seen with.
LEAST_WEIGHTS = USUAL_WEIGHTS / 50
WEIGHT_PENALTIES = 0.08 / USUAL_WEIGHTS**2
BIAS_PENALTY = 2.0
MAX_BIASES = 100
MAX_STEPS = 25


class Calibration(NamedTuple):
    weights: Floats
    biases: Floats


def fit(scores: Floats, right: NDArray[np.int64]) -> Generator[None, None, Calibration]:
    """Minimise the penalised log loss by Newton's method, pausing after each step.

    `scores` is by example, weight and label, and `right` is each example's label.
    """
    examples, kinds, labels = scores.shape
    scores = scores - scores[np.arange(examples), :, right][:, :, None]
    frequencies = np.bincount(right, minlength=labels)
    biased = np.argsort(-frequencies, kind="stable")[:MAX_BIASES]
    usual = np.concatenate([USUAL_WEIGHTS, np.zeros(len(biased))])
    least = np.concatenate([LEAST_WEIGHTS, np.full(len(biased), -np.inf)])
    penalties = np.concatenate([WEIGHT_PENALTIES, np.full(len(biased), BIAS_PENALTY)])

    def unpack(point: Floats) -> Calibration:
        biases = np.zeros(labels)
        biases[biased] = point[kinds:]
        return Calibration(point[:kinds], biases)

    def measure(point: Floats) -> tuple[float, Floats]:
        weights, biases = unpack(point)
        logits = weights @ scores + biases
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        loss = (np.log(totals) - logits[np.arange(examples), right]).sum()
        return loss + penalties @ (point - usual) ** 2 / 2, odds / totals[:, None]

    point = usual
    loss, chances = measure(point)
    for _ in range(MAX_STEPS):
        yield
        slope, curvature = _derivatives(scores, chances, biased)
        slope[kinds:] -= frequencies[biased]
        slope += penalties * (point - usual)
        free = (point > least) | (slope < 0)
        step = np.zeros_like(point)
        step[free] = np.linalg.solve((curvature + np.diag(penalties))[free][:, free], slope[free])
        while slope @ step > 0.01:
            trial = np.maximum(point - step, least)
            trial_loss, trial_chances = measure(trial)
            if trial_loss < loss:
                point, loss, chances = trial, trial_loss, trial_chances
                break
            step /= 2
        else:
            break  # no step is worth taking
    return unpack(point)


def _derivatives(
    scores: Floats, chances: Floats, biased: NDArray[np.int64]
) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the summed log normalisers, by weights and then biases."""
    weighted = scores * chances[:, None, :]
    means = np.concatenate([weighted.sum(axis=2), chances[:, biased]], axis=1)
    mixed = weighted.sum(axis=0)[:, biased]
    squares = np.block(
        [
            [(weighted @ scores.transpose(0, 2, 1)).sum(axis=0), mixed],
            [mixed.T, np.diag(chances.sum(axis=0)[biased])],
        ]
    )
    return means.sum(axis=0), squares - means.T @ means

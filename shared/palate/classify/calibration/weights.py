"""Fits a weight for each kind of feature, and a bias for each label, by logistic regression."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, OptimizeResult, minimize
from scipy.special import log_softmax
from threadpoolctl import ThreadpoolController

from palate.kernels.arrays import Floats

_BY_KIND = np.array([1.0, 1.0, 1.0, 1.0, 0.2, 0.3, 2.0, 1.0, 1.5])  # in the order of `Kind`
# For common features of each kind, for rare ones, and for the log prior.
DEFAULT_WEIGHTS = np.concatenate([0.4 * _BY_KIND, 0.8 * _BY_KIND, [0.5]])
# Chance must not turn a kind of feature against the labels that it was seen with.
MIN_WEIGHTS = DEFAULT_WEIGHTS / 50
# L2 penalties, which keep a small model near the default weights and near no bias.
WEIGHT_PENALTIES, BIAS_PENALTY = 0.08 / DEFAULT_WEIGHTS**2, 2.0
# The chance that a label was given at random. It caps an example's loss, or a few wrong labels
# would shrink every weight.
LABEL_NOISE = 0.002
MAX_STEPS, ITERATIONS_PER_STEP = 10, 10

_BLAS = ThreadpoolController().select(user_api="blas")


class Fit(NamedTuple):
    weights: Floats
    biases: Floats
    loss: float


def fit_weights(
    scores: Floats, truth: NDArray[np.int64], importance: Floats
) -> Generator[None, None, Fit]:
    """The weights and biases with the least penalised log loss, found in short steps.

    `scores` has the shape (examples, weights, labels). `truth` is each example's label, and
    `importance` multiplies its loss. The logits are `weights @ scores + biases`.
    """
    examples, weights, labels = scores.shape
    # Subtracting the right label's scores changes no probability, and simplifies the gradient.
    margins = scores - scores[np.arange(examples), :, truth][:, :, None]
    inputs = margins.transpose(1, 0, 2).reshape(weights, examples * labels)
    # A point is the weights and then the biases.
    default = np.append(DEFAULT_WEIGHTS, np.zeros(labels))
    lowest = np.append(MIN_WEIGHTS, np.full(labels, -np.inf))
    penalties = np.append(WEIGHT_PENALTIES, np.full(labels, BIAS_PENALTY))

    def log_probabilities(point: Floats) -> Floats:
        logits = (point[:weights] @ inputs).reshape(examples, labels) + point[weights:]
        return np.asarray(log_softmax(logits, axis=1))

    def loss_and_gradient(scaled: Floats, scales: Floats) -> tuple[float, Floats]:
        point = scaled / scales
        p, penalty_gradient = np.exp(log_probabilities(point)), penalties * (point - default)
        right = p[np.arange(examples), truth]
        with_noise = right + LABEL_NOISE / labels
        loss = penalty_gradient @ (point - default) / 2 - importance @ np.log(with_noise)
        trust = importance * right / with_noise
        p *= trust[:, None]
        frequencies = np.bincount(truth, trust, labels)
        gradient = np.append(inputs @ p.ravel(), p.sum(axis=0) - frequencies) + penalty_gradient
        return loss, gradient / scales

    def step(point: Floats) -> tuple[Floats, OptimizeResult]:
        # L-BFGS needs far fewer iterations if the loss curves about equally along every axis.
        p = np.exp(log_probabilities(point))
        of_weights = np.einsum("wi,wi,i->w", inputs, inputs, (p * importance[:, None]).ravel())
        curvatures = of_weights, importance @ (p * (1 - p))
        scales = np.sqrt(np.concatenate(curvatures) + penalties)
        result = minimize(
            loss_and_gradient,
            point * scales,
            args=(scales,),
            method="L-BFGS-B",
            jac=True,
            bounds=Bounds(lowest * scales),
            options={"maxiter": ITERATIONS_PER_STEP, "gtol": 0.01},
        )
        return result.x / scales, result

    point = default
    for _ in range(MAX_STEPS):
        yield
        with _BLAS.limit(limits=1):  # more threads make these small products slower
            point, result = step(point)
        if result.success:
            break
    return Fit(point[:weights], point[weights:], result.fun)

"""From logits to the likeliest labels and their calibrated probabilities."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Floats, Integers
from palate.kernels.compiling import kernel

MAX_TOP_LABELS = 10
NEUTRAL_MARGIN = 2.0  # the margin that compression leaves as it is
COMPRESSIONS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
SHARPNESSES = np.geomspace(2 / 3, 3 / 2, 15)
# A sample holds few confident mistakes, and chance may hide them all, so err towards caution.
EXTRA_COMPRESSION = 1.5


class Curve(NamedTuple):
    """How the best label's margin over the second becomes confidence. The default is a softmax."""

    sharpness: float = 1.0
    """The inverse of the softmax's temperature."""
    compression: float = 0.0
    """Makes large margins grow as a logarithm, as some labels are wrong and some texts mislead."""
    smoothing: float = 0.0
    """The probability that is spread evenly over the labels, which caps confidence."""


@kernel
def likeliest(logits: Floats, curve: Curve) -> tuple[Integers, Floats]:
    """Each row's likeliest labels and their probabilities, both of shape (rows, top)."""
    top_labels = _top_labels(logits, min(logits.shape[1], MAX_TOP_LABELS))
    return top_labels, _probabilities(logits, top_labels, curve)


def fit_curve(logits: Floats, truth: Integers, importance: Floats) -> Generator[None, None, Curve]:
    """The curve that best predicts which held-out answers are right, by a grid search in steps."""
    top_labels = _top_labels(logits, 2)
    is_right = top_labels[:, 0] == truth
    by_confidence = np.argsort(-_probabilities(logits, top_labels, Curve())[:, 0], kind="stable")
    smoothing = _smoothing(is_right[by_confidence], importance[by_confidence], logits.shape[1])
    losses = {}
    for compression in COMPRESSIONS:
        for sharpness in SHARPNESSES.tolist():
            curve = Curve(sharpness, compression, smoothing)
            confidences = _probabilities(logits, top_labels, curve)[:, 0]
            log_loss = -importance @ np.log(np.where(is_right, confidences, 1 - confidences) + 1e-6)
            # With few examples, the penalty keeps sharpness near 1 and compression near 0.2.
            penalty = 10 * math.log(sharpness) ** 2 + math.log(compression / 0.2) ** 2 / 2
            losses[curve] = log_loss + penalty
        yield
    best = min(losses, key=losses.__getitem__)
    return best._replace(compression=EXTRA_COMPRESSION * best.compression)


def _smoothing(is_right: NDArray[np.bool_], importance: Floats, labels: int) -> float:
    """Enough that no confidence exceeds the accuracy of the most confident held-out answers.

    `is_right` is in falling order of confidence. The prior is one mistake in four answers.
    """
    mistakes = np.append(1, ~is_right * importance).cumsum()
    lowest_error_rate = (mistakes / np.append(4, importance).cumsum()).min()
    return float(lowest_error_rate * labels / (labels - 1))


@kernel
def _top_labels(logits: Floats, top: int) -> Integers:
    """`np.argsort(-logits, kind="stable")[:, :top]`, by insertion."""
    top_labels, values = np.empty((len(logits), top), np.int64), np.empty(top)
    for row in range(len(logits)):
        values[:] = -np.inf
        for label in range(logits.shape[1]):
            value, place = logits[row, label], top - 1
            if value > values[place]:
                while place > 0 and value > values[place - 1]:
                    values[place] = values[place - 1]
                    top_labels[row, place] = top_labels[row, place - 1]
                    place -= 1
                values[place], top_labels[row, place] = value, label
    return top_labels


@kernel
def _probabilities(logits: Floats, top_labels: Integers, curve: Curve) -> Floats:
    """A softmax of each row, shaped by the curve. Gives the top labels' only, to six decimals."""
    sharpness, compression, smoothing = curve
    probabilities, odds = np.empty(top_labels.shape), np.empty(logits.shape[1], np.float32)
    neutral = math.log1p(compression * NEUTRAL_MARGIN) / NEUTRAL_MARGIN
    for row in range(len(logits)):
        highest, scale, total = logits[row, top_labels[row, 0]], sharpness, 0.0
        if compression:
            margin = highest - logits[row, top_labels[row, 1]] + 1e-9
            scale *= math.log1p(compression * margin) / margin / neutral
        for label in range(len(odds)):
            odds[label] = math.exp(np.float32(scale * (logits[row, label] - highest)))
            total += odds[label]
        for place in range(top_labels.shape[1]):
            share = odds[top_labels[row, place]] / total
            probability = (1 - smoothing) * share + smoothing / len(odds)
            probabilities[row, place] = np.rint(probability * 1e6) / 1e6
    return probabilities

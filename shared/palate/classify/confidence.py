"""From a message's scores to its likeliest labels and their probabilities."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel

MAX_SCORES = 10

PIVOT = 2.0  # the lead that a bend leaves as it is
BENDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
SHARPNESSES = np.geomspace(2 / 3, 3 / 2, 15)
# A sample holds few confident mistakes, and chance may hide them all: bend more than it asks.
CAUTION = 1.5


class Curve(NamedTuple):
    """How the best label's lead becomes confidence. The default is the plain posterior.

    Twice the lead is less than twice the evidence, because some labels are simply wrong and
    some messages mislead: `bend` flattens big leads. `doubt` is spread evenly over the labels.
    """

    sharpness: float = 1.0
    bend: float = 0.0
    doubt: float = 0.0


def rank(
    logits: NDArray[np.float64], curve: Curve
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each row's likeliest labels, and their probabilities to six decimals."""
    shape = len(logits), min(logits.shape[1], MAX_SCORES)
    ranked, chances = np.empty(shape, np.int64), np.empty(shape)
    _rank(logits, ranked)
    _chances(logits, ranked, *curve, chances)
    return ranked, chances


def fit_curve(
    logits: NDArray[np.float64], right: NDArray[np.int64]
) -> Generator[None, None, Curve]:
    """The curve that best predicts which held-out answers are right, made a little cautious."""
    ranked, plain = rank(logits, Curve())
    is_right, best = ranked[:, 0] == right, np.empty((len(logits), 1))
    doubt = _doubt(is_right[np.argsort(-plain[:, 0], kind="stable")], logits.shape[1])
    losses = {}
    for bend in BENDS:
        for sharpness in SHARPNESSES.tolist():
            _chances(logits, ranked, sharpness, bend, doubt, best)
            chances = np.where(is_right, best[:, 0], 1 - best[:, 0])
            # With few examples, stay near the usual curve.
            penalty = 10 * math.log(sharpness) ** 2 + math.log(bend / 0.2) ** 2 / 2
            losses[sharpness, bend] = penalty - np.log(chances + 1e-6).sum()
        yield
    sharpness, bend = min(losses, key=losses.__getitem__)
    return Curve(sharpness, CAUTION * bend, doubt)


def _doubt(is_right: NDArray[np.bool_], labels: int) -> float:
    """Enough that no confidence exceeds the record of the most confident held-out answers.

    `is_right` is in falling order of confidence. The record includes one imagined mistake.
    """
    mistakes = np.cumsum([1, *~is_right])
    error = (mistakes / (np.arange(len(mistakes)) + 4)).min()
    return float(error * labels / (labels - 1))


@kernel
def _rank(logits: NDArray[np.float64], ranked: NDArray[np.int64]) -> None:
    shown = ranked.shape[1]
    for row in range(len(logits)):
        for label in range(logits.shape[1]):
            place = min(label, shown)
            while place and logits[row, ranked[row, place - 1]] < logits[row, label]:
                if place < shown:
                    ranked[row, place] = ranked[row, place - 1]
                place -= 1
            if place < shown:
                ranked[row, place] = label


@kernel
def _chances(
    logits: NDArray[np.float64],
    ranked: NDArray[np.int64],
    sharpness: float,
    bend: float,
    doubt: float,
    chances: NDArray[np.float64],
) -> None:
    labels = logits.shape[1]
    for row in range(len(logits)):
        top, scale = logits[row, ranked[row, 0]], sharpness
        lead = top - logits[row, ranked[row, 1]] + 1e-9
        if bend:
            scale *= math.log1p(bend * lead) / lead * PIVOT / math.log1p(bend * PIVOT)
        total = 0.0
        for label in range(labels):
            total += math.exp(scale * (logits[row, label] - top))
        for place in range(chances.shape[1]):
            chance = math.exp(scale * (logits[row, ranked[row, place]] - top)) / total
            chances[row, place] = np.rint((chance * (1 - doubt) + doubt / labels) * 1e6) / 1e6

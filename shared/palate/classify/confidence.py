"""From a message's scores to its likeliest labels and their probabilities."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel

MAX_SCORES = 10
LABEL_BITS = 2**14 - 1  # room for the most labels that a model may have
NEVER = 2**63 - 1
LEAST_EXPONENT = -50.0  # as good as zero, and quicker than an underflow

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
    ranked, gaps = _order(logits)
    return ranked, _chances(gaps, ranked, curve, ranked.shape[1])


def fit_curve(
    logits: NDArray[np.float64], right: NDArray[np.int64]
) -> Generator[None, None, Curve]:
    """The curve that best predicts which held-out answers are right, made a little cautious."""
    ranked, gaps = _order(logits)
    is_right, plain = ranked[:, 0] == right, _chances(gaps, ranked, Curve(), 1)
    doubt = _doubt(is_right[np.argsort(-plain[:, 0], kind="stable")], logits.shape[1])
    losses = {}
    for bend in BENDS:
        for sharpness in SHARPNESSES.tolist():
            best = _chances(gaps, ranked, Curve(sharpness, bend, doubt), 1)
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


def _order(logits: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each row's likeliest labels, and how far every label is behind the first."""
    ranked = np.empty((len(logits), min(logits.shape[1], MAX_SCORES)), np.int64)
    gaps = np.empty_like(logits)
    _rank(logits, gaps, gaps.view(np.int64), ranked)
    return ranked, gaps


def _chances(
    gaps: NDArray[np.float64], ranked: NDArray[np.int64], curve: Curve, places: int
) -> NDArray[np.float64]:
    exponents, chances = np.empty_like(gaps), np.empty((len(gaps), places))
    _bend(gaps, ranked, curve.sharpness, curve.bend, exponents)
    _share(np.exp(exponents), ranked, curve.doubt, chances)
    return chances


@kernel
def _rank(
    logits: NDArray[np.float64],
    gaps: NDArray[np.float64],
    bits: NDArray[np.int64],
    ranked: NDArray[np.int64],
) -> None:
    """`bits` is a view of `gaps`. With a label in their lowest, one `min` finds the next best."""
    for row in range(len(logits)):
        top, last = logits[row, 0], -1
        for label in range(logits.shape[1]):
            top = max(top, logits[row, label])
        for label in range(logits.shape[1]):
            gaps[row, label] = top - logits[row, label]
        for place in range(ranked.shape[1]):
            least = NEVER
            for label in range(logits.shape[1]):
                order = bits[row, label] & ~LABEL_BITS | label
                least = min(least, order if order > last else NEVER)
            ranked[row, place], last = least & LABEL_BITS, least


@kernel
def _bend(
    gaps: NDArray[np.float64],
    ranked: NDArray[np.int64],
    sharpness: float,
    bend: float,
    exponents: NDArray[np.float64],
) -> None:
    at_pivot = math.log1p(bend * PIVOT) / PIVOT
    for row in range(len(gaps)):
        lead, scale = gaps[row, ranked[row, 1]] + 1e-9, sharpness
        if bend:
            scale *= math.log1p(bend * lead) / lead / at_pivot
        for label in range(gaps.shape[1]):
            exponents[row, label] = max(-scale * gaps[row, label], LEAST_EXPONENT)


@kernel
def _share(
    odds: NDArray[np.float64], ranked: NDArray[np.int64], doubt: float, chances: NDArray[np.float64]
) -> None:
    labels = odds.shape[1]
    for row in range(len(odds)):
        total = 0.0
        for label in range(labels):
            total += odds[row, label]
        for place in range(chances.shape[1]):
            chance = odds[row, ranked[row, place]] / total * (1 - doubt) + doubt / labels
            chances[row, place] = np.rint(chance * 1e6) / 1e6

"""Thresholds that keep a rare label's messages from being surely tagged as a common one.

Calibrated confidence is right on average, so nearly all of its mistakes may fall on a rare label.
Class-conditional conformal prediction bounds them, from that label's own held-out scores.
"""

import math

import numpy as np

from palate.classify.calibration.confidence import Curve, likeliest
from palate.kernels.arrays import Floats, Integers

MISTAKES = 0.03  # the share of a rare label's messages that may be surely given a common one
TIMES_RARER = 2
TAIL_SCALE = 1.25  # in standard deviations
# A few stray labels must not stop a model from being sure, so a label is protected only if it has
# this many examples, and either this share of them all or the second largest share.
MIN_EXAMPLES, MIN_SHARE = 10, 0.02


def fit_thresholds(
    logits: Floats, truth: Integers, importance: Floats, curve: Curve
) -> list[float]:
    """For each label, the least confidence from which it may be sure. It is 0 if any will do."""
    labels = logits.shape[1]
    sizes, highest = np.bincount(truth, importance, labels), np.sort(logits, axis=1)[:, -2:]
    # How far each label is ahead of the best other label, or behind it.
    margins = logits - np.where(logits == highest[:, 1:], highest[:, :1], highest[:, 1:])
    is_protected = sizes >= min(MIN_SHARE * sizes.sum(), np.sort(sizes)[-2])
    is_protected &= np.bincount(truth, minlength=labels) >= MIN_EXAMPLES
    needed = np.zeros(labels)
    for rare in np.flatnonzero(is_protected):
        for common in np.flatnonzero(is_protected & (sizes >= TIMES_RARER * sizes[rare])):
            bound = _upper_bound(margins[truth == rare, common], margins[truth == common, common])
            needed[common] = max(needed[common], bound)
    two_labels = np.full((labels, labels), -1e9)
    two_labels[:, 0], two_labels[:, 1] = needed, 0
    confidences = likeliest(two_labels, curve)[1][:, 0].tolist()
    return [x + 1e-6 if margin else 0.0 for x, margin in zip(confidences, needed, strict=True)]


def _upper_bound(rare: Floats, common: Floats) -> float:
    """A margin that a new message of the rare label exceeds with a chance of about MISTAKES."""
    # Examples with the wrong label must not raise it. Half of those beat the common label's
    # median, which hardly any true one does.
    mislabelled = 2 * max(0, int((rare > np.median(common)).sum()) - 1)
    above = MISTAKES * (len(rare) + 1) + mislabelled
    if above >= 1:
        return float(np.sort(rare)[-min(int(above), len(rare))])
    # Too few examples to reach that far, so assume an exponential tail beyond the largest.
    return float(rare.max() - TAIL_SCALE * rare.std() * math.log(above))

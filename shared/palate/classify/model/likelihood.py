"""A feature's score for each label: its log-likelihood, weighted by how informative it is.

Each kind of feature is a smoothed multinomial of its own:

    p(feature | label) = unseen * (1 + count / smoothing)

where `unseen` is the probability of a feature that the label has never had. So only the labels
that have had the feature need any work. A feature that no label has had scores zero.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from palate.classify.features.keys import kind_of
from palate.classify.model.counts import Counts
from palate.kernels.arrays import Float32s
from palate.kernels.compiling import kernel

# Additive smoothing, in examples. Calibration picks one: the light one suits long texts, in which
# a word that only one label has had says a lot.
SMOOTHINGS = (0.1, 0.002)
SMALL_COUNTS = np.arange(2048.0)  # their logarithms are looked up


class Likelihood:
    """Scores features for as long as the counts stay as they are. It is cheap to make.

    `mean_count` is what an average example adds to a count. `kind_weights` has the shape
    (2, KINDS). For a feature of `n` examples, the first row is multiplied by `n ** 0.125`, which
    favours common features, and the second by `n ** -0.25`, which favours rare ones.
    """

    def __init__(
        self,
        counts: Counts,
        mean_count: float,
        kind_weights: ArrayLike,
        smoothing: float = SMOOTHINGS[0],
    ) -> None:
        self.counts, self.labels = counts, counts.totals.shape[1]
        self.smoothing = smoothing * mean_count * (10 / self.labels) ** 0.25  # less if many
        sizes = counts.totals + self.smoothing * (counts.vocabulary_sizes[:, None] / 2 + 1)
        unseen = sizes[:, :1] / sizes  # only ratios matter, and small logarithms sum more exactly
        log_unseen = np.log(unseen)
        sums = np.array([unseen.sum(axis=1), (unseen * log_unseen).sum(axis=1)])
        weights = np.multiply(kind_weights, [[mean_count**-0.125], [mean_count**0.25]])
        gains = np.log1p(SMALL_COUNTS / self.smoothing)
        self._tables = [x.astype(np.float32) for x in (unseen, log_unseen, sums, gains)]
        self.kind_weights = weights.astype(np.float32)

    def write_scores(self, ids: NDArray[np.int32], scores: Float32s) -> NDArray[np.bool_]:
        """Fill `scores`, of shape (ids, labels). Returns which of the features have counts."""
        features, entries = self.counts.features.take(ids), self.counts.entries
        sums = _log_likelihoods(features, entries, scores, self.smoothing, *self._tables)
        return _weigh(features, sums, self.kind_weights, scores)


@kernel
def _log_likelihoods(
    features: NDArray[np.void],
    entries: NDArray[np.void],
    scores: Float32s,
    smoothing: float,
    unseen: Float32s,  # (KINDS, labels)
    log_unseen: Float32s,
    unseen_sums: Float32s,  # (2, KINDS): of `unseen` and of `unseen * log_unseen`, over the labels
    gains: Float32s,  # log(1 + count / smoothing) for each of SMALL_COUNTS
) -> Float32s:
    """Fill `scores` with log(p). Returns the sums over the labels of count, p and p * log(p),
    of shape (3, features)."""
    sums, per_count = np.empty((3, len(features)), np.float32), np.float32(1 / smoothing)
    for row in range(len(features)):  # only to prefetch: with no branch, these reads overlap
        sums[0, row] = entries[features[row]["start"]]["count"]
    for row in range(len(features)):
        start, kind = features[row]["start"], kind_of(features[row]["key"])
        for label in range(scores.shape[1]):
            scores[row, label] = log_unseen[kind, label]
        sum_count, sum_p, sum_p_log_p = 0, unseen_sums[0, kind], unseen_sums[1, kind]
        for entry in range(start, start + features[row]["size"]):
            label, count = entries[entry]["label"], np.uint32(entries[entry]["count"])
            ratio = np.float32(count) * per_count
            gain = gains[count] if count < len(gains) else math.log(np.float32(1) + ratio)
            scores[row, label] = log_p = log_unseen[kind, label] + gain
            sum_count += int(count)
            sum_p += unseen[kind, label] * ratio
            sum_p_log_p += unseen[kind, label] * (ratio * log_p + gain)
        sums[0, row], sums[1, row], sums[2, row] = sum_count, sum_p, sum_p_log_p
    return sums


@kernel
def _weigh(
    features: NDArray[np.void], sums: Float32s, kind_weights: Float32s, scores: Float32s
) -> NDArray[np.bool_]:
    """Multiply each row of `scores` by (1 - entropy / max entropy) ** 0.75, so that a feature that
    favours few labels weighs more, and by its kind's weight. Returns which rows have counts."""
    count, sum_p, sum_p_log_p = sums[0], sums[1], sums[2]
    log_sum_p, max_entropy = np.log(sum_p), np.log(np.float32(scores.shape[1]))
    common, rare = np.empty_like(count), np.empty_like(count)
    # This loop vectorises, as it has square roots for powers and `np.divide` does not check for 0.
    for row in range(len(features)):
        entropy = log_sum_p[row] - np.divide(sum_p_log_p[row], sum_p[row])
        root = math.sqrt(max(np.float32(0), np.float32(1) - np.divide(entropy, max_entropy)))
        informativeness, fourth_root = root * math.sqrt(root), math.sqrt(math.sqrt(count[row]))
        common[row] = informativeness * math.sqrt(fourth_root)
        rare[row] = np.divide(informativeness, fourth_root) if fourth_root else np.float32(0)
    for row in range(len(features)):
        kind = kind_of(features[row]["key"])
        weight = kind_weights[0, kind] * common[row] + kind_weights[1, kind] * rare[row]
        for label in range(scores.shape[1]):
            scores[row, label] *= weight
    return np.asarray(count > 0)

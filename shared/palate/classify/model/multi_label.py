"""Several labels on a message: naive Bayes for each label against the rest, on shared counts."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit

from palate.classify.calibration.confidence import MAX_TOP_LABELS, fit_curve, likeliest
from palate.classify.features.keys import kind_of
from palate.classify.model.bayes import Bayes, HeldOut, best_fit
from palate.classify.model.estimator import Example, Predictions
from palate.classify.model.evidence import evidence
from palate.classify.model.likelihood import Likelihood
from palate.kernels.arrays import Float32s, Floats
from palate.records import Tag

# Every example has this label too, so a label's rest is the difference. It sorts first.
EVERY = ""
# The chances from which a label may be given. The one with the best held-out micro-F1 is used.
CUTOFFS = np.linspace(0.5, 0.2, 13)


class OneVsRestLikelihood(Likelihood):
    """As `Likelihood` with two labels, for each label and its rest. EVERY scores zero."""

    def write_scores(self, ids: NDArray[np.int32], scores: Float32s) -> NDArray[np.bool_]:
        counts, smoothing = self.counts.dense(ids), np.float32(self.smoothing)
        kinds, totals = kind_of(self.counts.features["key"][ids]), self.counts.totals
        added = self.smoothing * (self.counts.vocabulary_sizes[:, None] / 2 + 1)
        size_ratios = ((totals[:, :1] - totals + added) / (totals + added)).astype(np.float32)
        ratios = (counts + smoothing) / (counts[:, :1] - counts + smoothing) * size_ratios[kinds]
        np.log(ratios, out=scores)
        chances = expit(scores)
        entropies = (entr(chances) + entr(1 - chances)) / np.log(np.float32(2))
        is_known, (common, rare) = counts[:, 0] > 0, self.kind_weights[:, kinds]
        frequencies = np.maximum(counts[:, 0], 1)
        weights = (common * frequencies**0.125 + rare * frequencies**-0.25) * is_known
        scores *= np.maximum(1 - entropies, 0) ** 0.75 * weights[:, None]
        scores[:, 0] = 0
        return is_known


class MultiLabelBayes(Bayes):
    """A logit is a label's log odds. All labels share one calibration, so rare ones have it too."""

    _new_likelihood = OneVsRestLikelihood

    def __init__(self) -> None:
        super().__init__()
        self._cutoff, self._unlabelled = 0.5, 0  # examples with no label

    def learn(self, examples: Sequence[Example]) -> None:
        self._unlabelled += sum(copies for names, _, copies in examples if not names)
        super().learn([((EVERY, *names), text, copies) for names, text, copies in examples])

    def predict(self, documents: Sequence[str]) -> Predictions:
        terms, scores = self._score(documents)
        log_odds = scores.logits[:, 1:]
        order = np.argsort(-log_odds, axis=1, kind="stable")
        chances = self._chances(np.take_along_axis(log_odds, order, axis=1))
        given = (chances >= self._cutoff).sum(axis=1).clip(min=not self._unlabelled)
        against_every = np.column_stack([order[:, 0] + 1, np.zeros(len(order), np.int64)])
        phrases = evidence(terms, scores, against_every)
        return Predictions(order + 1, chances, scores.recognised, phrases, given)

    def calibrate(self, true_sizes: Mapping[str, int]) -> Iterator[None]:
        return super().calibrate({})  # the budget keeps the newest examples, in true proportions

    def _fit(self, held_out: HeldOut, labels: list[str]) -> Iterator[None]:
        # Each pair of an example and a label is a case with two answers: no and yes.
        smoothings, _, weights, _ = held_out.scores.shape
        yes = held_out.scores[..., 1:].swapaxes(2, 3).reshape(smoothings, -1, weights)
        scores, truth = _against_zero(yes), held_out.has_label[:, 1:].ravel().astype(np.int64)
        importance = np.ones(len(truth))
        smoothing, fit, logits = yield from best_fit(scores, truth, importance)
        self._curve = yield from fit_curve(logits, truth, importance)
        self._smoothing, self._weights = smoothing, fit.weights
        self._biases = dict.fromkeys(labels[1:], fit.biases[1] - fit.biases[0])
        given = self._chances(logits[:, 1] - logits[:, 0]) >= CUTOFFS[:, None]
        self._cutoff = CUTOFFS[np.argmax(given @ truth / (given.sum(axis=1) + truth.sum() + 1))]

    def _chances(self, log_odds: Floats) -> Floats:
        answers, chances = likeliest(_against_zero(log_odds.ravel()), self._curve)
        return np.asarray(chances[answers == 1].reshape(log_odds.shape))

    def _log_prior(self, live: dict[str, float]) -> Floats:
        return np.log((self._sizes + 0.5) / (self._size - self._sizes + 0.5))


def multi_label_tags(
    ids: Sequence[str],
    model: str,
    predictions: Predictions,
    names: NDArray[np.object_],
    thresholds: Floats,
) -> Iterator[Tag]:
    """A tag is sure if each label that it gives reaches its threshold, and so does the absence of
    each other one. A label with too few examples has no threshold, and is never surely given."""
    top_labels, chances, may_be_sure, phrases, given = predictions
    assert given is not None
    is_given, needed = np.arange(chances.shape[1]) < given[:, None], thresholds[top_labels]
    is_absent = 1 - chances >= np.where(np.isinf(needed), 0.5, needed)
    is_sure = np.where(is_given, chances >= needed, is_absent).all(axis=1)
    is_sure &= may_be_sure & np.isfinite(needed).any(axis=1)
    for row, (message_id, count) in enumerate(zip(ids, given.tolist(), strict=True)):
        labels = names[top_labels[row, : max(count, MAX_TOP_LABELS)]].tolist()
        scores = dict(zip(labels, chances[row, : len(labels)].tolist(), strict=True))
        best = scores[labels[0]]
        label, confidence = (labels[0], best) if count else (None, round(1 - best, 6))
        sure, evidence = bool(is_sure[row]), phrases[row] if count else []
        given_labels = labels[:count]
        yield Tag(message_id, model, label, confidence, sure, scores, evidence, None, given_labels)


def _against_zero(log_odds: Floats) -> Floats:
    return np.stack([np.zeros_like(log_odds), log_odds], axis=-1)

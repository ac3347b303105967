"""The default estimator: weighted naive Bayes that calibrates itself by cross-validation."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64_intdigest

from palate.classify.calibration.confidence import Curve, fit_curve, likeliest
from palate.classify.calibration.weights import DEFAULT_WEIGHTS, fit_weights
from palate.classify.features.document import document_of
from palate.classify.features.keys import KINDS, Keys
from palate.classify.features.subwords import all_features
from palate.classify.features.terms import terms_of
from palate.classify.model.counts import Counts
from palate.classify.model.estimator import Example, Predictions
from palate.classify.model.evidence import evidence
from palate.classify.model.likelihood import Likelihood
from palate.classify.model.scoring import ScoreCache, score, score_by_kind
from palate.text.tokens import Indices

# An example with n features adds ceil(COUNT_SCALE / sqrt(n)) to each, so long ones do not dominate.
COUNT_SCALE = 256

FOLDS = 20
# Limits on the sample of examples that is cross-validated.
SAMPLE_EXAMPLES, SAMPLE_CHARACTERS, SAMPLE_EXAMPLES_TIMES_LABELS = 4000, 2_000_000, 250_000


class Bayes:
    document_of = staticmethod(document_of)

    def __init__(self) -> None:
        self.labels: list[str] = []
        self._label_numbers: dict[str, int] = {}
        self._label_sizes: Counter[str] = Counter()
        self._examples: dict[int, Example] = {}  # by a hash of the label and the document
        self._counts = Counts()
        self._count_sum = 0  # of what each example adds to a count
        self._weights, self._curve = DEFAULT_WEIGHTS, Curve()
        self._biases: dict[str, float] = {}
        self._scoring: tuple[ScoreCache, NDArray[np.float64]] | None = None  # with the intercepts

    def learn(self, examples: Sequence[Example]) -> None:
        for label, document, copies in examples:
            self._label_sizes[label] += copies
            digest = xxh3_64_intdigest(f"{label!r}{document}".encode())
            _, _, earlier = self._examples.pop(digest, (label, document, 0))
            if earlier + copies:
                self._examples[digest] = label, document, earlier + copies
        self._number_labels()  # new labels need a number before they are counted
        self._count_sum += self._count(examples, *_features(examples), sign=1)
        self._label_sizes = +self._label_sizes  # and emptied ones lose theirs after
        self._number_labels()

    def predict(self, documents: Sequence[str]) -> Predictions:
        if self._scoring is None:
            kind_weights, prior_weight = self._weights[:-1].reshape(2, KINDS), self._weights[-1]
            biases = [self._biases.get(label, 0.0) for label in self.labels]
            intercepts = prior_weight * self._log_prior() + biases
            self._scoring = ScoreCache(self._likelihood(kind_weights)), intercepts
        cache, intercepts = self._scoring
        terms = terms_of(documents)
        scored = score(terms, cache, intercepts)
        top_labels, probabilities = likeliest(scored.logits, self._curve)
        # Calibration has seen almost no wholly unknown text, so move it halfway to uniform.
        if len(unknown := (~scored.recognised).nonzero()[0]):
            probabilities[unknown] = ((probabilities[unknown] + 1 / len(self.labels)) / 2).round(6)
        phrases = evidence(terms, scored, top_labels)
        return Predictions(top_labels, probabilities, scored.recognised, phrases)

    def calibrate(self) -> Iterator[None]:
        labels, sample = self.labels, self._sample()
        folds, right_labels = [np.empty((0, len(self._weights), len(labels)))], []
        for fold in range(FOLDS):
            # Every copy of an example is held out with it, or the copies would give it away.
            held_out = [self._examples[x] for x in sample[fold::FOLDS] if x in self._examples]
            if held_out:
                folds.append(self._held_out_scores(held_out))
                right_labels += [self._label_numbers[label] for label, _, _ in held_out]
                yield
            if self.labels != labels:  # the folds so far have the wrong columns
                return
        scores, truth = np.concatenate(folds), np.array(right_labels, np.int64)
        weights, biases = yield from fit_weights(scores, truth)
        self._curve = yield from fit_curve(weights @ scores + biases, truth)
        self._weights, self._biases = weights, dict(zip(labels, biases, strict=True))
        self._scoring = None

    def _sample(self) -> list[int]:
        """The examples with the lowest hashes: a fair sample, and the same on every worker."""
        digests = np.sort(np.fromiter(self._examples, np.uint64, len(self._examples)))
        most = min(SAMPLE_EXAMPLES, SAMPLE_EXAMPLES_TIMES_LABELS // len(self.labels))
        sample, characters = [], 0
        for digest in digests[:most].tolist():
            label, document, copies = self._examples[digest]
            # A label's only example could never be got right.
            if copies < self._label_sizes[label] and characters < SAMPLE_CHARACTERS:
                sample.append(digest)
                characters += len(document)
        return sample

    def _held_out_scores(self, examples: Sequence[Example]) -> NDArray[np.float64]:
        """What each weight multiplies in the logits, had these examples not been learned.
        The shape is (examples, weights, labels)."""
        keys, documents = _features(examples)
        self._count(examples, keys, documents, sign=-1)
        try:
            common, rare = (
                score_by_kind(self._likelihood(only), keys, documents, len(examples))
                for only in ([[1] * KINDS, [0] * KINDS], [[0] * KINDS, [1] * KINDS])
            )
        finally:
            self._count(examples, keys, documents, sign=1)
        prior = np.broadcast_to(self._log_prior(), (len(examples), 1, len(self.labels)))
        return np.concatenate([common, rare, prior], axis=1)

    def _count(self, examples: Sequence[Example], keys: Keys, documents: Indices, sign: int) -> int:
        """Add the examples' features, or subtract them. Returns the change to `_count_sum`."""
        amounts = np.ceil(COUNT_SCALE / np.sqrt(np.bincount(documents))).astype(np.int64)
        amounts *= [sign * copies for _, _, copies in examples]
        labels = np.array([self._label_numbers[label] for label, _, _ in examples])
        self._counts.add(keys, labels.take(documents), amounts.take(documents))
        self._scoring = None
        return int(amounts.sum())

    def _number_labels(self) -> None:
        if self._label_sizes.keys() != self._label_numbers.keys():
            before, self.labels = self.labels, sorted(self._label_sizes)
            self._counts.relabel(before, self.labels)
            self._label_numbers = {label: number for number, label in enumerate(self.labels)}

    def _likelihood(self, kind_weights: ArrayLike) -> Likelihood:
        return Likelihood(self._counts, self._count_sum / self._label_sizes.total(), kind_weights)

    def _log_prior(self) -> NDArray[np.float64]:
        return np.log(np.array([self._label_sizes[label] for label in self.labels], np.float64))


def _features(examples: Sequence[Example]) -> tuple[Keys, Indices]:
    return all_features(terms_of([document for _, document, _ in examples]))

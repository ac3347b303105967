"""The default estimator: weighted naive Bayes that calibrates itself by cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64_intdigest

from palate.classify.calibration.confidence import Curve, fit_curve, likeliest
from palate.classify.calibration.thresholds import fit_thresholds
from palate.classify.calibration.weights import DEFAULT_WEIGHTS, Fit, fit_weights
from palate.classify.features.document import document_of
from palate.classify.features.keys import KINDS, Keys
from palate.classify.features.subwords import all_features
from palate.classify.features.terms import Terms, terms_of
from palate.classify.labels import Names, tally
from palate.classify.model.counts import Counts
from palate.classify.model.estimator import Example, Predictions
from palate.classify.model.evidence import evidence
from palate.classify.model.likelihood import SMOOTHINGS, Likelihood
from palate.classify.model.padding import looks_padded
from palate.classify.model.scoring import DocumentScores, ScoreCache, score, score_by_kind
from palate.kernels.arrays import Floats
from palate.text.tokens import Indices

# An example with n features adds ceil(COUNT_SCALE / sqrt(n)) to each, so long ones do not dominate.
COUNT_SCALE = 256

FOLDS = 20
# Limits on the sample of examples that is cross-validated.
SAMPLE_EXAMPLES, SAMPLE_CHARACTERS, SAMPLE_EXAMPLES_TIMES_LABELS = 4000, 2_000_000, 250_000


class HeldOut(NamedTuple):
    """A sample of the examples, scored as if each had not been learned."""

    scores: Floats  # (smoothings, examples, weights, labels): what each weight multiplies
    has_label: NDArray[np.bool_]  # (examples, labels)
    importance: Floats  # (examples,): how many live examples each stands for, over the mean


class Bayes:
    document_of = staticmethod(document_of)
    _new_likelihood = Likelihood

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.thresholds: dict[str, float] = {}
        self._label_numbers: dict[str, int] = {}
        self._label_sizes: Counter[str] = Counter()
        self._sizes = np.zeros(0, np.int64)  # the same, in the order of `labels`
        self._examples: dict[int, Example] = {}  # by a hash of the labels and the document
        self._counts = Counts()
        self._size = self._count_sum = 0  # of the examples, and of what each adds to a count
        self._smoothing, self._weights, self._curve = SMOOTHINGS[0], DEFAULT_WEIGHTS, Curve()
        self._biases: dict[str, float] = {}
        self._live_per_example: dict[str, float] = {}  # by label; above 1 once some are evicted
        self._scoring: tuple[ScoreCache, Floats] | None = None  # with the intercepts

    def learn(self, examples: Sequence[Example]) -> None:
        for names, document, copies in examples:
            self._size += copies
            tally(self._label_sizes, names, copies)
            digest = xxh3_64_intdigest(f"{names}{document}".encode())
            _, _, earlier = self._examples.pop(digest, (names, document, 0))
            if earlier + copies:
                self._examples[digest] = names, document, earlier + copies
        self._number_labels({*self.labels, *(name for x in examples for name in x[0])})
        self._count_sum += self._count(examples, *_features(examples), sign=1)
        self._number_labels(set(self._label_sizes))  # an emptied label has no counts left
        self._sizes = np.array([self._label_sizes[label] for label in self.labels], np.int64)

    def predict(self, documents: Sequence[str]) -> Predictions:
        terms, scores = self._score(documents)
        top_labels, probabilities = likeliest(scores.logits, self._curve)
        # Calibration has seen almost no wholly unknown text, so move it halfway to uniform.
        if len(unknown := (~scores.recognised).nonzero()[0]):
            probabilities[unknown] = ((probabilities[unknown] + 1 / len(self.labels)) / 2).round(6)
        is_padded = looks_padded(terms.bounds, scores, top_labels, self._sizes)
        may_be_sure = scores.recognised & ~is_padded
        phrases = evidence(terms, scores, top_labels)
        return Predictions(top_labels, probabilities, may_be_sure, phrases)

    def calibrate(self, true_sizes: Mapping[str, int]) -> Iterator[None]:
        labels = self.labels
        live = {x: true_sizes.get(x, size) / size for x, size in self._label_sizes.items()}
        held_out = yield from self._cross_validate(live)
        if held_out:
            yield from self._fit(held_out, labels)
            self._live_per_example, self._scoring = live, None

    def _fit(self, held_out: HeldOut, labels: list[str]) -> Iterator[None]:
        scores, truth = held_out.scores, held_out.has_label.argmax(axis=1)
        smoothing, fit, logits = yield from best_fit(scores, truth, held_out.importance)
        self._curve = yield from fit_curve(logits, truth, held_out.importance)
        self._smoothing, self._weights = smoothing, fit.weights
        self._biases = dict(zip(labels, fit.biases, strict=True))
        thresholds = fit_thresholds(logits, truth, held_out.importance, self._curve)
        self.thresholds = dict(zip(labels, thresholds, strict=True))

    def _score(self, documents: Sequence[str]) -> tuple[Terms, DocumentScores]:
        if self._scoring is None:
            kind_weights, prior_weight = self._weights[:-1].reshape(2, KINDS), self._weights[-1]
            biases = [self._biases.get(label, 0.0) for label in self.labels]
            intercepts = prior_weight * self._log_prior(self._live_per_example) + biases
            self._scoring = ScoreCache(self._likelihood(self._smoothing, kind_weights)), intercepts
        terms = terms_of(documents)
        return terms, score(terms, *self._scoring)

    def _cross_validate(self, live: dict[str, float]) -> Generator[None, None, HeldOut | None]:
        """None if the labels changed meanwhile."""
        labels, chances = self.labels, self._sample()
        folds = [np.empty((len(SMOOTHINGS), 0, len(self._weights), len(labels)))]
        digests, sample, importance = list(chances), [], []
        for fold in range(FOLDS):
            # Every copy of an example is held out with it, or the copies would give it away.
            held_out = {x: self._examples[x] for x in digests[fold::FOLDS] if x in self._examples}
            if held_out:
                folds.append(self._held_out_scores(list(held_out.values()), live))
                sample += [names for names, _, _ in held_out.values()]
                importance += [live[x[0][0]] / chances[digest] for digest, x in held_out.items()]
                yield
            if self.labels != labels:  # the folds so far have the wrong columns
                return None
        has_label = np.zeros((len(sample), len(labels)), np.bool_)
        for row, names in zip(has_label, sample, strict=True):
            row[[self._label_numbers[name] for name in names]] = True
        mean = np.mean(importance or 1.0)
        return HeldOut(np.concatenate(folds, axis=1), has_label, np.array(importance) / mean)

    def _sample(self) -> dict[int, float]:
        """The examples with the lowest hashes, which are the same on every worker, and the chance
        that each had of being chosen. A rare label's examples have a higher chance."""
        lengths: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for digest, (names, document, copies) in self._examples.items():
            if copies < self._label_sizes[names[0]]:  # a label's only example cannot be predicted
                lengths[names[0]][digest] = len(document) + 1
        most = min(SAMPLE_EXAMPLES, SAMPLE_EXAMPLES_TIMES_LABELS // len(self.labels))
        loads = np.array([[len(x), sum(x.values())] for x in lengths.values()]).reshape(-1, 2)
        loads = loads / [most, SAMPLE_CHARACTERS]
        overall, sample = loads.sum(axis=0).max(), dict[int, float]()
        for own, load in zip(lengths.values(), loads.max(axis=1), strict=True):
            chance = 1 / max(1.0, min(overall, 2 * len(lengths) * load))
            highest = int(chance * 2**64)
            sample |= {digest: chance for digest in own if digest < highest}
        return dict(sorted(sample.items()))

    def _held_out_scores(self, examples: Sequence[Example], live: dict[str, float]) -> Floats:
        """The `scores` of `HeldOut` for one fold."""
        keys, documents = _features(examples)
        prior = np.broadcast_to(self._log_prior(live), (len(examples), 1, len(self.labels)))

        def scores(smoothing: float) -> Floats:
            common, rare = (
                score_by_kind(self._likelihood(smoothing, only), keys, documents, len(examples))
                for only in ([[1] * KINDS, [0] * KINDS], [[0] * KINDS, [1] * KINDS])
            )
            return np.concatenate([common, rare, prior], axis=1)

        self._count(examples, keys, documents, sign=-1)
        try:
            return np.stack([scores(smoothing) for smoothing in SMOOTHINGS])
        finally:
            self._count(examples, keys, documents, sign=1)

    def _count(self, examples: Sequence[Example], keys: Keys, documents: Indices, sign: int) -> int:
        """Add the examples' features, or subtract them. Returns the change to `_count_sum`."""
        amounts = np.ceil(COUNT_SCALE / np.sqrt(np.bincount(documents))).astype(np.int64)
        amounts *= [sign * copies for _, _, copies in examples]
        for place in range(max(len(names) for names, _, _ in examples)):
            labels = np.array([self._number_at(names, place) for names, _, _ in examples])
            own = labels.take(documents) >= 0 if place else slice(None)
            self._counts.add(keys[own], labels.take(documents[own]), amounts.take(documents[own]))
        self._scoring = None
        return int(amounts.sum())

    def _number_at(self, names: Names, place: int) -> int:
        return self._label_numbers[names[place]] if place < len(names) else -1

    def _number_labels(self, labels: set[str]) -> None:
        if labels != self._label_numbers.keys():
            before, self.labels = self.labels, sorted(labels)
            self._counts.relabel(before, self.labels)
            self._label_numbers = {label: number for number, label in enumerate(self.labels)}

    def _likelihood(self, smoothing: float, kind_weights: ArrayLike) -> Likelihood:
        mean_count = self._count_sum / self._size
        return self._new_likelihood(self._counts, mean_count, kind_weights, smoothing)

    def _log_prior(self, live: dict[str, float]) -> Floats:
        return np.log(self._sizes * [live.get(label, 1.0) for label in self.labels])


def best_fit(
    scores: Floats, truth: NDArray[np.int64], importance: Floats
) -> Generator[None, None, tuple[float, Fit, Floats]]:
    """The smoothing whose held-out scores fit best, with its fit and its logits."""
    fits = []
    for own in scores:
        fits.append((yield from fit_weights(own, truth, importance)))
    best = int(np.argmin([fit.loss for fit in fits]))
    return SMOOTHINGS[best], fits[best], fits[best].weights @ scores[best] + fits[best].biases


def _features(examples: Sequence[Example]) -> tuple[Keys, Indices]:
    return all_features(terms_of([document for _, document, _ in examples]))

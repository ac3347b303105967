"""The default scheme: weighted naive Bayes that calibrates itself on its own examples."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from palate.classify import calibration, reading
from palate.classify.confidence import Curve, fit_curve, rank
from palate.classify.counts import Counts
from palate.classify.evidence import evidence
from palate.classify.features import FIELD_WORD, KIND_BITS, KINDS
from palate.classify.likelihood import Likelihoods
from palate.classify.parts import Owned, features_of
from palate.classify.rows import Rows
from palate.classify.scheme import Answers, Example
from palate.classify.scoring import DAMPING, score
from palate.classify.terms import terms_of

# An example with n features adds UNIT / sqrt(n) to each, rounded up, so long ones do not dominate.
UNIT = 256

FOLDS = 20
SAMPLE_EXAMPLES = 4000
SAMPLE_CHARACTERS = 2_000_000
SAMPLE_SCORES = 250_000  # examples times labels

_IS_FIELD = np.arange(KINDS) >= FIELD_WORD
DAMPED_TOGETHER = _IS_FIELD[:, None] == _IS_FIELD
COMMON_THEN_RARE = np.eye(2)[:, :, None] * np.ones(KINDS)


class Bayes:
    read = staticmethod(reading.read)

    def __init__(self) -> None:
        self.labels: list[str] = []
        self._numbers: dict[str, int] = {}
        self._sizes: Counter[str] = Counter()
        self._examples: dict[int, Example] = {}  # by a hash of their content
        self._counts = Counts()
        self._units = 0
        self._weights = calibration.USUAL_WEIGHTS
        self._curve = Curve()
        self._biases: dict[str, float] = {}
        self._rows = Rows()
        self._scoring: tuple[Likelihoods, NDArray[np.float64]] | None = None  # with the offsets

    def count(self, examples: Sequence[Example]) -> None:
        for label, message, copies in examples:
            self._sizes[label] += copies
            digest = xxh3_64_intdigest(f"{label!r}{message}".encode())
            copies += self._examples.pop(digest, (label, message, 0))[2]
            if copies:
                self._examples[digest] = label, message, copies
        self._number_labels()
        self._units += self._add(*_features(examples), examples, 1)
        self._sizes = +self._sizes
        self._number_labels()
        self._scoring = None

    def answer(self, messages: Sequence[str]) -> Answers:
        if self._scoring is None:
            biases = [self._biases.get(label, 0.0) for label in self.labels]
            offsets = self._weights[-1] * self._log_prior() + biases
            self._scoring = self._likelihoods(self._weights[:-1].reshape(2, KINDS)), offsets
        terms = terms_of(messages)
        scores = score(terms, self._rows, *self._scoring)
        ranked, chances = rank(scores.logits, self._curve)
        # Calibration has seen almost no text that is wholly unknown, so it cannot vouch for any.
        if len(unknown := (~scores.recognised).nonzero()[0]):
            chances[unknown] = ((chances[unknown] + 1 / len(self.labels)) / 2).round(6)
        return Answers(ranked, chances, scores.recognised, evidence(terms, scores, ranked))

    def calibrate(self) -> Iterator[None]:
        labels, sample = self.labels, self._sample()
        scores, right = [np.empty((0, len(self._weights), len(labels)))], []
        for fold in range(FOLDS):
            # Every copy of an example is held out with it, or it would be marked from memory.
            held = [self._examples[x] for x in sample[fold::FOLDS] if x in self._examples]
            if held:
                scores.append(self._score_unseen(held))
                right += [self._numbers[label] for label, _, _ in held]
                yield
            if self.labels != labels:
                return
        unseen, truth = np.concatenate(scores), np.array(right, np.int64)
        weights, biases = yield from calibration.fit(unseen, truth)
        self._curve = yield from fit_curve(weights @ unseen + biases, truth)
        self._weights, self._biases = weights, dict(zip(labels, biases, strict=True))
        self._scoring = None

    def _sample(self) -> list[int]:
        """The examples with the lowest hashes: a fair sample, and the same on every worker."""
        digests = np.sort(np.fromiter(self._examples, np.uint64, len(self._examples)))
        sample, characters = [], 0
        for digest in digests[: min(SAMPLE_EXAMPLES, SAMPLE_SCORES // len(self.labels))].tolist():
            label, message, copies = self._examples[digest]
            # A label's only example could never be got right.
            if copies < self._sizes[label] and characters < SAMPLE_CHARACTERS:
                sample.append(digest)
                characters += len(message)
        return sample

    def _score_unseen(self, examples: Sequence[Example]) -> NDArray[np.float64]:
        """Scores by example, weight and label, as if these examples had not been learned."""
        keys, owners = _features(examples)
        targets = owners * KINDS + (keys & KIND_BITS).astype(np.uint32)
        self._add(keys, owners, examples, -1)
        try:
            common, rare = (
                self._rows.sum(self._likelihoods(leans), keys, targets, len(examples) * KINDS)
                for leans in COMMON_THEN_RARE
            )
        finally:
            self._add(keys, owners, examples, 1)
        known = rare[:, -1].reshape(-1, KINDS).astype(np.float64)
        scales = (1 + known @ DAMPED_TOGETHER) ** -DAMPING
        logs = [x[:, :-1].reshape(*scales.shape, -1) * scales[:, :, None] for x in (common, rare)]
        prior = np.broadcast_to(self._log_prior(), (len(examples), 1, len(self.labels)))
        return np.concatenate([*logs, prior], axis=1)

    def _add(
        self,
        keys: NDArray[np.uint64],
        owners: NDArray[np.uint32],
        examples: Sequence[Example],
        sign: int,
    ) -> int:
        units = np.ceil(UNIT / np.sqrt(np.bincount(owners))).astype(np.int64)
        units *= [sign * copies for _, _, copies in examples]
        labels = np.array([self._numbers[label] for label, _, _ in examples])
        self._counts.add(keys, labels[owners], units[owners])
        return int(units.sum())

    def _number_labels(self) -> None:
        if self._sizes.keys() != self._numbers.keys():
            before, self.labels = self.labels, sorted(self._sizes)
            self._counts.renumber(before, self.labels)
            self._numbers = {label: number for number, label in enumerate(self.labels)}

    def _likelihoods(self, leans: NDArray[np.float64]) -> Likelihoods:
        return Likelihoods(self._counts, self._units / self._sizes.total(), leans)

    def _log_prior(self) -> NDArray[np.float64]:
        return np.log(np.array([self._sizes[label] for label in self.labels], np.float64))


def _features(examples: Sequence[Example]) -> Owned:
    """The keys of the examples' features, and for each key the index of its example."""
    return features_of(terms_of([message for _, message, _ in examples]))

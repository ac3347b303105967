"""Plain naive Bayes, kept as a reference. It ignores fields and is not calibrated."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from palate.classify.calibration.confidence import Curve, likeliest
from palate.classify.model.estimator import MAX_EVIDENCE, MAX_PHRASE, Example, Predictions
from palate.records import Fields
from palate.text.stop_words import BUILT_IN

# `p(word | label)` is the share of the label's messages that hold the word.
# This pseudo-count replaces a count of zero.
UNSEEN = 0.25

_DELETED = re.compile(r"[^a-z0-9' ]+")


class Classic:
    def __init__(self) -> None:
        self.labels: list[str] = []
        self.thresholds: dict[str, float] = {}
        self._sizes: Counter[str] = Counter()
        self._counts: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by word and label

    @staticmethod
    def document_of(text: str, fields: Fields | None, limit: int) -> str:
        words = _DELETED.sub("", text.lower()).split()
        return " ".join([word for word in words if word not in BUILT_IN["english"]])

    def learn(self, examples: Sequence[Example]) -> None:
        for (label,), document, copies in examples:
            self._sizes[label] += copies
            for word in set(document.split()):
                by_label = self._counts[word]
                if count := by_label.pop(label, 0) + copies:
                    by_label[label] = count
                elif not by_label:
                    del self._counts[word]
        self._sizes = +self._sizes
        self.labels = sorted(self._sizes)

    def predict(self, documents: Sequence[str]) -> Predictions:
        numbers = {label: number for number, label in enumerate(self.labels)}
        unseen = np.log([UNSEEN / self._sizes[label] for label in self.labels])
        logits, known = np.empty((len(documents), len(numbers))), []
        for row, document in zip(logits, documents, strict=True):
            words = Counter(document.split())
            known.append({word: times for word, times in words.items() if word in self._counts})
            row[:] = words.total() * unseen
            for word, times in known[-1].items():
                for label, count in self._counts[word].items():
                    row[numbers[label]] += times * math.log(count / UNSEEN)
        top_labels, probabilities = likeliest(logits, Curve())
        evidence = [
            self._evidence(words, self.labels[best], self.labels[second])
            for words, (best, second) in zip(known, top_labels[:, :2].tolist(), strict=True)
        ]
        return Predictions(top_labels, probabilities, np.array(list(map(bool, known))), evidence)

    def calibrate(self, true_sizes: Mapping[str, int]) -> Iterator[None]:
        return iter(())

    def _evidence(self, words: dict[str, int], best: str, second: str) -> list[str]:
        def likelihood(word: str, label: str) -> float:
            return self._counts[word].get(label, UNSEEN) / self._sizes[label]

        leads = {
            word: times * math.log(likelihood(word, best) / likelihood(word, second))
            for word, times in words.items()
        }
        strongest = sorted(leads, key=lambda word: -leads[word])[:MAX_EVIDENCE]
        return [word[:MAX_PHRASE] for word in strongest if leads[word] > 0]

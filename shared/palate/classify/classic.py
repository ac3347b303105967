"""The plain two-book classifier, kept as a reference. It ignores fields and is not calibrated."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from palate.classify.confidence import Curve, rank
from palate.classify.scheme import MAX_EVIDENCE, MAX_PHRASE, Answers, Example
from palate.records import Fields
from palate.text.stop_words import BUILT_IN

# `p(word | label)` is the label's messages that hold the word, or this if none, over its messages.
UNSEEN = 0.25

_DELETED = re.compile(r"[^a-z0-9' ]+")


class Classic:
    def __init__(self) -> None:
        self.labels: list[str] = []
        self._sizes: Counter[str] = Counter()
        self._holders: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by word and label

    @staticmethod
    def read(text: str, fields: Fields | None, limit: int) -> str:
        words = _DELETED.sub("", text.lower()).split()
        return " ".join([word for word in words if word not in BUILT_IN["english"]])

    def count(self, examples: Sequence[Example]) -> None:
        for label, message, copies in examples:
            self._sizes[label] += copies
            for word in set(message.split()):
                holders = self._holders[word]
                if count := holders.pop(label, 0) + copies:
                    holders[label] = count
                elif not holders:
                    del self._holders[word]
        self._sizes = +self._sizes
        self.labels = sorted(self._sizes)

    def answer(self, messages: Sequence[str]) -> Answers:
        numbers = {label: number for number, label in enumerate(self.labels)}
        unseen = np.log([UNSEEN / self._sizes[label] for label in self.labels])
        logits, known = np.empty((len(messages), len(numbers))), []
        for row, message in zip(logits, messages, strict=True):
            words = Counter(message.split())
            known.append({word: times for word, times in words.items() if word in self._holders})
            row[:] = words.total() * unseen
            for word, times in known[-1].items():
                for label, count in self._holders[word].items():
                    row[numbers[label]] += times * math.log(count / UNSEEN)
        ranked, chances = rank(logits, Curve())
        evidence = [
            self._evidence(words, self.labels[best], self.labels[second])
            for words, (best, second) in zip(known, ranked[:, :2].tolist(), strict=True)
        ]
        return Answers(ranked, chances, np.array(list(map(bool, known))), evidence)

    def calibrate(self) -> Iterator[None]:
        return iter(())

    def _evidence(self, words: dict[str, int], best: str, second: str) -> list[str]:
        def chance(word: str, label: str) -> float:
            return self._holders[word].get(label, UNSEEN) / self._sizes[label]

        leads = {
            word: times * math.log(chance(word, best) / chance(word, second))
            for word, times in words.items()
        }
        strongest = sorted(leads, key=lambda word: -leads[word])[:MAX_EVIDENCE]
        return [word[:MAX_PHRASE] for word in strongest if leads[word] > 0]

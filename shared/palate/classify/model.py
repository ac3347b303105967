"""One named model."""

import math
import re
from collections import Counter

from msgspec import Struct

from palate.classify.options import TaggerOptions
from palate.records import Label, Message, Tag


class ModelSummary(Struct, frozen=True):
    """What a model has learned."""

    examples: dict[str, int]
    """The number of examples that count, by label."""
    features: int


def _features(text: str) -> set[str]:
    return set(re.findall(r"\w+|\S", text.lower()))


class Model:
    def __init__(self, options: TaggerOptions) -> None:
        self._options = options
        self.examples: dict[str, Label] = {}
        self.sizes: Counter[str] = Counter()
        self._totals: Counter[str] = Counter()
        self._counts: dict[str, Counter[str]] = {}

    def put(self, key: str, label: Label | None) -> None:
        if old := self.examples.pop(key, None):
            self._count(old, -1)
        if label:
            self.examples[key] = label
            self._count(label, 1)

    def _count(self, label: Label, step: int) -> None:
        self.sizes[label.label] += step
        if not self.sizes[label.label]:
            del self.sizes[label.label]
        for feature in _features(label.text):
            counts = self._counts.setdefault(feature, Counter())
            counts[label.label] += step
            self._totals[label.label] += step
            if not counts.total():
                del self._counts[feature]

    def summary(self) -> ModelSummary:
        return ModelSummary(dict(sorted(self.sizes.items())), len(self._counts))

    def tag(self, message: Message) -> Tag:
        known = sorted(_features(message.text) & self._counts.keys())
        logs = {
            label: math.log(size)
            + sum(math.log(self._counts[feature][label] + 0.1) for feature in known)
            - len(known) * math.log(self._totals[label] + 0.1 * len(self._counts) + 0.1)
            for label, size in sorted(self.sizes.items())
        }
        best, second, *rest = sorted(logs, key=lambda label: -logs[label])
        total = sum(math.exp(log - logs[best]) for log in logs.values())
        scores = {x: math.exp(logs[x] - logs[best]) / total for x in [best, second, *rest[:3]]}
        options = self._options
        threshold = options.sure_confidence_by_label.get(best, options.sure_confidence)
        enough = min(self.sizes[best], self.sizes[second]) >= options.sure_min_examples
        sure = bool(known) and enough and scores[best] >= threshold
        known.sort(key=lambda x: (self._counts[x][second] + 0.1) / (self._counts[x][best] + 0.1))
        return Tag(message.message_id, message.model, best, scores[best], sure, scores, known[:3])

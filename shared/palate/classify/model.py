"""One named model: the examples that it remembers, and a scheme that is kept in step with them."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.classify.bayes import Bayes
from palate.classify.classic import Classic
from palate.classify.memory import Memory
from palate.classify.options import TaggerOptions
from palate.classify.scheme import Answers, Scheme
from palate.records import Label, Message, Tag

# Work is done in pieces that stay in the processor's cache and keep each step short.
COUNTED_CHARACTERS, TAGGED_CHARACTERS = 50_000, 100_000
# Scoring holds a number for each feature and label, so many labels mean less text at a time.
MAX_CHARACTERS_TIMES_LABELS = 10_000_000
# Once this share of the examples is new, tagging no longer waits for `settle` to calibrate.
STALE_SHARE = 0.25


class ModelSummary(Struct, frozen=True):
    examples: dict[str, int]
    """How many examples count, by label."""
    megabytes: float
    """What they take of `max_model_megabytes`."""


class Model:
    def __init__(self, name: str, options: TaggerOptions) -> None:
        self.memory = Memory(round(options.max_model_megabytes * 1e6))
        self._name, self._options = name, options
        self._scheme: Scheme = Classic() if options.tagger == "classic" else Bayes()
        self._examples = 0
        self._changes = 0  # examples ever counted or uncounted
        self._calibrated = 0  # how many of those changes the calibration reflects
        self._calibrating = self._calibrate()
        self._labels: tuple[NDArray[np.object_], NDArray[np.float64]] | None = None

    def learn(self, key: str, label: Label) -> None:
        message = self._scheme.read(label.text, label.fields, self._options.max_text_characters)
        self.memory.put(key, label.label, message)

    def summary(self) -> ModelSummary:
        shelves = self.memory.shelves
        examples = {label: len(shelves[label].counted) for label in sorted(shelves)}
        return ModelSummary(examples, sum(x.counted_bytes for x in shelves.values()) / 1e6)

    @property
    def settled(self) -> bool:
        return not self.memory.uncounted and self._calibrated == self._changes

    def settle(self) -> None:
        """Count a piece of the examples or, with all counted, take a step of calibration."""
        if self.memory.uncounted:
            self._count()
        elif next(self._calibrating, "finished"):
            self._calibrating = self._calibrate()

    def tag(self, messages: Sequence[Message]) -> list[Tag] | None:
        """None if the model knows fewer than two labels."""
        while self.memory.uncounted:
            self._count()
        if len(self._scheme.labels) < 2:
            return None
        if self._changes - self._calibrated > STALE_SHARE * self._examples:
            self._calibrating = self._calibrate()
            while not self.settled:
                self.settle()
        most = MAX_CHARACTERS_TIMES_LABELS // len(self._scheme.labels)
        read, limit = self._scheme.read, min(most, self._options.max_text_characters)
        texts = [read(message.text, message.fields, limit) for message in messages]
        tags: list[Tag] = []
        for piece in _pieces(texts, min(most // 2, TAGGED_CHARACTERS)):
            tags += self._tags(messages[piece], self._scheme.answer(texts[piece]))
        return tags

    def _calibrate(self) -> Iterator[None]:
        changes = self._changes
        if len(self._scheme.labels) > 1:
            yield from self._scheme.calibrate()
        self._calibrated = changes

    def _count(self) -> None:
        examples = list(self.memory.take_uncounted(COUNTED_CHARACTERS))
        self._scheme.count(examples)
        self._changes += sum(abs(copies) for _, _, copies in examples)
        self._examples += sum(copies for _, _, copies in examples)
        self._labels = None

    def _tags(self, messages: Sequence[Message], answers: Answers) -> Iterator[Tag]:
        if self._labels is None:
            labels = self._scheme.labels
            self._labels = np.array(labels, object), np.array(list(map(self._threshold, labels)))
        names, thresholds = self._labels
        ranked, chances, recognised, evidence = answers
        sure = recognised & (chances[:, 0] >= thresholds[ranked[:, 0]])
        labels, columns = names.take(ranked.T).tolist(), chances.T.tolist()
        scores: list[dict[str, float]] = [{} for _ in messages]
        for place in zip(labels, columns, strict=True):  # quicker than one `dict` after another
            for own, label, chance in zip(scores, *place, strict=True):
                own[label] = chance
        return map(
            Tag,
            [message.message_id for message in messages],
            repeat(self._name),
            labels[0],
            columns[0],
            sure.tolist(),
            scores,
            evidence,
        )

    def _threshold(self, label: str) -> float:
        own = len(self.memory.shelves[label].counted)
        enough = min(own, self._examples - own) >= self._options.sure_min_examples
        return self._options.threshold(self._name, label) if enough else np.inf


def _pieces(texts: Sequence[str], characters: int) -> Iterator[slice]:
    ends, start = list(accumulate(map(len, texts), initial=0)), 0
    while start < len(texts):
        stop = bisect_left(ends, ends[start] + characters, start + 1, len(texts))
        stop = min(stop, start + 1 + characters // 50)
        yield slice(start, stop)
        start = stop

"""One named model. It keeps an estimator in step with its examples, and makes tags."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.classify.features.formats import readable
from palate.classify.labels import names_of
from palate.classify.model.bayes import Bayes
from palate.classify.model.classic import Classic
from palate.classify.model.estimator import Estimator, Predictions
from palate.classify.model.examples import ExampleStore
from palate.classify.options import TaggerOptions
from palate.classify.settings import ModelSettings
from palate.records import Label, Message, Tag

# Characters in a batch. Small batches stay in the processor's cache and keep each step short.
LEARNING_BATCH, TAGGING_BATCH = 50_000, 100_000
# Scoring holds a number for each feature and label, so many labels mean less text at a time.
MAX_CHARACTERS_TIMES_LABELS = 10_000_000
# Once this share of the examples has changed, tagging calibrates without waiting for `train_step`.
STALE_SHARE = 0.25


class ModelSummary(Struct, frozen=True):
    examples: dict[str, int]
    """How many examples count, by label."""
    megabytes: float
    """What they take of `max_model_megabytes`."""


class Model:
    def __init__(self, name: str, options: TaggerOptions) -> None:
        self.examples = ExampleStore(round(options.max_model_megabytes * 1e6))
        self._name, self._options = name, options
        self._settings = ModelSettings()
        self._estimator: Estimator = Classic() if options.tagger == "classic" else Bayes()
        self._size = 0  # examples in the estimator
        self._changes = 0  # examples ever learned or unlearned
        self._calibrated_changes = 0  # how many of those the calibration reflects
        self._calibration_steps = self._calibrate()
        # Each label's name and threshold, kept until the next example is learned.
        self._by_label: tuple[NDArray[np.object_], NDArray[np.float64]] | None = None

    def configure(self, settings: ModelSettings) -> None:
        self._settings, self._by_label = settings, None

    def put(self, key: str, label: Label) -> None:
        limit = self._options.max_text_characters
        document = self._estimator.document_of(
            *readable(label.text, label.fields, label.format), limit
        )
        self.examples.put(key, names_of(label)[0], document)

    def summary(self) -> ModelSummary:
        by_label = self.examples.by_label
        sizes = {label: len(by_label[label].active) for label in sorted(by_label)}
        return ModelSummary(sizes, sum(x.active_bytes for x in by_label.values()) / 1e6)

    @property
    def trained(self) -> bool:
        return not self.examples.pending and self._calibrated_changes == self._changes

    def train_step(self) -> None:
        """Learn a batch of pending examples or, if there are none, take a step of calibration."""
        if self.examples.pending:
            self._learn_batch()
        elif next(self._calibration_steps, "finished"):
            self._calibration_steps = self._calibrate()

    def tag(self, messages: Sequence[Message]) -> list[Tag] | None:
        """None if the model knows fewer than two labels."""
        while self.examples.pending:
            self._learn_batch()
        if len(self._estimator.labels) < 2:
            return None
        if self._changes - self._calibrated_changes > STALE_SHARE * self._size:
            self._calibration_steps = self._calibrate()
            while not self.trained:
                self.train_step()
        characters = MAX_CHARACTERS_TIMES_LABELS // len(self._estimator.labels)
        limit = min(characters, self._options.max_text_characters)
        document_of = self._estimator.document_of
        documents = [document_of(message.text, message.fields, limit) for message in messages]
        tags: list[Tag] = []
        for batch in _batches(documents, min(characters // 2, TAGGING_BATCH)):
            tags += self._tags(messages[batch], self._estimator.predict(documents[batch]))
        return tags

    def _calibrate(self) -> Iterator[None]:
        changes = self._changes
        if len(self._estimator.labels) > 1:
            yield from self._estimator.calibrate()
        self._calibrated_changes = changes

    def _learn_batch(self) -> None:
        examples = list(self.examples.take_pending(LEARNING_BATCH))
        self._estimator.learn(examples)
        self._changes += sum(abs(copies) for _, _, copies in examples)
        self._size += sum(copies for _, _, copies in examples)
        self._by_label = None

    def _tags(self, messages: Sequence[Message], predictions: Predictions) -> Iterator[Tag]:
        if self._by_label is None:
            names = np.array(self._estimator.labels, object)
            self._by_label = names, np.array([self._threshold(label) for label in names])
        names, thresholds = self._by_label
        top_labels, probabilities, recognised, evidence = predictions
        sure = recognised & (probabilities[:, 0] >= thresholds[top_labels[:, 0]])
        # By rank, then by message: a few long lists are quicker to make than many short ones.
        labels, confidences = names.take(top_labels.T).tolist(), probabilities.T.tolist()
        scores = map(dict, map(zip, zip(*labels, strict=True), zip(*confidences, strict=True)))
        ids, model = [message.message_id for message in messages], repeat(self._name)
        return map(Tag, ids, model, labels[0], confidences[0], sure.tolist(), scores, evidence)

    def _threshold(self, label: str) -> float:
        """The confidence from which a tag with this label is sure."""
        size = len(self.examples.by_label[label].active)
        has_enough = min(size, self._size - size) >= self._options.sure_min_examples
        default = self._options.threshold(self._name, label)
        return self._settings.thresholds.get(label, default) if has_enough else np.inf


def _batches(documents: Sequence[str], characters: int) -> Iterator[slice]:
    """Slices of about this many characters, with at most one document for every 50 of them."""
    ends, start = list(accumulate(map(len, documents), initial=0)), 0
    while start < len(documents):
        stop = bisect_left(ends, ends[start] + characters, start + 1, len(documents))
        stop = min(stop, start + 1 + characters // 50)
        yield slice(start, stop)
        start = stop

"""One named model. It keeps an estimator in step with its examples, and makes tags."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.classify.features.formats import readable
from palate.classify.labels import Names, tally
from palate.classify.model.bayes import Bayes
from palate.classify.model.classic import Classic
from palate.classify.model.estimator import Estimator, Example, Predictions
from palate.classify.model.examples import ExampleStore, Pending, StoredExample
from palate.classify.model.multi_label import MultiLabelBayes, multi_label_tags
from palate.classify.model.vetting import vet
from palate.classify.options import TaggerOptions
from palate.records import Label, Message, Tag

# Characters in a batch. Small batches stay in the processor's cache and keep each step short.
LEARNING_BATCH, TAGGING_BATCH = 50_000, 100_000
# Scoring holds a number for each feature and label, so many labels mean less text at a time.
MAX_CHARACTERS_TIMES_LABELS = 10_000_000
# Once this share of the examples has changed, tagging trains without waiting for `train_step`.
STALE_SHARE = 0.25


class ModelSummary(Struct, frozen=True):
    examples: dict[str, int]
    """How many of its own examples count, by label."""
    megabytes: float
    """What they take of `max_model_megabytes`."""
    ignored_users: list[str] = []
    """Those whose labels do not count, because they make the model worse."""


class Model:
    def __init__(self, name: str, options: TaggerOptions, multi_label: bool) -> None:
        self.multi_label = multi_label
        self._name, self._options = name, options
        single = Classic if options.tagger == "classic" else Bayes
        self._new_estimator = MultiLabelBayes if multi_label else single
        self._estimator: Estimator = self._new_estimator()
        budget = round(options.max_model_megabytes * 1e6)
        self.examples = ExampleStore(budget, multi_label, self._new_estimator is Bayes)
        self._pending: Pending = {}
        self.examples.subscribe(self._pending)
        self._base: Model | None = None
        self._thresholds: dict[str, float] = {}
        self._size, self._label_sizes = 0, Counter[str]()  # of the examples in the estimator
        self._calibrated_changes = 0.0  # how many of `_changes` the calibration reflects
        self._training = self._train()
        # Each label's name and threshold, kept until one of them may have changed.
        self._by_label: tuple[NDArray[np.object_], NDArray[np.float64]] | None = None

    def set_thresholds(self, thresholds: dict[str, float]) -> None:
        self._thresholds, self._by_label = thresholds, None

    def set_base(self, base: "Model | None") -> None:
        """Learn the base's own examples too, as they come and go."""
        if base is not self._base:
            if self._base:
                self._base.examples.unsubscribe(self._pending)
            if base:
                base.examples.subscribe(self._pending)
            self._base, self._calibrated_changes, self._training = base, -math.inf, self._train()

    def put(self, key: str, names: Names, label: Label) -> None:
        text, fields = readable(label.text, label.fields, label.format)
        document = self._estimator.document_of(text, fields, self._options.max_text_characters)
        # The reference tagger treats every teacher alike.
        user = None if self._new_estimator is Classic else label.user_id
        timestamp = math.inf if label.timestamp is None else label.timestamp
        self.examples.put(key, StoredExample(names, document, user, timestamp))

    def summary(self) -> ModelSummary:
        examples = self.examples
        sizes = {label: examples.counted[label] for label in sorted(examples.labels)}
        ignored = sorted(user for user, passed in examples.verdicts.items() if not passed)
        return ModelSummary(sizes, examples.active_bytes / 1e6, ignored)

    @property
    def trained(self) -> bool:
        return not self._pending and self._calibrated_changes == self._changes()

    def train_step(self) -> None:
        """Take a step of vetting, learning or calibration."""
        if next(self._training, "finished"):
            self._training = self._train()

    def tag(self, messages: Sequence[Message]) -> list[Tag] | None:
        """None if the model knows fewer than two labels."""
        if self._base:
            self._base._train_if_stale()
        self._train_if_stale()
        while self._pending:
            self._learn_batch()
        if len(self._estimator.labels) < 2:
            return None
        characters = MAX_CHARACTERS_TIMES_LABELS // len(self._estimator.labels)
        limit = min(characters, self._options.max_text_characters)
        document_of = self._estimator.document_of
        documents = [document_of(message.text, message.fields, limit) for message in messages]
        tags: list[Tag] = []
        for batch in _batches(documents, min(characters // 2, TAGGING_BATCH)):
            tags += self._tags(messages[batch], self._estimator.predict(documents[batch]))
        return tags

    def _stores(self) -> list[ExampleStore]:
        return [self.examples, self._base.examples] if self._base else [self.examples]

    def _changes(self) -> int:
        return sum(store.changes for store in self._stores())

    def _train_if_stale(self) -> None:
        size = sum(store.active_examples for store in self._stores())
        if self._changes() - self._calibrated_changes > STALE_SHARE * size:
            self._training = self._train()
            while not self.trained:
                self.train_step()

    def _train(self) -> Iterator[None]:
        examples, changes, verdicts = self.examples, self._changes(), {}
        if heavy := examples.heavy_users():
            verdicts = yield from vet(examples.active(), heavy, self._new_estimator)
        changes += examples.set_verdicts(verdicts)
        while self._pending:
            self._learn_batch()
            yield
        if len(self._estimator.labels) > 1:
            true_sizes = sum((store.true_sizes() for store in self._stores()), Counter[str]())
            yield from self._estimator.calibrate(true_sizes)
        self._calibrated_changes, self._by_label = changes, None

    def _learn_batch(self) -> None:
        examples: list[Example] = []
        characters = 0
        while self._pending and characters < LEARNING_BATCH:
            (names, document), copies = self._pending.popitem()
            examples.append((names, document, copies))
            characters += len(document) + 10  # an empty document takes time too
            self._size += copies
            tally(self._label_sizes, names, copies)
        self._estimator.learn(examples)
        self._by_label = None

    def _tags(self, messages: Sequence[Message], predictions: Predictions) -> Iterator[Tag]:
        if self._by_label is None:
            names = np.array(self._estimator.labels, object)
            self._by_label = names, np.array([self._threshold(label) for label in names])
        names, thresholds = self._by_label
        ids, model = [message.message_id for message in messages], repeat(self._name)
        if self.multi_label:
            return multi_label_tags(ids, self._name, predictions, names, thresholds)
        top_labels, probabilities, may_be_sure, evidence, _ = predictions
        sure = may_be_sure & (probabilities[:, 0] >= thresholds[top_labels[:, 0]])
        # By rank, then by message: a few long lists are quicker to make than many short ones.
        labels, confidences = names.take(top_labels.T).tolist(), probabilities.T.tolist()
        if len(labels) == 2:  # the commonest case, and a literal is several times quicker
            scores = [{a: p, b: q} for a, b, p, q in zip(*labels, *confidences, strict=True)]
        else:
            by_message = zip(*labels, strict=True), zip(*confidences, strict=True)
            scores = list(map(dict, map(zip, *by_message)))
        return map(Tag, ids, model, labels[0], confidences[0], sure.tolist(), scores, evidence)

    def _threshold(self, label: str) -> float:
        """The confidence from which a tag with this label is sure."""
        size, options = self._label_sizes[label], self._options
        if min(size, self._size - size) < options.sure_min_examples:
            return np.inf
        chosen = self._thresholds.get(label, options.threshold(self._name, label))
        fitted = max(options.sure_confidence, self._estimator.thresholds.get(label, 0.0))
        return fitted if chosen is None else chosen


def _batches(documents: Sequence[str], characters: int) -> Iterator[slice]:
    """Slices of about this many characters, with at most one document for every 50 of them."""
    ends, start = list(accumulate(map(len, documents), initial=0)), 0
    while start < len(documents):
        stop = bisect_left(ends, ends[start] + characters, start + 1, len(documents))
        stop = min(stop, start + 1 + characters // 50)
        yield slice(start, stop)
        start = stop

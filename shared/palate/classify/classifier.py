"""One model for library users: the worker's tagger, without the records."""

from collections.abc import Iterable
from itertools import count
from typing import TypeVar

from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import Fields, InvalidRecord, Label, Message, Tag

T = TypeVar("T")


class Classifier:
    """Learns from labelled texts, at once or one by one, and tags others.

    >>> classifier = Classifier()
    >>> classifier.learn(["Win cash now", "Lunch at noon?"], ["spam", "ham"])
    >>> tag = classifier.tag("You could WIN")
    >>> tag.label, tag.evidence
    ('spam', ['win'])
    """

    def __init__(self, options: TaggerOptions | None = None) -> None:
        self._tagger = Tagger(options)
        self._ids = map(str, count())

    def learn(
        self,
        texts: Iterable[str],
        labels: Iterable[str],
        fields: Iterable[Fields | None] | None = None,
    ) -> None:
        """Add examples and calibrate. Tags are then those of a worker with the same labels."""
        texts = _texts(texts)
        labels = _labels(_one_each(texts, "labels", labels))
        self._apply(list(map(Label, self._ids, labels, texts, _fields(texts, fields))))
        while not self._tagger.trained:
            self._tagger.train_step()

    def learn_one(self, text: str, label: str, fields: Fields | None = None) -> None:
        """Add an example quickly. It counts at once; calibration follows as the model grows."""
        self._apply([Label(next(self._ids), _labels([label])[0], _texts([text])[0], fields)])

    def tag(self, text: str, fields: Fields | None = None) -> Tag:
        return self.tag_all([text], [fields])[0]

    def tag_all(
        self, texts: Iterable[str], fields: Iterable[Fields | None] | None = None
    ) -> list[Tag]:
        """Much faster than tagging one by one. A tag's `message_id` is its text's position."""
        texts = _texts(texts)
        messages = map(Message, map(str, count()), texts, _fields(texts, fields))
        return self._tagger.tag(list(messages))

    def _apply(self, labels: list[Label]) -> None:
        refused = self._tagger.apply([(n, label.key, label) for n, label in enumerate(labels)])
        for position, reason in refused.items():
            raise InvalidRecord(
                f"{len(refused)} of {len(labels)} examples were not learned, "
                f"first number {position}: {reason}"
            )


def _texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("expected several texts: for a single one, use `learn_one` or `tag`")
    texts = list(texts)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text number {position} must be a string, not {text!r:.60}")
    return texts


def _labels(labels: list[str]) -> list[str]:
    for position, label in enumerate(labels):
        if label in (None, "") or label != label:  # an empty cell of a data frame is NaN
            raise ValueError(f"label number {position} is missing: leave that example out")
    return labels


def _fields(texts: list[str], fields: Iterable[Fields | None] | None) -> list[Fields | None]:
    return [None] * len(texts) if fields is None else _one_each(texts, "fields", fields)


def _one_each(texts: list[str], name: str, values: Iterable[T]) -> list[T]:
    listed = list(values)
    if len(listed) != len(texts):
        raise ValueError(f"there are {len(texts)} texts but {len(listed)} {name}")
    return listed

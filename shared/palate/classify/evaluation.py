"""How well a tagger does on labels that it has not seen."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from palate.classify.labels import Names, names_of
from palate.classify.options import TaggerOptions
from palate.classify.settings import ModelSettings
from palate.classify.tagger import Tagger
from palate.records import InvalidRecord, Label, Message, Tag

CALIBRATION_BINS = 10
HIGH_CONFIDENCE = 0.99


class Answer(NamedTuple):
    right: Names
    given: Names
    tag: Tag

    @property
    def is_right(self) -> bool:
        return self.right == self.given


class LabelReport(Struct, frozen=True):
    """Precision is None if the label was never predicted, and recall if no example has it."""

    examples: int
    precision: float | None
    recall: float | None


class Group(Struct, frozen=True):
    """Some of the answers. With none in it, a group has no accuracy or confidence."""

    answers: int
    accuracy: float | None
    confidence: float | None


class CalibrationBin(Group, frozen=True):
    """The answers whose confidence is from `low` up to `high`."""

    low: float
    high: float


class Report(Struct, frozen=True):
    """Rates are fractions. `confusion[right][given]` counts answers, and omits zeros.

    With several labels on a message, an answer is right only if all are, and `confusion` joins them
    with `|`. `micro_f1` gives credit for each.
    """

    examples: int
    errors: int
    error: float
    micro_f1: float
    labels: dict[str, LabelReport]
    confusion: dict[str, dict[str, int]]
    calibration: list[CalibrationBin]
    expected_calibration_error: float
    at_99: Group
    sure: Group


def evaluate(
    train: Sequence[Label], test: Sequence[Label], options: TaggerOptions | None = None
) -> Report:
    """Learn `train` as a worker would, and tag `test`."""
    return _report(_answers(_latest_labels(train), test, options))


def cross_validate(
    labels: Sequence[Label], options: TaggerOptions | None = None, folds: int = 5
) -> Report:
    """Tag each of `folds` seeded, stratified parts after learning the others."""
    live = _latest_labels(labels)  # a message that was labelled twice must not be on both sides
    if not 2 <= folds <= len(live):
        raise ValueError(f"folds must be from 2 to the number of labels, {len(live)}, not {folds}")
    order = random.Random(0).sample(range(len(live)), len(live))
    order.sort(key=lambda index: (live[index].model, names_of(live[index])))
    answers = []
    for fold in range(folds):
        held_out = set(order[fold::folds])
        train = [label for index, label in enumerate(live) if index not in held_out]
        answers += _answers(train, [live[index] for index in sorted(held_out)], options)
    return _report(answers)


def _latest_labels(labels: Sequence[Label]) -> list[Label]:
    """Each message's last label, in order, as in a compacted topic."""
    last = {label.key: index for index, label in enumerate(labels)}
    return [labels[index] for index in sorted(last.values())]


def _answers(
    train: Sequence[Label], test: Sequence[Label], options: TaggerOptions | None
) -> list[Answer]:
    tagger = Tagger(options)
    for model in {label.model for label in (*train, *test) if len(names_of(label)) != 1}:
        tagger.configure(model, ModelSettings(multi_label=True))
    refused = tagger.apply([(offset, label.key, label) for offset, label in enumerate(train)])
    for offset, reason in refused.items():
        raise InvalidRecord(f"message {train[offset].message_id!r} cannot be learned: {reason}")
    while not tagger.trained:
        tagger.train_step()
    tags = tagger.tag([Message(x.message_id, x.text, x.fields, x.model, x.format) for x in test])
    for tag in tags:
        if tag.reason:
            raise ValueError(f"model {tag.model!r} cannot be evaluated: {tag.reason}")
    given = [[str(tag.label)] if tag.labels is None else sorted(tag.labels) for tag in tags]
    return list(map(Answer, map(names_of, test), map(tuple, given), tags))


def _report(answers: list[Answer]) -> Report:
    if not answers:
        raise ValueError("there are no labels to test on")
    rights = Counter(name for x in answers for name in x.right)
    givens = Counter(name for x in answers for name in x.given)
    hits = Counter(name for x in answers for name in x.given if name in x.right)
    pairs = Counter(("|".join(x.right), "|".join(x.given)) for x in answers)
    confusion: dict[str, dict[str, int]] = {name: {} for name in sorted(chain(*pairs))}
    for (right, given), count in sorted(pairs.items()):
        confusion[right][given] = count
    errors = sum(not x.is_right for x in answers)
    calibration = _calibration(answers)
    gap = sum(x.answers * abs((x.accuracy or 0) - (x.confidence or 0)) for x in calibration)
    return Report(
        examples=len(answers),
        errors=errors,
        error=errors / len(answers),
        micro_f1=2 * hits.total() / max(1, rights.total() + givens.total()),
        labels={
            name: LabelReport(
                examples=rights[name],
                precision=hits[name] / givens[name] if givens[name] else None,
                recall=hits[name] / rights[name] if rights[name] else None,
            )
            for name in sorted(rights | givens)
        },
        confusion=confusion,
        calibration=calibration,
        expected_calibration_error=gap / len(answers),
        at_99=Group(*_measure([x for x in answers if x.tag.confidence >= HIGH_CONFIDENCE])),
        sure=Group(*_measure([x for x in answers if x.tag.sure])),
    )


def _calibration(answers: list[Answer]) -> list[CalibrationBin]:
    bins: list[list[Answer]] = [[] for _ in range(CALIBRATION_BINS)]
    for answer in answers:
        index = min(int(answer.tag.confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        bins[index].append(answer)
    return [
        CalibrationBin(*_measure(members), index / CALIBRATION_BINS, (index + 1) / CALIBRATION_BINS)
        for index, members in enumerate(bins)
    ]


def _measure(answers: list[Answer]) -> tuple[int, float | None, float | None]:
    if not answers:
        return 0, None, None
    accuracy = fmean(x.is_right for x in answers)
    return len(answers), accuracy, fmean(x.tag.confidence for x in answers)

"""How well a tagger does on labels that it has not seen."""

import random
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from palate.classify.options import TaggerOptions
from palate.classify.tagger import Tagger
from palate.records import InvalidRecord, Label, Message, Tag

CALIBRATION_BINS = 10
HIGH_CONFIDENCE = 0.99

Answer = tuple[str, Tag]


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
    """Rates are fractions. `confusion[right][given]` counts answers, and omits zeros."""

    examples: int
    errors: int
    error: float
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
    order.sort(key=lambda index: (live[index].model, live[index].label))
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
    refused = tagger.apply([(offset, label.key, label) for offset, label in enumerate(train)])
    for offset, reason in refused.items():
        raise InvalidRecord(f"message {train[offset].message_id!r} cannot be learned: {reason}")
    while not tagger.trained:
        tagger.train_step()
    tags = tagger.tag([Message(x.message_id, x.text, x.fields, x.model, x.format) for x in test])
    for tag in tags:
        if tag.label is None:
            raise ValueError(f"model {tag.model!r} cannot be evaluated: {tag.reason}")
    return [(label.label, tag) for label, tag in zip(test, tags, strict=True)]


def _report(answers: list[Answer]) -> Report:
    if not answers:
        raise ValueError("there are no labels to test on")
    pairs = Counter((right, str(tag.label)) for right, tag in answers)
    rights = Counter(right for right, _ in answers)
    givens = Counter(str(tag.label) for _, tag in answers)
    confusion: dict[str, dict[str, int]] = {name: {} for name in sorted(rights | givens)}
    for (right, given), count in sorted(pairs.items()):
        confusion[right][given] = count
    errors = sum(right != tag.label for right, tag in answers)
    calibration = _calibration(answers)
    gap = sum(x.answers * abs((x.accuracy or 0) - (x.confidence or 0)) for x in calibration)
    return Report(
        examples=len(answers),
        errors=errors,
        error=errors / len(answers),
        labels={
            name: LabelReport(
                examples=rights[name],
                precision=pairs[name, name] / givens[name] if givens[name] else None,
                recall=pairs[name, name] / rights[name] if rights[name] else None,
            )
            for name in confusion
        },
        confusion=confusion,
        calibration=calibration,
        expected_calibration_error=gap / len(answers),
        at_99=Group(*_measure([x for x in answers if x[1].confidence >= HIGH_CONFIDENCE])),
        sure=Group(*_measure([x for x in answers if x[1].sure])),
    )


def _calibration(answers: list[Answer]) -> list[CalibrationBin]:
    bins: list[list[Answer]] = [[] for _ in range(CALIBRATION_BINS)]
    for answer in answers:
        bins[min(int(answer[1].confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)].append(answer)
    return [
        CalibrationBin(*_measure(members), index / CALIBRATION_BINS, (index + 1) / CALIBRATION_BINS)
        for index, members in enumerate(bins)
    ]


def _measure(answers: list[Answer]) -> tuple[int, float | None, float | None]:
    if not answers:
        return 0, None, None
    accuracy = fmean(right == tag.label for right, tag in answers)
    return len(answers), accuracy, fmean(tag.confidence for _, tag in answers)

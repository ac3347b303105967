"""Decides whether to learn from a user who has given many labels.

The test is "reject on negative impact" (RONI): a user fails if learning their examples makes a
model clearly worse at the other teachers' examples.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable
from itertools import accumulate, takewhile
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from palate.classify.model.estimator import Estimator, Example
from palate.classify.model.examples import StoredExample, cost

Examples = list[StoredExample]

# Rises in the others' mean error that fail a user: one who contradicts them, and any other.
CONTRADICTING_TOLERANCE, TOLERANCE = 0.002, 0.015
STANDARD_ERRORS = 2  # a smaller rise may be chance
# A user contradicts the others if the others' model has an error above CONFIDENT_ERROR on a share
# of the user's examples that is CONTRADICTED_SHARE higher than on their own.
CONFIDENT_ERROR, CONTRADICTED_SHARE = 0.64, 0.05
# Limits on the sample of all teachers, and on that of the user who is vetted.
SAMPLE_EXAMPLES, SAMPLE_CHARACTERS = 3000, 600_000
# A few corrections contradict the teacher whom they correct. So the first teacher is vetted only
# once the others have given as many examples, or this many.
EXAMPLES_TO_VET_FIRST_TEACHER = 1000


def vet(
    examples: Iterable[StoredExample], heavy: set[str], new_estimator: Callable[[], Estimator]
) -> Generator[None, None, dict[str, bool]]:
    """Whether each heavy user passes, found in short steps."""
    by_teacher: defaultdict[str | None, Examples] = defaultdict(list)
    for example in sorted(examples, key=attrgetter("position")):
        by_teacher[example.user if example.user in heavy else None].append(example)
    yield
    # No one user may be most of the sample that the others are judged by.
    most = sorted([0, *map(len, by_teacher.values())])[-2]
    capped = [_sample(own, most if user else len(own)) for user, own in by_teacher.items()]
    sample = _within_limits([example for own in capped for example in own])
    known, tests, estimator = sample[::2], sample[1::2], new_estimator()
    _learn(estimator, known, 1)

    verdicts, first = {}, next(iter(by_teacher))
    sizes = {user: sum(cost(x.document) for x in own) for user, own in by_teacher.items()}
    # The latest to arrive goes first, so of two who contradict each other, the earlier stays.
    for user in filter(None, reversed(by_teacher)):
        yield
        own, verdicts[user] = by_teacher[user], True
        others = sum(len(by_teacher[other]) for other in sizes if other != user)
        if user == first and others < min(len(own), EXAMPLES_TO_VET_FIRST_TEACHER):
            continue
        own_known = [x for x in known if x.user == user]
        rest = [x for x in known if x.user != user], [x for x in tests if x.user != user]
        _learn(estimator, own_known, -1)
        if len(estimator.labels) > 1 and all(rest):
            is_most = 2 * sizes[user] > sum(sizes.values())
            verdicts[user] = yield from _passes(estimator, own, *rest, is_most)
        if verdicts[user]:
            _learn(estimator, own_known, 1)
        else:
            known, tests = rest
            del sizes[user]
    return verdicts


def _passes(
    estimator: Estimator, own: Examples, known: Examples, tests: Examples, is_most: bool
) -> Generator[None, None, bool]:
    """Vet one user's examples, with an estimator that has learned `known`. It is left as it was."""
    sample, labels = _within_limits(own), set(estimator.labels)
    copies = round(len(own) / len(sample))
    # Leave out copies of the test examples, whose gain would hide any harm.
    answers = {(example.names, example.document) for example in tests}
    sample = [example for example in sample if (example.names, example.document) not in answers]
    before = _errors(estimator, tests)
    yield
    _learn(estimator, sample, copies)
    rise = _significant_rise(_errors(estimator, tests) - before, tests)
    _learn(estimator, sample, -copies)
    if rise <= CONTRADICTING_TOLERANCE:
        return True
    if comparable := [example for example in sample if labels.issuperset(example.names)]:
        contradicted = np.mean(_errors(estimator, comparable) > CONFIDENT_ERROR)
        if contradicted > np.mean(before > CONFIDENT_ERROR) + CONTRADICTED_SHARE:
            return False
    if rise <= TOLERANCE:
        return True

    # Honest examples of one label shift every score, which calibration undoes. So try that too.
    calibrated, errors = type(estimator)(), []
    sizes = Counter(name for example in known for name in example.names)
    for examples, times in (known, 1), (sample, copies):
        _learn(calibrated, examples, times)
        yield from calibrated.calibrate(sizes)
        errors.append(_errors(calibrated, tests))
    if is_most:  # a user who gave most of the examples must improve the model
        return _significant_rise(errors[0] - errors[1], tests) > 0
    return _significant_rise(errors[1] - errors[0], tests) <= TOLERANCE


def _significant_rise(rises: NDArray[np.float64], tests: Examples) -> float:
    """The mean, or 0 if it may be chance. Every label weighs the same, so a rare one shows."""
    sizes = Counter(example.names[:1] for example in tests)
    weights = np.array([1 / (sizes[example.names[:1]] * len(sizes)) for example in tests])
    mean = float(weights @ rises)
    return mean if mean > STANDARD_ERRORS * np.linalg.norm(weights * (rises - mean)) else 0.0


def _errors(estimator: Estimator, tests: Examples) -> NDArray[np.float64]:
    """Half of each example's Brier score."""
    predictions = estimator.predict([example.document for example in tests])
    names = np.array(estimator.labels, object).take(predictions.top_labels).tolist()
    is_right = [[name in x.names for name in row] for x, row in zip(tests, names, strict=True)]
    chances, rights = predictions.probabilities, [len(example.names) for example in tests]
    return np.asarray(((chances * (chances - 2 * np.array(is_right))).sum(axis=1) + rights) / 2)


def _learn(estimator: Estimator, examples: Examples, copies: int) -> None:
    batch: list[Example] = [(example.names, example.document, copies) for example in examples]
    if batch:
        estimator.learn(batch)


def _sample(examples: Examples, count: int) -> Examples:
    """A random sample, and the same on every worker."""
    return random.Random(len(examples)).sample(examples, min(count, len(examples), SAMPLE_EXAMPLES))


def _within_limits(examples: Examples) -> Examples:
    sample = _sample(examples, SAMPLE_EXAMPLES)
    ends = accumulate(len(example.document) for example in sample)
    return sample[: 1 + len(list(takewhile(lambda end: end < SAMPLE_CHARACTERS, ends)))]

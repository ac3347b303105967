"""Precision and recall on live traffic, from the few messages that get a label.

Moderators label many of the unsure tags and few of the sure ones. So each reviewed message stands
for its stratum's tags divided by its stratum's reviews, which is post-stratification.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from scipy.special import fdtri

from palate.moderation.strata import SURE, Stratum

TAIL = 0.025  # on each side of an interval
# There is no estimate until the strata with a review hold this share of the tags concerned.
MIN_COVERAGE = 0.9


class Outcome(NamedTuple):
    """A message's tag before it was learned, and its right labels."""

    day: int
    predicted: Stratum
    labels: tuple[str, ...]
    reviewed: bool


class Interval(Struct):
    """A share and its 95% interval. `estimate` is null while too little has been labelled."""

    estimate: float | None
    low: float
    high: float


class Accuracy(Struct):
    precision: Interval
    sure_precision: Annotated[Interval, Meta(description="Of the sure tags alone")]
    recall: Interval


class LabelQuality(Accuracy):
    """Its own intervals are from the review queue, weighted to stand for all the traffic."""

    label: str
    tagged: int
    sure_share: float | None
    volunteered: Annotated[Accuracy, Meta(description="From the other labels, unweighted")]


class Quality(Struct):
    model: str
    days: int
    tagged: int
    sure_share: float | None
    reviewed: Annotated[int, Meta(description="Labelled messages that were in the review queue")]
    volunteered: Annotated[int, Meta(description="Other messages that were scored and labelled")]
    labels: list[LabelQuality]


def quality(
    model: str, days: range, volumes: Mapping[Stratum, int], outcomes: Mapping[Outcome, int]
) -> Quality:
    """`volumes` counts the tags of these days, which are numbered from the epoch."""
    recent = {outcome: n for outcome, n in outcomes.items() if outcome.day >= days.start}
    reviewed = {outcome: n for outcome, n in recent.items() if outcome.reviewed}
    volunteered = {outcome: n for outcome, n in recent.items() if not outcome.reviewed}
    weighted, unweighted = _Sample(reviewed, volumes), _Sample(volunteered, _sizes(volunteered))
    by_label: dict[str, dict[Stratum, int]] = defaultdict(dict)
    for stratum, volume in volumes.items():
        for name in stratum.labels:
            by_label[name][stratum] = volume
    names = {name for o in recent for name in (*o.labels, *o.predicted.labels)} | by_label.keys()
    labels = [
        LabelQuality(
            *weighted.intervals(name),
            name,
            *_volume_and_sure_share(by_label[name]),
            Accuracy(*unweighted.intervals(name)),
        )
        for name in sorted(names)
    ]
    counts = sum(reviewed.values()), sum(volunteered.values())
    return Quality(model, len(days), *_volume_and_sure_share(volumes), *counts, labels)


@dataclass(slots=True)
class _Total:
    """A sum of weights, and of their squares, which is its variance."""

    value: float = 0
    variance: float = 0

    def add(self, weight: float, times: int) -> None:
        self.value += weight * times
        self.variance += weight * weight * times


@dataclass(slots=True)
class _Tags:
    """Some of the traffic: how much, how much in strata with no review, and its top weight."""

    volume: float = 0
    unseen: float = 0
    heaviest: float = 0

    def add(self, volume: int, reviews: int) -> None:
        self.volume += volume
        if reviews:
            self.heaviest = max(self.heaviest, volume / reviews)
        else:
            self.unseen += volume

    @property
    def is_covered(self) -> bool:
        return self.unseen <= (1 - MIN_COVERAGE) * self.volume


class _Sample:
    """Labelled messages, weighted to stand for these volumes."""

    def __init__(self, outcomes: Mapping[Outcome, int], volumes: Mapping[Stratum, int]) -> None:
        sizes = _sizes(outcomes)
        self._all = _Tags()
        # By label, and by whether only its sure tags are counted.
        self._tags: dict[tuple[str, bool], _Tags] = defaultdict(_Tags)
        self._right: dict[tuple[str, bool], _Total] = defaultdict(_Total)
        self._wrong: dict[tuple[str, bool], _Total] = defaultdict(_Total)
        self._missed: dict[str, _Total] = defaultdict(_Total)
        for stratum, volume in volumes.items():
            for tags in (self._all, *(self._tags[key] for key in _keys(stratum))):
                tags.add(volume, sizes[stratum])
        weights = {stratum: volumes.get(stratum, 0) / size for stratum, size in sizes.items()}
        self._heaviest_first = sorted(weights.items(), key=lambda pair: -pair[1])
        for (_, stratum, labels, _), times in outcomes.items():
            for key in _keys(stratum):
                (self._right if key[0] in labels else self._wrong)[key].add(weights[stratum], times)
            for name in set(labels).difference(stratum.labels):
                self._missed[name].add(weights[stratum], times)

    def intervals(self, name: str) -> tuple[Interval, Interval, Interval]:
        """The label's precision, that of its sure tags, and its recall."""
        own = self._tags[name, False]
        heaviest = next((w for s, w in self._heaviest_first if name not in s.labels), 0)
        others = _Tags(self._all.volume - own.volume, self._all.unseen - own.unseen, heaviest)
        recall = _interval(self._right[name, False], own, self._missed[name], others)
        return self._precision((name, False)), self._precision((name, True)), recall

    def _precision(self, key: tuple[str, bool]) -> Interval:
        return _interval(self._right[key], self._tags[key], self._wrong[key], self._tags[key])


def _interval(hits: _Total, hits_from: _Tags, misses: _Total, misses_from: _Tags) -> Interval:
    """For hits / (hits + misses), given the tags among which each can be found."""
    total = hits.value + misses.value
    is_known = total > 0 and hits_from.is_covered and misses_from.is_covered
    low, high = _lowest(hits, misses, misses_from), 1 - _lowest(misses, hits, hits_from)
    estimate = round(hits.value / total, 4) if is_known else None
    return Interval(estimate, round(low, 4), round(high, 4))


def _lowest(part: _Total, rest: _Total, rest_from: _Tags) -> float:
    """The lower bound of part / (part + rest). With equal weights it is Clopper and Pearson's.

    Each sum is taken as gamma-distributed, so that their ratio has an F distribution. As in Fay
    and Feuer's interval, the rest gets one more of the heaviest messages that could have been in
    it. It also gets every tag of a stratum with no review.
    """
    if not part.value:
        return 0.0
    value = rest.value + rest_from.heaviest + rest_from.unseen
    variance = rest.variance + rest_from.heaviest**2
    if not variance:  # nothing that could be in the rest has been seen, so assume one like these
        weight = part.variance / part.value
        value, variance = value + weight, weight**2
    freedom = 2 * part.value**2 / part.variance, 2 * value**2 / variance
    odds = part.value / value * float(fdtri(*freedom, TAIL))
    return odds / (1 + odds)


def _keys(stratum: Stratum) -> Iterable[tuple[str, bool]]:
    return [(name, only) for name in stratum.labels for only in {False, stratum.band == SURE}]


def _sizes(outcomes: Mapping[Outcome, int]) -> Counter[Stratum]:
    sizes: Counter[Stratum] = Counter()
    for outcome, times in outcomes.items():
        sizes[outcome.predicted] += times
    return sizes


def _volume_and_sure_share(volumes: Mapping[Stratum, int]) -> tuple[int, float | None]:
    total = sum(volumes.values())
    sure = sum(volume for stratum, volume in volumes.items() if stratum.band == SURE)
    return total, round(sure / total, 4) if total else None

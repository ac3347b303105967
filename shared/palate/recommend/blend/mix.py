"""From features to a score: a weighted sum, bent by one small hidden layer, learned online.

Each example asks which of ten candidates the user liked, so a score is a log of odds.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from palate.recommend.blend.features import FEATURES, GROUPS, LEADS, LEARNED, Feature, Features
from palate.recommend.blend.lessons import EXAMPLE, RIVALS
from palate.recommend.blend.options import SIGNALS

Scores = NDArray[np.float32]

# Before anything is learned, lists are led by content and by declared links.
PRIOR = {
    Feature.COSINE: 2.0,
    Feature.NOVELTY: 0.2,
    Feature.NEAR: 0.4,
    Feature.LINKED: 1.0,
    Feature.TRENDING: 1.0,
}
# Likes alone would bury what nobody has found yet. This is added to what they teach.
DISCOVERY = 2.0

HIDDEN = 16
# Each step learns from the newest examples and from older ones, drawn from the last KEPT.
NEWEST, OLDER, KEPT = 8, 24, 2048
LEARNING_RATE = 0.1
# Adagrad's sums fade by this at each step, so that the mix never stops adapting.
FADE = 0.9995
# Rivals are drawn by a flattened softmax, so that the hard ones come up most but not alone.
FLATTENING = 0.7

STATE = np.dtype(
    [
        ("seen", "<i8"),
        # Row 0 is the weighted sum and each other row a hidden unit, with its output weight last.
        ("weights", "<f4", (1 + HIDDEN, LEARNED + 1)),
        ("squares", "<f4", (1 + HIDDEN, LEARNED + 1)),
        ("examples", EXAMPLE, (KEPT,)),
    ]
)


class Mix:
    def __init__(self, pinned: Mapping[str, float]) -> None:
        self.state = np.zeros((), STATE)
        weights = self.state["weights"]
        weights[0, list(PRIOR)] = list(PRIOR.values())
        # A fixed scatter in place of a random one, whose stream could change with numpy.
        scatter = np.arange(HIDDEN * LEARNED).reshape(HIDDEN, LEARNED) ** 2 * 0.618034 % 1
        weights[1:, :LEARNED] = 0.7 * (scatter - 0.5)
        weights[1:, LEARNED] = 0.01 * (-1) ** np.arange(HIDDEN)
        self.state["squares"] = 1

        self._pinned = pinned
        self._free = np.ones(FEATURES, np.float32)
        self._fixed = np.zeros(FEATURES, np.float32)
        self._fixed[Feature.UNDISCOVERED] = DISCOVERY
        for signal, weight in pinned.items():
            self._free[GROUPS[signal]], self._fixed[LEADS[signal]] = 0, weight
        self._masks = np.ones((1 + len(SIGNALS), 1, FEATURES), np.float32)
        for mask, signal in zip(self._masks[1:], SIGNALS, strict=True):
            mask[:, GROUPS[signal]] = 0
        self.prepare()

    def prepare(self) -> None:
        """Lay out `state` for scoring. Call it after any change."""
        weights = self.state["weights"]
        self._layer = np.zeros((1 + HIDDEN, FEATURES), np.float32)
        self._layer[:, :LEARNED] = weights[:, :LEARNED] * self._free[:LEARNED]
        self._outputs = weights[:, LEARNED].copy()
        self._outputs[0] = 1
        self._served = self._layer.copy()
        self._served[0] += self._fixed
        self._ablated = self._served * self._masks

    def scores(self, features: Features) -> Scores:
        return self._outputs @ _units(self._served, features)

    def gains(self, features: Features) -> Scores:
        """How much lower each score would be without each signal: (profiles, signals, items)."""
        scores = self._outputs @ _units(self._ablated, features[:, None])
        return scores[:, :1] - scores[:, 1:]

    def weights(self) -> dict[str, float]:
        """For each signal, the pinned weight that comes closest to what it does now."""
        recent = _features_of(self.state["examples"][: self.state["seen"]])
        plain = np.eye(FEATURES, dtype=np.float32)[None]
        weights = {}
        for position, signal in enumerate(SIGNALS):
            lead = LEADS[signal]
            features = recent if len(recent) >= NEWEST and recent[:, lead].any() else plain
            levels, gains = features[:, lead], self.gains(features)[:, position]
            weights[signal] = round(float((levels * gains).sum() / (levels**2).sum()), 4)
        return weights | dict(self._pinned)

    def examples(
        self, features: Features, rivals: NDArray[np.bool_], liked: NDArray[np.intp], seeds: Scores
    ) -> NDArray[np.void]:
        """Each liked candidate beside a few of its rivals. A seed is a number from 0 to 1."""
        scores = np.where(rivals, self._outputs @ _units(self._layer, features), -np.inf)
        chances = _softmax(FLATTENING * scores.astype(float))
        totals = chances.cumsum(axis=1)
        draws = (np.arange(RIVALS) + seeds[:, None]) / RIVALS * totals[:, -1:]
        drawn = (totals[:, None] <= draws[..., None]).sum(axis=2)
        profiles = np.arange(len(features))[:, None]
        examples = np.zeros(len(features), EXAMPLE)
        chosen = features[profiles, :LEARNED, np.column_stack([liked, drawn])]
        examples["features"] = chosen.transpose(0, 2, 1)
        examples["offsets"][:, 1:] = -np.log(RIVALS * chances[profiles, drawn])
        return examples

    def learn(self, examples: NDArray[np.void]) -> None:
        """Step after every NEWEST examples, so that how they were batched does not matter."""
        kept, seen = self.state["examples"], int(self.state["seen"])
        while len(examples):
            some = examples[: NEWEST - seen % NEWEST]
            kept[seen % KEPT :][: len(some)] = some
            examples, seen = examples[len(some) :], seen + len(some)
            if seen % NEWEST == 0:
                older = (seen + np.arange(min(OLDER, seen - NEWEST))) * 7919 % min(seen, KEPT)
                self._step(kept[np.concatenate([np.arange(seen - NEWEST, seen) % KEPT, older])])
        self.state["seen"] = seen

    def _step(self, examples: NDArray[np.void]) -> None:
        """One Adagrad step on the softmax loss."""
        features = _features_of(examples)
        units = _units(self._layer, features)
        errors = _softmax(self._outputs @ units + examples["offsets"])
        errors[:, 0] -= 1
        slopes = (units > 0) * self._outputs[:, None]
        slopes[:, 0] = 1
        inner = (slopes * errors[:, None] @ features.transpose(0, 2, 1)).sum(axis=0) * self._free
        outer = (units @ errors[..., None]).sum(axis=0)
        gradient = np.hstack([inner[:, :LEARNED], outer])

        squares = self.state["squares"]
        squares[...] = 1 + FADE * (squares - 1) + gradient**2
        self.state["weights"] -= LEARNING_RATE * gradient / np.sqrt(squares)
        self.prepare()


def _units(layer: Scores, features: Features) -> Scores:
    """The weighted sum, then the hidden units."""
    units = layer @ features
    np.maximum(units[..., 1:, :], 0, out=units[..., 1:, :])
    return units


def _features_of(examples: NDArray[np.void]) -> Features:
    features = np.zeros((len(examples), FEATURES, 1 + RIVALS), np.float32)
    features[:, :LEARNED] = examples["features"]
    return features


def _softmax(scores: Scores) -> Scores:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

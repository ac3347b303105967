"""From features to a score: a weighted sum, bent by one small hidden layer, learned online.

Each example asks which of ten candidates the user liked, so a score is a log of odds.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from palate.kernels.simd import Singles
from palate.recommend.blend.features import (
    FEATURES,
    GROUPS,
    LEADS,
    LEARNED,
    Feature,
    Features,
    in_blocks,
)
from palate.recommend.blend.lessons import EXAMPLE, RIVALS
from palate.recommend.blend.network import HIDDEN, WHOLE, Network, score
from palate.recommend.blend.options import SIGNALS
from palate.recommend.blend.rivals import draw_rivals

# Before anything is learned, lists are led by content and by declared links.
PRIOR = {
    Feature.COSINE: 2.0,
    Feature.NOVELTY: 0.2,
    Feature.NEAR: 0.4,
    Feature.LINKED: 1.0,
    Feature.TRENDING: 1.0,
}
# Likes alone would bury what nobody has found yet. These are added to what they teach.
BONUSES = {Feature.UNDISCOVERED: 1.25, Feature.UNREAD: 1.25}

# Each step learns from the newest examples and from older ones, drawn from the last KEPT.
NEWEST, OLDER, KEPT = 8, 8, 2048
# Features overlap, so the layer's Adagrad keeps a full matrix, inverted once in a few steps.
LAYER_RATE, LAYER_DAMPING, INVERT_EVERY = 0.8, 25.0, 8
OUTPUT_RATE, MAX_CHANGE = 0.1, 0.2
# Steps reach their full size after this many examples, so that a handful cannot undo the prior.
WARMING = 256
# Adagrad's sums fade by this at each step, so that the mix never stops adapting.
FADE = 0.9995
# The weights that are shown are worked out from at most this many examples.
SUMMARISED = 256

STATE = np.dtype(
    [
        ("seen", "<i8"),
        # Row 0 is the weighted sum and each other row a hidden unit, with its output weight last.
        ("weights", "<f4", (1 + HIDDEN, LEARNED + 1)),
        ("layer_squares", "<f8", (LEARNED, LEARNED)),
        ("layer_rates", "<f4", (LEARNED, LEARNED)),
        ("output_squares", "<f4", (1 + HIDDEN,)),
        ("examples", EXAMPLE, (KEPT,)),
    ]
)


class Mix:
    def __init__(self, pinned: Mapping[str, float]) -> None:
        self.state = np.zeros((), STATE)
        weights = self.state["weights"]
        weights[0, list(PRIOR)] = list(PRIOR.values())
        # Unlike numpy's newer generators, this one promises the same stream on every worker.
        scatter = np.random.RandomState(0).normal(0, 0.2, (HIDDEN // 2, LEARNED))
        # Units start in pairs that cancel, so that the prior is all there is.
        weights[1:, :LEARNED] = scatter.repeat(2, axis=0)
        weights[1:, LEARNED] = 0.1 * (-1) ** np.arange(HIDDEN)

        self._pinned = pinned
        self._free = np.ones(FEATURES, np.float32)
        self._fixed = np.zeros(FEATURES, np.float32)
        self._fixed[list(BONUSES)] = list(BONUSES.values())
        for signal, weight in pinned.items():
            self._free[GROUPS[signal]] = self._fixed[GROUPS[signal]] = 0
            self._fixed[LEADS[signal]] = weight
        self._masks = np.ones((1 + len(SIGNALS), 1, FEATURES), np.float32)
        for mask, signal in zip(self._masks[:WHOLE], SIGNALS, strict=True):
            mask[:, GROUPS[signal]] = 0
        self.prepare()

    def prepare(self) -> None:
        """Lay out `state` for scoring. Call it after any change."""
        weights = self.state["weights"]
        self._layer = np.zeros((1 + HIDDEN, FEATURES), np.float32)
        self._layer[:, :LEARNED] = weights[:, :LEARNED] * self._free[:LEARNED]
        outputs = weights[:, LEARNED].copy()
        outputs[0] = 1
        served = self._layer.copy()
        served[0] += self._fixed
        self.network = Network(served * self._masks, outputs)

    def gains(self, features: Features) -> tuple[Singles, Singles]:
        """How much lower each column's score would be without each signal, and the scores."""
        count = features.shape[1]
        padded = np.pad(features, [(0, 0), (0, in_blocks(count) - count)])
        scores = np.array([self._scores(layer, padded, count) for layer in self.network.layers])
        return scores[WHOLE] - scores[:WHOLE], scores[WHOLE]

    def weights(self) -> dict[str, float]:
        """For each signal, the pinned weight that comes closest to what it does now."""
        kept = self.state["examples"][: self.state["seen"]]
        examples = _features_of(kept[:: 1 + len(kept) // SUMMARISED])
        recent = examples.transpose(1, 0, 2).reshape(FEATURES, -1)
        plain = np.eye(FEATURES, dtype=np.float32)
        measures = [(features, self.gains(features)[0]) for features in (plain, recent)]
        weights = {}
        for position, signal in enumerate(SIGNALS):
            lead = LEADS[signal]
            features, gains = measures[len(examples) >= NEWEST and bool(recent[lead].any())]
            levels = features[lead]
            weights[signal] = round(float(levels @ gains[position] / (levels @ levels)), 4)
        return weights | dict(self._pinned)

    def example(self, features: Features, count: int, liked: int, seed: float) -> bytes:
        """An EXAMPLE: the liked one of `count` candidates, and rivals drawn by a seed below 1."""
        places, offsets = np.empty(1 + RIVALS, np.int64), np.empty(1 + RIVALS, np.float32)
        draw_rivals(self._scores(self._layer, features, count), liked, seed, places, offsets)
        return np.array((features[:LEARNED].take(places, axis=1), offsets), EXAMPLE).tobytes()

    def learn(self, examples: NDArray[np.void]) -> None:
        """Step after every NEWEST examples, so that how they were batched does not matter."""
        kept, seen = self.state["examples"], int(self.state["seen"])
        while len(examples):
            some = examples[: NEWEST - seen % NEWEST]
            kept[seen % KEPT :][: len(some)] = some
            examples, seen = examples[len(some) :], seen + len(some)
            if seen % NEWEST == 0:
                older = (seen + np.arange(min(OLDER, seen - NEWEST))) * 7919 % min(seen, KEPT)
                self._step(
                    kept[np.concatenate([np.arange(seen - NEWEST, seen) % KEPT, older])], seen
                )
        self.state["seen"] = seen

    def _scores(self, layer: Singles, features: Features, count: int) -> Singles:
        scores = np.empty(features.shape[1], np.float32)
        score(layer, self.network.outputs, features, count, scores)
        return scores[:count]

    def _step(self, examples: NDArray[np.void], seen: int) -> None:
        """One Adagrad step on the softmax loss."""
        features = _features_of(examples)
        units = self._layer @ features
        np.maximum(units[:, 1:], 0, out=units[:, 1:])
        errors = _softmax(self.network.outputs @ units + examples["offsets"])
        errors[:, 0] -= 1
        slopes = (units > 0) * self.network.outputs[:, None]
        slopes[:, 0] = 1
        layer = (slopes * errors[:, None] @ features.transpose(0, 2, 1)).sum(axis=0) * self._free
        layer, outputs = layer[:, :LEARNED], (units @ errors[..., None]).sum(axis=(0, 2))

        state = self.state
        state["layer_squares"] = FADE * state["layer_squares"] + layer.T @ layer
        state["output_squares"] = FADE * state["output_squares"] + outputs**2
        if seen <= WARMING or seen // NEWEST % INVERT_EVERY == 0:
            sizes, axes = np.linalg.eigh(state["layer_squares"])
            state["layer_rates"] = LAYER_RATE * axes / np.sqrt(LAYER_DAMPING + abs(sizes)) @ axes.T
        outputs *= OUTPUT_RATE / np.sqrt(1 + state["output_squares"])
        change = np.column_stack([layer @ state["layer_rates"], outputs])
        state["weights"] -= min(1, seen / WARMING) * change.clip(-MAX_CHANGE, MAX_CHANGE)
        self.prepare()


def _features_of(examples: NDArray[np.void]) -> Singles:
    features = np.zeros((len(examples), FEATURES, 1 + RIVALS), np.float32)
    features[:, :LEARNED] = examples["features"]
    return features


def _softmax(scores: Singles) -> Singles:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

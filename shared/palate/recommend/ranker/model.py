"""The ranker's weights, and how they are learned online: softmax loss, Adagrad and a replay buffer.

Each example asks which of ten candidates the user liked, so a score is a logit.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s
from palate.recommend.features.base import Feature
from palate.recommend.ranker.examples import NEGATIVES, Examples, StoredExamples, by_name
from palate.recommend.ranker.network import HIDDEN, Network, score

# Each step learns from the newest examples and from older ones, drawn from the last BUFFER_SIZE.
NEWEST, OLDER, BUFFER_SIZE = 8, 8, 2048
# Features overlap, so Adagrad keeps a full matrix for them, inverted once in a few steps.
LEARNING_RATE, ADAGRAD_EPSILON, INVERT_EVERY = 0.4, 25.0, 8
OUTPUT_LEARNING_RATE, MAX_CHANGE = 0.05, 0.2
# Steps reach their full size after this many examples, so that a handful cannot undo the prior.
WARM_UP = 256
# A like that the ranker gives less than this probability counts for less, in proportion. Otherwise
# one user could invert the ranking by liking whatever it ranks last.
MIN_FULL_WEIGHT_PROBABILITY = 0.01
# Adagrad's sums decay by this at each step, so that the ranker never stops adapting.
DECAY = 0.9995
# The weights that are shown are worked out from at most this many examples.
MAX_SUMMARY_EXAMPLES = 256


class StoredRanker(Struct):
    """The arrays of `Ranker`, little-endian, for the features that `examples` names."""

    seen: int
    weights: bytes
    outputs: bytes
    squares: bytes
    rates: bytes
    output_squares: bytes
    examples: StoredExamples


class Ranker:
    """Unit 0 is the weighted sum, and the other units are the hidden layer.

    network  what serves: the learned weights, with the fixed and pinned ones
    learned  the learned weights alone
    without  for each signal, `network` with that signal left out
    """

    def __init__(self, features: Sequence[Feature], pinned: Mapping[str, float]) -> None:
        self.names = [feature.name for feature in features]
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"two features have the same name: {self.names}")
        self._pinned, signals = pinned, [feature.signal for feature in features]
        # For each signal: its first feature's index, and a mask of all the features but its own.
        self._first = {signal: signals.index(signal) for signal in signals if signal}
        self._others = {name: np.array([s != name for s in signals], "f4") for name in self._first}
        declared = np.array([feature.weight for feature in features], np.float32)
        learned = np.array([feature.learned for feature in features])
        unpinned = np.array([signal not in pinned for signal in signals])
        self._prior, self._trainable = declared * learned, learned & unpinned
        self._fixed = declared * (~learned & unpinned)
        self._fixed[[self._first[signal] for signal in pinned]] = list(pinned.values())

        # Unlike numpy's newer generators, this one promises the same stream on every worker.
        initial = learned * np.random.RandomState(0).normal(0, 0.2, (HIDDEN // 2, len(learned)))
        # Hidden units start in pairs that cancel, so the initial score is the linear prior.
        self._weights = np.vstack([self._prior, initial.repeat(2, axis=0)], dtype=np.float32)
        self._outputs = np.array([1, *0.1 * (-1) ** np.arange(HIDDEN)], np.float32)
        self._squares: NDArray[np.floating] = np.zeros((len(features),) * 2)  # Adagrad's sums
        self._rates = np.zeros(self._squares.shape, np.float32)  # their inverse root
        self._output_squares = np.zeros(1 + HIDDEN, np.float32)
        self._seen = 0
        self._buffer = Examples(
            np.zeros((BUFFER_SIZE, len(features), 1 + NEGATIVES), np.float16),
            np.zeros((BUFFER_SIZE, 1 + NEGATIVES), np.float16),
        )
        self._build_networks()

    def contributions(self, features: Float32s) -> dict[str, Float32s]:
        """For each signal, how much lower each candidate's score would be without it."""
        features = np.ascontiguousarray(features, np.float32)
        scores = score(self.network, features)
        return {signal: scores - score(self.without[signal], features) for signal in self._first}

    def weights(self) -> dict[str, float]:
        """For each signal, the pinned weight that comes closest to what it does now."""
        kept = self._buffer.features[: self._seen]
        sample = kept[:: 1 + len(kept) // MAX_SUMMARY_EXAMPLES].astype(np.float32)
        recent = sample.transpose(1, 0, 2).reshape(len(self.names), -1)
        unit = np.eye(len(self.names), dtype=np.float32)  # for a signal that no example shows
        on_recent, on_unit = (recent, self.contributions(recent)), (unit, self.contributions(unit))
        weights = {}
        for signal, first in self._first.items():
            features, parts = on_recent if len(kept) >= NEWEST and recent[first].any() else on_unit
            values = features[first]
            weights[signal] = round(float(values @ parts[signal] / (values @ values)), 4)
        return weights | dict(self._pinned)

    def learn(self, examples: Examples) -> None:
        """Step after every NEWEST examples, so that how they were batched does not matter."""
        start, count = 0, len(examples.features)
        while start < count:
            end, at = min(count, start + NEWEST - self._seen % NEWEST), self._seen % BUFFER_SIZE
            for buffer, new in zip(self._buffer, examples, strict=True):
                buffer[at : at + end - start] = new[start:end]
            self._seen, start = self._seen + end - start, end
            if self._seen % NEWEST == 0:
                self._step()

    def dump(self) -> StoredRanker:
        arrays = self._weights, self._outputs, self._squares, self._rates, self._output_squares
        weights, outputs, squares, rates, output_squares = (array.tobytes() for array in arrays)
        examples = Examples(*(part[: self._seen] for part in self._buffer)).dump(self.names)
        return StoredRanker(self._seen, weights, outputs, squares, rates, output_squares, examples)

    def load(self, stored: StoredRanker) -> None:
        """Features are matched by name. One that was not stored starts from its declared weight."""
        old, names = stored.examples.names, self.names
        weights = np.frombuffer(stored.weights, "<f4").reshape(1 + HIDDEN, len(old))
        weights = self._redistributed(weights, Examples.load(stored.examples, old), old)
        self._weights = by_name(weights, old, names, axis=1).copy()
        self._weights[0] += self._prior * np.isin(names, old, invert=True)

        def matrix(data: bytes, dtype: str) -> Float32s:
            square = np.frombuffer(data, dtype).reshape(len(old), len(old))
            return by_name(by_name(square, old, names, axis=0), old, names, axis=1).copy()

        self._squares, self._rates = matrix(stored.squares, "<f8"), matrix(stored.rates, "<f4")
        self._outputs = np.frombuffer(stored.outputs, "<f4").copy()
        self._output_squares = np.frombuffer(stored.output_squares, "<f4").copy()
        for buffer, kept in zip(self._buffer, Examples.load(stored.examples, names), strict=True):
            buffer[: len(kept)] = kept
        self._seen = stored.seen
        self._build_networks()

    def _redistributed(self, weights: Float32s, examples: Examples, old: list[str]) -> Float32s:
        """Hand each removed feature's weights to the kept features that best predict it."""
        removed = np.isin(old, self.names, invert=True)
        if not removed.any():
            return weights
        kept = by_name(self._trainable, self.names, old, axis=0)
        values = examples.features.transpose(0, 2, 1).reshape(-1, len(old)).astype(np.float64)
        x, y = values[:, kept], values[:, removed]
        ridge = np.linalg.solve(x.T @ x + np.eye(kept.sum()), x.T @ y)
        weights = weights.copy()
        weights[:, kept] += weights[:, removed] @ ridge.T
        return weights

    def _build_networks(self) -> None:
        weights = self._weights * self._trainable
        self.learned = Network(weights.copy(), self._outputs)
        weights[0] += self._fixed
        self.network = Network(weights, self._outputs)
        self.without = {s: Network(weights * m, self._outputs) for s, m in self._others.items()}

    def _step(self) -> None:
        """One Adagrad step on the softmax loss."""
        seen = self._seen
        # A prime stride scatters the older examples, with no random state to store.
        older = (seen + np.arange(min(OLDER, seen - NEWEST))) * 7919 % min(seen, BUFFER_SIZE)
        chosen = np.concatenate([np.arange(seen - NEWEST, seen) % BUFFER_SIZE, older])
        features = self._buffer.features[chosen].astype(np.float32)  # (examples, features, 10)
        units = self._weights * self._trainable @ features
        np.maximum(units[:, 1:], 0, out=units[:, 1:])
        scores = self._outputs @ units + self._buffer.corrections[chosen]
        errors = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        plausibility = np.minimum(1, errors[:, :1] / MIN_FULL_WEIGHT_PROBABILITY)
        errors[:, 0] -= 1  # now the loss's gradient with respect to the scores
        errors *= plausibility

        slopes = (units > 0) * self._outputs[:, None]
        slopes[:, 0] = 1
        by_example = slopes * errors[:, None] @ features.transpose(0, 2, 1)
        gradient = by_example.sum(axis=0) * self._trainable
        output_gradient = (units @ errors[..., None]).sum(axis=(0, 2))
        self._squares = DECAY * self._squares + gradient.T @ gradient
        self._output_squares = DECAY * self._output_squares + output_gradient**2
        if seen <= WARM_UP or seen // NEWEST % INVERT_EVERY == 0:
            eigenvalues, eigenvectors = np.linalg.eigh(self._squares)
            self._rates[:] = (
                LEARNING_RATE
                * eigenvectors
                / np.sqrt(ADAGRAD_EPSILON + abs(eigenvalues))
                @ eigenvectors.T
            )

        size = min(1, seen / WARM_UP)
        output_change = OUTPUT_LEARNING_RATE * output_gradient / np.sqrt(1 + self._output_squares)
        self._weights -= size * (gradient @ self._rates).clip(-MAX_CHANGE, MAX_CHANGE)
        self._outputs[1:] -= size * output_change[1:].clip(-MAX_CHANGE, MAX_CHANGE)
        self._build_networks()

"""The ranker's weights, and how they are learned online: softmax loss, Adagrad and a replay buffer.

Each example asks which of ten candidates the user liked, so a score is a logit.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from palate.kernels.arrays import Flags, Float32s
from palate.recommend.features.base import Feature
from palate.recommend.ranker.attribution import contributions
from palate.recommend.ranker.examples import NEGATIVES, Examples, StoredExamples, by_name
from palate.recommend.ranker.network import HIDDEN, Network

# Each step learns from the newest examples and from older ones, drawn from the last BUFFER_SIZE.
NEWEST, OLDER, BUFFER_SIZE = 8, 24, 4096
# Features overlap, so Adagrad keeps a full matrix for them, inverted once in a few steps.
LEARNING_RATE, ADAGRAD_EPSILON, INVERT_EVERY = 0.6, 25.0, 16
OUTPUT_LEARNING_RATE, MAX_CHANGE = 0.05, 0.2
# Steps reach their full size after this many examples, so that a handful cannot undo the prior.
WARM_UP = 256
# A like that the ranker gives less than this probability counts for less, in proportion. Otherwise
# one user could invert the ranking by liking whatever it ranks last.
MIN_FULL_WEIGHT_PROBABILITY = 0.001
# Adagrad's sums decay by this at each step, so that the ranker never stops adapting.
DECAY = 0.9995
# Hidden units shrink by this share at each step, or they would fit noise.
WEIGHT_DECAY = 0.001
# Lists are scored by a moving average of the weights, over about this many steps.
AVERAGED_STEPS = 100
# The weights that are shown are worked out from at most this many examples.
MAX_SUMMARY_EXAMPLES = 256
# A request may pin its own weights, so only this many networks are kept between steps.
MAX_SCORERS = 64

_BLAS = ThreadpoolController().select(user_api="blas")


class StoredRanker(Struct):
    """The arrays of `Ranker`, little-endian, for the features that `examples` names."""

    seen: int
    weights: bytes
    outputs: bytes
    squares: bytes
    rates: bytes
    output_squares: bytes
    examples: StoredExamples
    average_weights: bytes
    average_outputs: bytes


class Scorer(NamedTuple):
    """The network that scores lists: the learned weights, with the fixed and pinned ones."""

    network: Network
    signals: list[str]
    numbers: NDArray[np.int64]  # of each feature's signal from 1, or 0 if it has none

    def contributions(self, features: Float32s) -> Float32s:
        """(signals, candidates): how much lower each score would be without each signal."""
        return contributions(self.network, self.numbers, np.ascontiguousarray(features, "f4"))


class Ranker:
    """Unit 0 is the weighted sum, and the other units are the hidden layer."""

    def __init__(self, features: Sequence[Feature], pinned: Mapping[str, float]) -> None:
        self.names = [feature.name for feature in features]
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"two features have the same name: {self.names}")
        self._pinned, signals = pinned, [feature.signal for feature in features]
        self._first = {signal: signals.index(signal) for signal in signals if signal}
        self._numbers = np.array([[None, *self._first].index(signal) for signal in signals])
        self._declared = np.array([feature.weight for feature in features], np.float32)
        learned = np.array([feature.learned for feature in features])
        self._prior, self._trainable = self._declared * learned, learned & self._unpinned(pinned)
        self._scorers: dict[tuple[tuple[str, float], ...], Scorer] = {}

        self._weights, self._outputs = self._initial = _initial_network(self._prior, learned)
        self._average = self._initial
        self._squares: NDArray[np.floating] = np.zeros((len(features),) * 2)  # Adagrad's sums
        self._rates = np.zeros(self._squares.shape, np.float32)  # their inverse root
        self._output_squares = np.zeros(1 + HIDDEN, np.float32)
        self._seen = 0
        self._buffer = Examples(
            np.zeros((BUFFER_SIZE, len(features), 1 + NEGATIVES), np.float16),
            np.zeros((BUFFER_SIZE, 1 + NEGATIVES), np.float16),
        )

    @property
    def learned(self) -> Network:
        """The learned weights alone."""
        return Network(self._average.weights * self._trainable, self._average.outputs)

    def scorer(self, pinned: Mapping[str, float] | None = None) -> Scorer:
        """With these pinned weights instead of the ranker's own, which alone affect learning."""
        pinned = self._pinned if pinned is None else pinned
        if (key := tuple(pinned.items())) not in self._scorers:
            if len(self._scorers) == MAX_SCORERS:
                self._scorers.clear()
            weights, outputs = self.learned
            weights[0] += self._declared * ~self._trainable
            weights *= self._unpinned(pinned)
            weights[0, [self._first[signal] for signal in pinned]] = list(pinned.values())
            self._scorers[key] = Scorer(Network(weights, outputs), [*self._first], self._numbers)
        return self._scorers[key]

    def weights(self) -> dict[str, float]:
        """For each signal, the pinned weight that comes closest to what it does now."""
        kept = self._buffer.features[: self._seen]
        sample = kept[:: 1 + len(kept) // MAX_SUMMARY_EXAMPLES].astype(np.float32)
        recent = sample.transpose(1, 0, 2).reshape(len(self.names), -1)
        unit = np.eye(len(self.names), dtype=np.float32)  # for a signal that no example shows
        on_recent, on_unit = ((on, self.scorer().contributions(on)) for on in (recent, unit))
        weights = {}
        for number, (signal, first) in enumerate(self._first.items()):
            features, parts = on_recent if len(kept) >= NEWEST and recent[first].any() else on_unit
            values = features[first]
            weights[signal] = round(float(values @ parts[number] / (values @ values)), 4)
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
                # The matrices are small, so more threads would only spin and slow other processes.
                with _BLAS.limit(limits=1):
                    self._step()

    def dump(self) -> StoredRanker:
        arrays = self._weights, self._outputs, self._squares, self._rates, self._output_squares
        weights, outputs, squares, rates, output_squares = (array.tobytes() for array in arrays)
        examples = Examples(*(part[: self._seen] for part in self._buffer)).dump(self.names)
        average = (array.tobytes() for array in self._average)
        return StoredRanker(
            self._seen, weights, outputs, squares, rates, output_squares, examples, *average
        )

    def load(self, stored: StoredRanker) -> None:
        """Features are matched by name. One that was not stored starts from its declared weight."""
        old, names = stored.examples.names, self.names
        examples = Examples.load(stored.examples, old)

        def network(weight_bytes: bytes, output_bytes: bytes) -> Network:
            """Hidden units that were not stored start as they would in a new ranker."""
            as_stored = np.frombuffer(weight_bytes, "<f4").reshape(-1, len(old))
            own = self._redistributed(as_stored, examples, old)
            weights, outputs = (array.copy() for array in self._initial)
            weights[: len(own)] = by_name(own, old, names, axis=1)
            weights[0] += self._prior * np.isin(names, old, invert=True)
            outputs[: len(own)] = np.frombuffer(output_bytes, "<f4")
            return Network(weights, outputs)

        def matrix(data: bytes, dtype: str) -> Float32s:
            square = np.frombuffer(data, dtype).reshape(len(old), len(old))
            return by_name(by_name(square, old, names, axis=0), old, names, axis=1).copy()

        self._squares, self._rates = matrix(stored.squares, "<f8"), matrix(stored.rates, "<f4")
        self._weights, self._outputs = network(stored.weights, stored.outputs)
        self._average = network(stored.average_weights, stored.average_outputs)
        output_squares = np.frombuffer(stored.output_squares, "<f4")
        self._output_squares = np.pad(output_squares, (0, 1 + HIDDEN - len(output_squares)))
        for buffer, kept in zip(self._buffer, Examples.load(stored.examples, names), strict=True):
            buffer[: len(kept)] = kept
        self._seen = stored.seen
        self._scorers.clear()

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

    def _unpinned(self, pinned: Mapping[str, float]) -> Flags:
        """Whether each feature's signal is free of these pins."""
        by_signal = np.array([True, *(signal not in pinned for signal in self._first)])
        return by_signal.take(self._numbers)

    def _step(self) -> None:
        """One Adagrad step on the softmax loss."""
        seen = self._seen
        # A prime stride scatters the older examples, with no random state to store.
        older = (seen + np.arange(min(OLDER, seen - NEWEST))) * 7919 % min(seen, BUFFER_SIZE)
        chosen = np.concatenate([np.arange(seen - NEWEST, seen) % BUFFER_SIZE, older])
        by_example = self._buffer.features[chosen].transpose(1, 0, 2)
        features = by_example.astype(np.float32, order="C").reshape(len(self.names), -1)
        units = self._weights * self._trainable @ features
        np.maximum(units[1:], 0, out=units[1:])
        scores = (self._outputs @ units).reshape(len(chosen), -1) + self._buffer.corrections[chosen]
        errors = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        plausibility = np.minimum(1, errors[:, :1] / MIN_FULL_WEIGHT_PROBABILITY)
        errors[:, 0] -= 1  # now the loss's gradient with respect to the scores
        errors = (errors * plausibility).ravel()

        slopes = (units > 0) * self._outputs[:, None]
        slopes[0] = 1
        gradient = slopes * errors @ features.T * self._trainable
        output_gradient = units @ errors
        self._squares = DECAY * self._squares + gradient.T @ gradient
        self._output_squares = DECAY * self._output_squares + output_gradient**2
        if seen <= WARM_UP or seen // NEWEST % INVERT_EVERY == 0:
            eigenvalues, eigenvectors = np.linalg.eigh(self._squares)
            roots = np.sqrt(ADAGRAD_EPSILON + abs(eigenvalues))
            self._rates[:] = LEARNING_RATE * eigenvectors / roots @ eigenvectors.T

        size = min(1, seen / WARM_UP)
        output_change = OUTPUT_LEARNING_RATE * output_gradient / np.sqrt(1 + self._output_squares)
        output_change[0] = 0
        change = gradient @ self._rates
        self._weights = self._weights - size * change.clip(-MAX_CHANGE, MAX_CHANGE)
        self._weights[1:] *= 1 - WEIGHT_DECAY
        self._outputs = self._outputs - size * output_change.clip(-MAX_CHANGE, MAX_CHANGE)
        share = max(1 / AVERAGED_STEPS, min(1, WARM_UP / seen) ** 2)
        pairs = zip(self._average, (self._weights, self._outputs), strict=True)
        self._average = Network(*(mean + share * (latest - mean) for mean, latest in pairs))
        self._scorers.clear()


def _initial_network(prior: Float32s, learned: Flags) -> Network:
    """Hidden units start in pairs that cancel, so the initial score is the linear prior."""
    # Unlike numpy's newer generators, this one promises the same stream on every worker.
    hidden = learned * np.random.RandomState(0).normal(0, 0.2, (HIDDEN // 2, len(learned)))
    weights = np.vstack([prior, hidden.repeat(2, axis=0)], dtype=np.float32)
    return Network(weights, np.array([1, *0.1 * (-1) ** np.arange(HIDDEN)], np.float32))

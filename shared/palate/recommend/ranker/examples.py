"""Training examples: a liked item against negatives sampled from the same list's candidates."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.kernels.arrays import Float32s, Floats, Spans, T
from palate.kernels.compiling import kernel

NEGATIVES = 9
# Negatives are drawn by a flattened softmax, so that the hard ones come up most but not alone.
INVERSE_TEMPERATURE = 0.4

Float16s = NDArray[np.float16]


class StoredExamples(Struct):
    names: list[str]
    features: memoryview
    corrections: memoryview


class Examples(NamedTuple):
    """In each example the liked item comes first, and then its negatives."""

    features: Float16s  # (examples, features, 1 + NEGATIVES)
    # (examples, 1 + NEGATIVES): the logQ correction, the log of how many candidates each stands for
    corrections: Float16s

    def dump(self, names: list[str]) -> StoredExamples:
        parts = (np.ascontiguousarray(part, "<f2").ravel().view(np.uint8).data for part in self)
        return StoredExamples(names, *parts)

    @classmethod
    def load(cls, stored: StoredExamples, names: Sequence[str]) -> Self:
        """With these features. One that was not stored is 0. ValueError if they are damaged."""
        corrections = np.frombuffer(stored.corrections, "<f2").reshape(-1, 1 + NEGATIVES)
        shape = len(corrections), len(stored.names), 1 + NEGATIVES
        features = np.frombuffer(stored.features, "<f2").reshape(shape)
        if not (np.isfinite(features).all() and np.isfinite(corrections).all()):
            raise ValueError("it holds numbers that are not finite")
        return cls(by_name(features, stored.names, names, axis=1), corrections)


def by_name(
    array: NDArray[T], stored: Sequence[str], wanted: Sequence[str], axis: int
) -> NDArray[T]:
    """An array whose axis follows the `stored` names, laid out for `wanted`. Gaps are zeros.

    >>> by_name(np.array([1, 2]), ["a", "b"], ["b", "c"], axis=0).tolist()
    [2, 0]
    """
    if stored == wanted:
        return array
    padded = np.insert(array, len(stored), 0, axis)
    return padded.take([stored.index(name) if name in stored else -1 for name in wanted], axis)


def build_examples(
    features: Float32s,
    scores: Float32s,
    spans: Spans,
    liked: NDArray[np.intp],
    fractions: Floats,
    attention: Float32s,
) -> Examples:
    """One example for each span of candidates, whose liked one is at the index `liked`.

    `attention` is the log of the chance that each was looked at, or 0 where that is not known.
    """
    weighed = scores + attention / np.float32(INVERSE_TEMPERATURE)
    chosen, corrections = sample_negatives(weighed, spans, liked, fractions)
    corrections += attention[chosen]
    chosen_features = features[:, chosen].transpose(1, 0, 2).astype(np.float16)
    # On the topic, an example that is not finite would stop every worker.
    finite = np.isfinite(chosen_features).all(axis=(1, 2))
    return Examples(chosen_features[finite], corrections[finite].astype(np.float16))


@kernel
def sample_negatives(
    scores: Float32s, spans: Spans, liked: NDArray[np.intp], fractions: Floats
) -> tuple[NDArray[np.int64], Float32s]:
    """Candidates' indices and logQ corrections, both (spans, 1 + NEGATIVES), the liked one first.

    It is systematic sampling: the draws are evenly spaced along the cumulative weights.
    `fractions` (spans,) gives each first draw's offset, from 0 to 1 of that spacing.
    """
    chosen = np.zeros((len(spans), 1 + NEGATIVES), np.int64)
    corrections, odds = np.zeros(chosen.shape, np.float32), np.zeros(len(scores))
    for example in range(len(spans)):
        start, end, best, total = spans[example, 0], spans[example, 1], -np.inf, 0.0
        for at in range(start, end):
            best = best if at == liked[example] else max(best, scores[at])
        for at in range(start, end):
            if at != liked[example]:
                odds[at] = np.exp(INVERSE_TEMPERATURE * (scores[at] - best))
                total += odds[at]
        chosen[example, 0], drawn, passed = liked[example], 0, 0.0
        for at in range(start, end):
            passed += odds[at]
            while drawn < NEGATIVES and (drawn + fractions[example]) / NEGATIVES * total < passed:
                drawn += 1
                chosen[example, drawn] = at
                corrections[example, drawn] = -np.log(NEGATIVES * odds[at] / total)
    return chosen, corrections

"""What a model asks of a tagging scheme, and what the schemes share."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from palate.compiled import kernel
from palate.records import Fields

# These keep a tag small whatever the message and however many labels there are.
MAX_SCORES = 10
MAX_EVIDENCE = 3
MAX_PHRASE = 60

# A label, a message as its scheme read it, and how many copies to count or, if negative, uncount.
Example = tuple[str, str, int]


class Answers(NamedTuple):
    """For each message of a batch, its likeliest labels first."""

    ranked: NDArray[np.int64]
    chances: NDArray[np.float64]
    recognised: NDArray[np.bool_]  # whether the model has seen any of its words or fields
    evidence: list[list[str]]


class Scheme(Protocol):
    labels: list[str]
    """Sorted, so that sums and ties do not depend on which label came first."""

    def read(self, text: str, fields: Fields | None, limit: int) -> str:
        """All that the scheme needs of a message."""

    def count(self, examples: Sequence[Example]) -> None: ...

    def answer(self, messages: Sequence[str]) -> Answers: ...

    def calibrate(self) -> Iterator[None]:
        """Fit the confidences, in short steps. Examples may be counted between two steps."""


def rank(logits: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each row's likeliest labels, and their probabilities to six decimals."""
    shape = len(logits), min(logits.shape[1], MAX_SCORES)
    ranked, chances = np.empty(shape, np.int64), np.empty(shape)
    _rank(logits, ranked, chances)
    return ranked, chances


@kernel
def _rank(
    logits: NDArray[np.float64], ranked: NDArray[np.int64], chances: NDArray[np.float64]
) -> None:
    labels, shown = logits.shape[1], ranked.shape[1]
    for row in range(len(logits)):
        for label in range(labels):
            place = min(label, shown)
            while place and logits[row, ranked[row, place - 1]] < logits[row, label]:
                if place < shown:
                    ranked[row, place] = ranked[row, place - 1]
                place -= 1
            if place < shown:
                ranked[row, place] = label
        top, total = logits[row, ranked[row, 0]], 0.0
        for label in range(labels):
            total += math.exp(logits[row, label] - top)
        for place in range(shown):
            chance = math.exp(logits[row, ranked[row, place]] - top) / total
            chances[row, place] = np.rint(chance * 1e6) / 1e6

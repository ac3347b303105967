"""What a model asks of its learning algorithm."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from palate.classify.labels import Names
from palate.records import Fields

# These keep a tag small whatever the message.
MAX_EVIDENCE = 3
MAX_PHRASE = 60

# Labels, a document, and how many copies of it to learn or, if negative, to unlearn.
Example = tuple[Names, str, int]


class Predictions(NamedTuple):
    top_labels: NDArray[np.int64]  # (documents, top): indices into `labels`, the likeliest first
    probabilities: NDArray[np.float64]  # (documents, top)
    may_be_sure: NDArray[np.bool_]  # (documents,): false for unknown or padded text
    evidence: list[list[str]]
    given: NDArray[np.int64] | None = None  # (documents,): how many labels apply, if several may


class Estimator(Protocol):
    labels: list[str]
    """Sorted, so that sums and ties do not depend on which label came first."""
    thresholds: dict[str, float]
    """The least confidence from which it is safe to be sure of a label."""

    def document_of(self, text: str, fields: Fields | None, limit: int) -> str:
        """All that the estimator needs of a message."""

    def learn(self, examples: Sequence[Example]) -> None: ...

    def predict(self, documents: Sequence[str]) -> Predictions: ...

    def calibrate(self, true_sizes: Mapping[str, int]) -> Iterator[None]:
        """Fit the probabilities in short steps, between which it may learn and predict.

        `true_sizes` is how many examples each label would have if none had been evicted.
        """

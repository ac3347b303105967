"""What a model asks of its learning algorithm."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from palate.records import Fields

# These keep a tag small whatever the message.
MAX_EVIDENCE = 3
MAX_PHRASE = 60

# A label, a document, and how many copies of it to learn or, if negative, to unlearn.
Example = tuple[str, str, int]


class Predictions(NamedTuple):
    top_labels: NDArray[np.int64]  # (documents, top): indices into `labels`, the likeliest first
    probabilities: NDArray[np.float64]  # (documents, top)
    recognised: NDArray[np.bool_]  # (documents,): whether any word or field was seen in training
    evidence: list[list[str]]


class Estimator(Protocol):
    labels: list[str]
    """Sorted, so that sums and ties do not depend on which label came first."""

    def document_of(self, text: str, fields: Fields | None, limit: int) -> str:
        """All that the estimator needs of a message."""

    def learn(self, examples: Sequence[Example]) -> None: ...

    def predict(self, documents: Sequence[str]) -> Predictions: ...

    def calibrate(self) -> Iterator[None]:
        """Fit the probabilities in short steps, between which it may learn and predict."""

"""What a model asks of a tagging scheme."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from palate.records import Fields

# These keep a tag small whatever the message.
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

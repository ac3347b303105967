"""The retrieve stage: merge what the sources propose, without the items that cannot be listed."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from palate.kernels.arrays import Flags, Float32s, Rows, Spans, indices, matrix_spans
from palate.kernels.compiling import kernel
from palate.recommend.lists.met import RowsByList
from palate.recommend.query import Q, Query
from palate.recommend.ranking import NO_ROW

NO_SCORES: Float32s = np.zeros(0, np.float32)
UNSEEN, EXCLUDED = 0, -1
# Earlier sources may have proposed the same items, so a source proposes this many times its limit.
DEPTH = 3


class Retrieved(NamedTuple):
    """The rows that one source proposes for each list, best first.

    They may include NO_ROW, repeats, and items that are met or filtered out. The first `limit`
    that can be listed, and that no earlier source proposed, become candidates.
    """

    spans: Spans  # of `rows`: one for each list, or a single one for them all
    rows: Rows
    limit: int
    scores: Float32s = NO_SCORES  # beside `rows`, if the source has any
    tops_up: bool = False  # whether the earlier sources' candidates count towards the limit

    @classmethod
    def for_all(cls, rows: ArrayLike, limit: int, tops_up: bool = False) -> Self:
        """The same rows for every list."""
        rows = np.ascontiguousarray(rows, np.int32)
        return cls(np.array([[0, len(rows)]]), rows, limit, tops_up=tops_up)

    @classmethod
    def of_matrix(cls, rows: NDArray[np.integer], limit: int, scores: ArrayLike = ()) -> Self:
        """From arrays of the shape (lists, any width)."""
        spans, scores = matrix_spans(*rows.shape), np.asarray(scores, np.float32)
        return cls(spans, rows.astype(np.int32).ravel(), limit, scores.ravel())


NOTHING = Retrieved.for_all([], 0)


class Source(NamedTuple, Generic[Q]):
    name: str
    retrieve: Callable[[Q], Retrieved]
    signal: str | None = None  # pinning this signal at 0 or below turns the source off


class Candidates(NamedTuple):
    """The candidates of every list, end to end. Features and scores are in the same order."""

    spans: Spans  # one for each list
    rows: Rows
    scores: Float32s  # as given by the first source to propose each, or 0
    source_bits: NDArray[np.uint32]  # bit i is set if source i proposed it
    source_names: list[str]

    @property
    def lists(self) -> NDArray[np.intp]:
        """The list that each candidate belongs to."""
        return np.arange(len(self.spans)).repeat(self.spans[:, 1] - self.spans[:, 0])

    def came_from(self, source: str) -> Flags:
        """Whether that source proposed each candidate."""
        bit = 1 << self.source_names.index(source) if source in self.source_names else 0
        return (self.source_bits & bit).astype(np.bool_)


def depths(query: Query, limit: int) -> NDArray[np.int64]:
    """For each list, how many allowed rows a source should propose to be sure of its limit."""
    return DEPTH * limit + query.excluded_counts


def retrieve(query: Q, sources: Sequence[Source[Q]]) -> Candidates:
    proposals = tuple([source.retrieve(query) for source in sources])
    merged = _merge(proposals, query.allowed, query.excluded)
    return Candidates(*merged, [source.name for source in sources])


@kernel
def _merge(
    proposals: tuple[Retrieved, ...], allowed: Flags, excluded: RowsByList
) -> tuple[Spans, Rows, Float32s, NDArray[np.uint32]]:
    """The arrays of `Candidates`. No met or filtered item gets past here, whatever its source."""
    count, most = len(excluded.spans), 0
    for proposal in proposals:
        most += proposal.limit
    capacity = count * min(most, len(allowed))
    spans, rows = np.empty((count, 2), np.int64), np.empty(capacity, np.int32)
    scores, source_bits = np.zeros(capacity, np.float32), np.zeros(capacity, np.uint32)
    seen = np.zeros(len(allowed), np.int32)  # by row: UNSEEN, EXCLUDED, or 1 + its index in `rows`

    used = 0
    for list_ in range(count):
        first = used
        for at in indices(excluded.spans, list_):
            seen[excluded.rows[at]] = EXCLUDED
        for source in range(len(proposals)):
            their_spans, their_rows, limit, their_scores, tops_up = proposals[source]
            wanted = limit - (used - first) * tops_up
            for at in indices(their_spans, min(list_, len(their_spans) - 1)):
                row = their_rows[at]
                if wanted <= 0:
                    break
                if row == NO_ROW or not allowed[row] or seen[row] == EXCLUDED:
                    continue
                if seen[row] == UNSEEN:
                    rows[used], scores[used] = row, their_scores[at] if len(their_scores) else 0
                    used, wanted = used + 1, wanted - 1
                    seen[row] = used
                source_bits[seen[row] - 1] |= 1 << source
        spans[list_, 0], spans[list_, 1] = first, used
        for at in indices(spans, list_):
            seen[rows[at]] = UNSEEN
        for at in indices(excluded.spans, list_):
            seen[excluded.rows[at]] = UNSEEN
    return spans, rows[:used], scores[:used], source_bits[:used]

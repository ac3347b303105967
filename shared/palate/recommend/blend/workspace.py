"""How much a list of some length looks at, and the arrays that its kernels work in."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels.simd import LINE, Singles, aligned
from palate.recommend.blend.candidates import Pool
from palate.recommend.blend.choosing import Choice
from palate.recommend.blend.features import FEATURES, Features, in_blocks
from palate.recommend.blend.history import PAST, RECENT
from palate.recommend.blend.memory import EDGES, SCALES
from palate.recommend.blend.nearby import RUN
from palate.recommend.blend.newcomers import CONSIDERED
from palate.recommend.blend.ordering import Queue
from palate.recommend.blend.overlaps import Index
from palate.recommend.blend.reasons import Lineup
from palate.recommend.blend.shortlists import Shortlists
from palate.recommend.blend.signals.links import REACH, Linked
from palate.recommend.blend.signals.proximity import Ties
from palate.recommend.blend.taste import MOST_TERMS, Taste
from palate.recommend.openings import OPENING_WORDS

# The `Quotas` for a list of up to SHORT_LIST items.
SIMILAR, NEIGHBOURS, LEADERS_EACH, LEAST = 36, 48, 12, 64
SHORT_LIST = 16
# The search for similar items reads this many postings, and slowly more as a catalog grows.
POSTINGS, SMALL_CATALOG = 1_500, 10_000


class Quotas(NamedTuple):
    postings: int  # to read in search of the similar
    similar: int
    neighbours: int  # by edges. With none, declared links nominate none either.
    leaders: int  # at each half-life
    newcomers: int
    least: int  # other rows make up this number, so that a list is full whenever it can be

    @classmethod
    def of(cls, k: int, rows: int, silent: frozenset[str] = frozenset()) -> Self:
        """For lists of `k` from this many rows. The `silent` signals nominate nothing."""
        scale = max(1.0, k / SHORT_LIST)
        return cls(
            int(scale * POSTINGS * max(1.0, rows / SMALL_CATALOG) ** 0.4),
            int(scale * SIMILAR) * ("content" not in silent),
            int(scale * NEIGHBOURS) * ("proximity" not in silent),
            int(scale * LEADERS_EACH) * ("trend" not in silent),
            2 * CONSIDERED * ("freshness" not in silent),
            int(scale * LEAST),
        )


class Workspace(NamedTuple):
    """For one profile at a time, so that it stays in the processor's cache."""

    shortlists: Shortlists
    past: NDArray[np.void]
    linked: Linked
    taste: Taste
    runs: NDArray[np.void]
    pull: Singles  # a zero for each row and each slot
    queue: Queue
    pool: Pool
    ties: Ties
    features: Features
    scores: Singles
    choice: Choice
    overlaps: Index
    lineup: Lineup

    @classmethod
    def empty(cls, k: int, rows: int, slots: int, terms: int, words: int) -> Self:
        """Room for lists of `k` from a catalog no larger than this. Most is never touched.

        Kernels check no bounds, so each size is the worst case. `terms` counts the distinct ones,
        and `words` their occurrences.
        """
        most = Quotas.of(k, rows)
        nominated = most.similar + most.neighbours + SCALES * most.leaders + most.newcomers
        # An odd number of lines keeps the rows of a table from contending for one part of a cache.
        width = in_blocks(min(1 + REACH + nominated, rows)) + LINE
        # A search by terms overshoots its postings by one run, and adds some unposted rows.
        queued = max(2 * most.postings, RECENT * EDGES, MOST_TERMS)
        return cls(
            Shortlists.empty(rows),
            np.zeros((2, RECENT), PAST),
            Linked.empty(),
            Taste.empty(terms),
            np.empty(MOST_TERMS + 1, RUN),
            np.zeros(max(rows, slots), np.float32),
            Queue.empty(1 + queued),
            Pool.empty(width, rows),
            Ties.empty(width),
            aligned(FEATURES, width),
            aligned(1, width)[0],
            Choice.empty(width),
            Index.empty(terms, min(k * OPENING_WORDS, words), k),
            Lineup.empty(k),
        )

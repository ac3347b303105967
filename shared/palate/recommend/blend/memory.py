"""What likes have taught about items: their trends and their neighbours, in bounded space.

Each remembered item has a slot, given by its key, so that none of this depends on the catalog.
Time is counted in likes: it passes alike on every worker, in a replay and on a quiet site.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from palate.kernels import table
from palate.kernels.compiling import lean_kernel, step
from palate.kernels.table import Table, look_up

HALF_LIVES = np.array([4.0, 24.0, 150.0, 1_000.0, 8_000.0, 64_000.0])
SCALES = len(HALF_LIVES)
LEADERS = 512
EDGES = 128
# Slot 0 stands for every item that is not remembered. It has no likes and no edges.
NOBODY = 0
NEVER = -1e9

FACTS = np.dtype(
    [
        ("key", "<i8"),
        # log2 of the decayed count of likes, plus clock / half-life: only a like changes it.
        ("heat", "<f8", (SCALES,)),
        ("first_seen", "<i8"),
        ("last_liked", "<i8"),
        ("likes", "<f4"),
        ("passes", "<f4"),  # met on the way to a like, and neither liked nor disliked
        ("degree", "<f8"),  # the weight of every edge, dropped ones too
    ]
)
EDGE = np.dtype([("slot", "<u4"), ("after", "<u2"), ("before", "<u2")])
COUNTERS = np.dtype([("clock", "<i8"), ("used", "<i8")])


class Memory(NamedTuple):
    counters: NDArray[np.void]  # one record
    slots: Table
    facts: NDArray[np.void]
    edges: NDArray[np.void]  # (slots, EDGES), each run ending at the first NOBODY
    leaders: NDArray[np.uint32]  # (SCALES, LEADERS), hottest first

    @classmethod
    def empty(cls, max_items: int) -> Self:
        """Zeroed pages cost nothing until they are written, so all of it is asked for at once."""
        memory = cls(
            np.array([(0, 1)], COUNTERS),
            table.new_table(max_items),
            np.zeros(max_items + 1, FACTS),
            np.zeros((max_items + 1, EDGES), EDGE),
            np.zeros((SCALES, LEADERS), np.uint32),
        )
        memory.facts["heat"][NOBODY] = NEVER
        return memory

    @property
    def clock(self) -> int:
        return int(self.counters["clock"][0])

    @property
    def used(self) -> int:
        return int(self.counters["used"][0])

    def refill(self, facts: NDArray[np.void], edges: NDArray[np.void], keep: int) -> None:
        """Hold only the `keep` most liked of these items, which may be this memory's own."""
        kept = np.append(NOBODY, 1 + _hottest(facts["heat"][1:, -1], keep))
        renumbered = np.zeros(len(facts), np.uint32)
        renumbered[kept] = np.arange(len(kept))
        _move_edges(edges, kept, renumbered, self.edges)
        self.facts[: len(kept)] = facts.take(kept)
        self.counters["used"] = len(kept)

        self.slots.fill(table.ABSENT)
        keys = self.facts["key"][1 : len(kept)].copy()
        table.put_all(self.slots, keys, np.arange(1, len(kept), dtype=np.int32))
        self.leaders.fill(NOBODY)
        for leaders, heat in zip(self.leaders, self.facts["heat"][: len(kept)].T, strict=True):
            hottest = _hottest(heat, min(LEADERS, int((heat > NEVER).sum())))
            hottest = hottest[np.argsort(-heat[hottest], kind="stable")]
            leaders[: len(hottest)] = hottest


def _hottest(heat: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """Their positions, rising. A tie goes to the earlier, so that every worker agrees."""
    if not 0 < count < len(heat):
        return np.arange(min(count, len(heat)))
    least = np.partition(heat, -count)[-count]
    chosen = heat > least
    chosen[np.flatnonzero(heat == least)[: count - chosen.sum()]] = True
    return np.flatnonzero(chosen)


@step
def slot_of(slots: Table, key: int) -> int:
    return max(NOBODY, look_up(slots, key))


@step
def is_confirmed(item: np.void) -> bool:
    """Whether a second user has liked the item. Until then its trend is one user's word."""
    return item["likes"] > 1  # type: ignore[no-any-return]


@step
def audience_of(item: np.void) -> float:
    """How many met the item. One user can pass it again and again, so likes must back passes."""
    return item["likes"] + min(item["passes"], 3 + 3 * item["likes"])  # type: ignore[no-any-return]


@lean_kernel
def _move_edges(
    source: NDArray[np.void],
    kept: NDArray[np.int64],
    renumbered: NDArray[np.uint32],
    target: NDArray[np.void],
) -> None:
    for slot in range(len(kept)):
        count = 0
        for edge in source[kept[slot]]:
            if edge["slot"] == NOBODY:
                break
            neighbour = renumbered[edge["slot"]]
            if neighbour != NOBODY:
                target[slot, count] = edge
                target[slot, count]["slot"] = neighbour
                count += 1
        for position in range(count, EDGES):
            target[slot, position] = target[NOBODY, 0]

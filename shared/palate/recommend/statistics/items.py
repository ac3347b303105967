"""Each item's counts of likes and its edges, in bounded space.

Items are known by key, so none of this depends on the catalog. Time is counted in likes: it passes
alike on every worker, in a replay and on a quiet site.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.kernels import table
from palate.kernels.arrays import Records, Rows
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import Table
from palate.recommend.catalog import Catalog
from palate.recommend.ranking import NO_ROW
from palate.recommend.statistics.graph import EDGE, EDGES, NO_SLOT, UNIT, connect, pack, unpack
from palate.recommend.statistics.likes import PRECEDING, streak_weight, user_weight

HALF_LIVES = np.array([4.0, 24.0, 150.0, 1_000.0, 8_000.0, 64_000.0])
TOP = 512  # how many of the most liked items are ranked, at each half-life
NEVER_LIKED = -1e9
KEPT_WHEN_FULL = 0.75
# One user gives an item about 6 units of edges. More comes only from a user who keeps going back
# to it, and would tie it to everything that they read.
DEGREE_PER_USER = 8 * UNIT

ITEM = np.dtype(
    [
        ("key", "<i8"),
        # log2 of the decayed count of likes, plus clock / half-life: so only a like changes it.
        ("popularity", "<f8", (len(HALF_LIVES),)),
        ("first_seen", "<f8"),
        ("last_liked", "<f8"),
        ("likes", "<f4"),
        ("neutral", "<f4"),  # weighted count of times it was met, but not liked, before a like
        ("degree", "<f8"),  # the weight of all its edges, dropped ones too
    ]
)
TOTALS = np.dtype(
    [
        ("likes", "<i8"),
        ("clock", "<f8"),  # the sum of the likes' trend weights
        ("last_met", "<i8"),  # the last like's `met`
        ("streak", "<i8"),  # for how many likes that has risen
        ("slots", "<i8"),  # in use, NO_SLOT among them
    ]
)
Slots = NDArray[np.uint32]


class Statistics(NamedTuple):
    """What has been counted, joined with a catalog, for the pipeline to read."""

    items: Records  # (slots,) of ITEM
    edges: Records  # (slots, EDGES) of EDGE
    top: Slots  # (half-lives, TOP) slots, most liked first, padded with NO_SLOT
    slots: Rows  # by row, or NO_SLOT
    rows: Rows  # by slot, or NO_ROW
    clock: float
    likes: int


class StoredStatistics(Struct):
    totals: bytes  # one TOTALS
    items: memoryview  # an ITEM for each slot
    edges: memoryview  # as `pack` gives them


class ItemStatistics:
    """Counts likes. When it is full, the least liked items are forgotten."""

    def __init__(self, max_items: int) -> None:
        self._capacity = 1 + max_items
        self._totals = np.zeros(1, TOTALS)
        self._joined_revision = -1
        blank = np.zeros(1, ITEM)
        blank["popularity"] = NEVER_LIKED
        self._refill(blank, np.zeros(1, EDGE), 0)

    def __len__(self) -> int:
        return int(self._totals["slots"][0]) - 1

    @property
    def likes(self) -> int:
        return int(self._totals["likes"][0])

    def count(self, likes: Records) -> None:
        """Take in these LIKE records, in order."""
        while True:
            done = _count(self._totals, self._table, self.items, self.edges, self.top, likes)
            if done == len(likes):
                return
            likes, end = likes[done:], 1 + len(self)
            self._refill(self.items[:end], pack(self.edges[:end]), int(KEPT_WHEN_FULL * end))

    def join(self, catalog: Catalog) -> Statistics:
        """Only new slots are looked up, unless the catalog has changed."""
        likes, clock, _, _, end = self._totals.item()
        if self._joined_revision != catalog.revision:
            self._slots_by_row: Rows = np.zeros(len(catalog.ids), np.int32)
            self._joined_revision, self._joined_slots = catalog.revision, 1
        if (start := self._joined_slots) < end:
            rows = self._rows_by_slot[start:end] = catalog.rows_of(self.items["key"][start:end])
            (known,) = (rows != NO_ROW).nonzero()
            self._slots_by_row[rows[known]], self._joined_slots = start + known, end
        arrays = (
            self.items[:end],
            self.edges,
            self.top,
            self._slots_by_row,
            self._rows_by_slot[:end],
        )
        return Statistics(*arrays, clock, likes)

    def dump(self) -> StoredStatistics:
        end = 1 + len(self)
        items, edges = self.items[:end].view(np.uint8), pack(self.edges[:end]).view(np.uint8)
        return StoredStatistics(self._totals.tobytes(), items.data, edges.data)

    def load(self, stored: StoredStatistics) -> None:
        self._totals = np.frombuffer(stored.totals, TOTALS).copy()
        items, edges = np.frombuffer(stored.items, ITEM), np.frombuffer(stored.edges, EDGE)
        self._refill(items, edges.copy(), self._capacity - 1)

    def _refill(self, items: Records, packed_edges: Records, keep: int) -> None:
        """Hold only the `keep` most liked of these items. Zeroed pages cost nothing until used."""
        kept = np.append(NO_SLOT, 1 + np.sort(_highest(items["popularity"][1:, -1], keep)))
        new_slots = np.zeros(len(items), np.uint32)
        new_slots[kept] = np.arange(len(kept))
        self.items: Records = np.zeros(self._capacity, ITEM)
        self.edges: Records = np.zeros((self._capacity, EDGES), EDGE)
        self.items[: len(kept)] = items = items.take(kept)
        unpack(packed_edges, new_slots, self.edges)
        self._totals["slots"] = len(kept)

        self._table = table.new_table(self._capacity)
        table.put_all(self._table, items["key"][1:].copy(), np.arange(1, len(kept), dtype=np.int32))
        self.top = np.zeros((len(HALF_LIVES), TOP), np.uint32)
        for top, popularity in zip(self.top, items["popularity"].T, strict=True):
            best = _highest(popularity, min(TOP, int((popularity > NEVER_LIKED).sum())))
            top[: len(best)] = best
        self._rows_by_slot: Rows = np.full(self._capacity, NO_ROW, np.int32)
        self._joined_revision = -1


def _highest(values: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The indices of the `count` highest, highest first. A tie goes to the lower index."""
    least = np.partition(values, -count)[-count] if 0 < count < len(values) else -np.inf
    (contenders,) = (values >= least).nonzero()
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]


@kernel_helper
def has_trend(item: np.void) -> bool:
    """Whether a second user has liked the item. One user's like is not a trend."""
    return bool(item["likes"] > 1)


@kernel_helper
def audience_of(item: np.void) -> float:
    """How many users met the item. One user can add to `neutral` at will, so likes limit it."""
    return float(item["likes"] + min(item["neutral"], 3 + 3 * item["likes"]))


@kernel
def _count(
    totals: Records, slots: Table, items: Records, edges: Records, top: Slots, likes: Records
) -> int:
    """Count likes until they end or the slots might run out. Returns how many were counted."""
    total = totals[0]
    for position in range(len(likes)):
        if total["slots"] + 1 + PRECEDING > len(items):
            return position
        like = likes[position]
        total["streak"] = total["streak"] + 1 if like["met"] > total["last_met"] else 1
        weight = user_weight(like["met"])
        trend_weight = weight * streak_weight(total["streak"])
        total["likes"], total["last_met"] = total["likes"] + 1, like["met"]
        total["clock"] += trend_weight

        liked = _slot_for(total, slots, items, like["key"])
        _add_like(items, top, liked, total["clock"], trend_weight)
        for ago in range(min(like["count"], PRECEDING)):
            earlier = _slot_for(total, slots, items, like["preceding"][ago])
            items[earlier]["neutral"] += weight * (ago < like["neutral"])
            strength = round(weight * UNIT / (ago + 1))
            room = DEGREE_PER_USER * max(1, audience_of(items[earlier])) - items[earlier]["degree"]
            if strength and room >= 0:
                connect(items[earlier], edges[earlier], liked, strength, 0)
                connect(items[liked], edges[liked], earlier, 0, strength)
    return len(likes)


@kernel_helper
def _slot_for(total: np.void, slots: Table, items: Records, key: int) -> int:
    """The key's slot, which is the next free one if the key is new."""
    at = table.position_of(slots, key)
    if slots[at, 1] == table.ABSENT:
        slot = total["slots"]
        total["slots"] += 1
        slots[at, 0], slots[at, 1] = key, slot
        items[slot] = items[NO_SLOT]
        items[slot]["key"] = key
        items[slot]["first_seen"] = items[slot]["last_liked"] = total["clock"]
    return int(slots[at, 1])


@kernel_helper
def _add_like(items: Records, top: Slots, slot: int, clock: float, weight: float) -> None:
    """Count one like. Decay never reorders items, so moving this one up keeps `top` exact."""
    item = items[slot]
    item["likes"] += 1
    item["last_liked"] += weight * (clock - item["last_liked"])
    for scale in range(len(HALF_LIVES)):
        elapsed, ranked = clock / HALF_LIVES[scale], top[scale]
        decayed = 2.0 ** max(item["popularity"][scale] - elapsed, -60.0)
        item["popularity"][scale] = popularity = elapsed + np.log2(weight + decayed)
        low, high = 0, TOP
        while low < high:  # binary search, in the order of `_highest`
            middle = (low + high) // 2
            other = items[ranked[middle]]["popularity"][scale]
            if other > popularity or (other == popularity and ranked[middle] < slot):
                low = middle + 1
            else:
                high = middle
        moving = slot
        for rank in range(low, TOP):
            moving, ranked[rank] = ranked[rank], moving
            if moving == slot or moving == NO_SLOT:  # noqa: SIM109
                break

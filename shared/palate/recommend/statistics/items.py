"""Each item's counts of likes, its edges and its factors, in bounded space.

Items are known by key, so none of this depends on the catalog. Trends fade by a clock that counts
likes: it passes alike on every worker, in a replay and on a quiet site.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.kernels import table
from palate.kernels.arrays import Float32s, Records, Rows
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.simd import aligned
from palate.kernels.table import Table
from palate.recommend.catalog import Catalog
from palate.recommend.ranking import NO_ROW
from palate.recommend.statistics.factors import FACTORS, LATEST_LIKES, learn_factors
from palate.recommend.statistics.graph import (
    EDGE,
    EDGES,
    NO_SLOT,
    UNIT,
    connect,
    fade,
    pack,
    unpack,
)
from palate.recommend.statistics.likes import COUNTED_LIKES, PRECEDING
from palate.recommend.statistics.weights import NORMS, weigh_like

HALF_LIVES = np.array([4.0, 24.0, 150.0, 1_000.0, 8_000.0, 64_000.0])
# For each of those, a like that arrives late counts half if it is this many seconds late.
LATE_HALF_LIVES = 3_600 * np.array([1.0, 4.0, 24.0, 7 * 24.0, 14 * 24.0, 21 * 24.0])
DEMAND_HALF_LIVES = np.array([6_000.0, 36_000.0])
TOP = 512  # how many of the most liked items are ranked, at each half-life
NEVER_LIKED = -1e9
KEPT_WHEN_FULL = 0.75
# An item trends once it has more likes than this: one user's, plus what a few new ids could add.
TREND_LIKES = 1.25
# One user gives an item about 6 units of edges. More comes only from a user who keeps going back
# to it, and would join it to everything that they read.
DEGREE_PER_USER = 8 * UNIT

ITEM = np.dtype(
    [
        ("key", "<i8"),
        # log2 of the decayed count of likes, plus clock / half-life: so only a like changes it.
        ("popularity", "<f8", (len(HALF_LIVES),)),
        ("first_seen", "<f8"),
        ("last_liked", "<f8"),
        ("likes", "<f4"),  # how many users liked it, each counted by `trust`
        ("neutral", "<f4"),  # weighted count of times it was met, but not liked, before a like
        ("degree", "<f8"),  # the weight of all its edges, dropped ones too
        ("repeats", "<f4"),  # how many of the users in `likes` liked it again
        ("period", "<i4"),  # when its edges last faded, or 0
        ("first_liked_at", "<i8"),  # in epoch seconds, or 0. The order of the likes does not matter
        # As `popularity`, but with repeats, and on a clock of first likes.
        ("demand", "<f8", (len(DEMAND_HALF_LIVES),)),
    ]
)
TOTALS = np.dtype(
    [
        ("likes", "<i8"),  # users' first likes of items
        ("clock", "<f8"),  # the sum of the likes' trend weights
        ("slots", "<i8"),  # in use, NO_SLOT among them
    ]
)
Slots = NDArray[np.uint32]


class Statistics(NamedTuple):
    """What has been counted, joined with a catalog, for the pipeline to read."""

    items: Records  # (slots,) of ITEM
    edges: Records  # (slots, EDGES) of EDGE
    factors: Float32s  # (slots, FACTORS)
    top: Slots  # (half-lives, TOP) slots, most liked first, padded with NO_SLOT
    slots: Rows  # by row, or NO_SLOT
    rows: Rows  # by slot, or NO_ROW
    clock: float
    likes: int
    usual_strength: float  # of a first like
    present: int  # in epoch seconds, or 0
    delay: float  # how long after they happen events usually arrive: long, if a log is replayed


class StoredStatistics(Struct):
    totals: bytes  # one TOTALS
    items: memoryview  # an ITEM for each slot
    edges: memoryview  # as `pack` gives them
    norms: bytes  # one NORMS
    factors: memoryview  # FACTORS for each slot
    latest: bytes  # the slots of the LATEST_LIKES


class ItemStatistics:
    """Counts likes. When it is full, the least liked items are forgotten."""

    def __init__(self, max_items: int) -> None:
        self._capacity = 1 + max_items
        self._totals, self._norms = np.zeros(1, TOTALS), np.zeros(1, NORMS)
        self._joined_changes = -1
        blank = np.zeros(1, ITEM)
        blank["popularity"] = blank["demand"] = NEVER_LIKED
        self._latest: Slots = np.zeros(LATEST_LIKES, np.uint32)
        self._refill(blank, np.zeros(1, EDGE), np.zeros((1, FACTORS), np.float32), 0)

    def __len__(self) -> int:
        return int(self._totals["slots"][0]) - 1

    @property
    def likes(self) -> int:
        return int(self._totals["likes"][0])

    def count(self, likes: Records) -> None:
        """Take in these LIKE records, in order."""
        while True:
            state = self._totals, self._norms, self._table, self._latest
            done = _count(state, self.items, self.edges, self.factors, self.top, likes)
            if done == len(likes):
                return
            likes, end = likes[done:], 1 + len(self)
            edges, keep = pack(self.edges[:end]), int(KEPT_WHEN_FULL * end)
            self._refill(self.items[:end], edges, self.factors, keep)

    def join(self, catalog: Catalog) -> Statistics:
        """Only new slots are looked up, unless items were added or erased."""
        likes, clock, end = self._totals.item()
        if self._joined_changes != catalog.row_changes:
            self._slots_by_row: Rows = np.zeros(len(catalog.ids), np.int32)
            self._joined_changes, self._joined_slots = catalog.row_changes, 1
        if (start := self._joined_slots) < end:
            rows = self._rows_by_slot[start:end] = catalog.rows_of(self.items["key"][start:end])
            (known,) = (rows != NO_ROW).nonzero()
            self._slots_by_row[rows[known]], self._joined_slots = start + known, end
        arrays = (
            self.items[:end],
            self.edges,
            self.factors,
            self.top,
            self._slots_by_row,
            self._rows_by_slot[:end],
        )
        norms = self._norms[0]
        usual = float(norms["strength"]), int(norms["present"]), float(norms["delay"])
        return Statistics(*arrays, clock, likes, *usual)

    def dump(self) -> StoredStatistics:
        end = 1 + len(self)
        items, edges = self.items[:end].view(np.uint8), pack(self.edges[:end]).view(np.uint8)
        totals, norms = self._totals.tobytes(), self._norms.tobytes()
        latest = self._latest.tobytes()
        factors = self.factors[:end].ravel().view(np.uint8)
        return StoredStatistics(totals, items.data, edges.data, norms, factors.data, latest)

    def load(self, stored: StoredStatistics) -> None:
        self._totals = np.frombuffer(stored.totals, TOTALS).copy()
        self._norms = np.frombuffer(stored.norms, NORMS).copy()
        items, edges = np.frombuffer(stored.items, ITEM), np.frombuffer(stored.edges, EDGE)
        factors = np.frombuffer(stored.factors, "<f4").reshape(-1, FACTORS)
        self._latest = np.frombuffer(stored.latest, "<u4")
        self._refill(items, edges.copy(), factors, self._capacity - 1)

    def _refill(self, items: Records, packed_edges: Records, factors: Float32s, keep: int) -> None:
        """Hold only the `keep` most liked of these items. Zeroed pages cost nothing until used."""
        kept = np.append(NO_SLOT, 1 + np.sort(_highest(items["popularity"][1:, -1], keep)))
        new_slots = np.zeros(len(items), np.uint32)
        new_slots[kept] = np.arange(len(kept))
        self.items: Records = np.zeros(self._capacity, ITEM)
        self.edges: Records = np.zeros((self._capacity, EDGES), EDGE)
        self.items[: len(kept)] = items = items.take(kept)
        self.factors: Float32s = aligned(self._capacity, FACTORS)
        self.factors[: len(kept)], self._latest = factors[kept], new_slots[self._latest]
        unpack(packed_edges, new_slots, self.edges)
        self._totals["slots"] = len(kept)

        self._table = table.new_table(self._capacity)
        table.put_all(self._table, items["key"][1:].copy(), np.arange(1, len(kept), dtype=np.int32))
        self.top = np.zeros((len(HALF_LIVES), TOP), np.uint32)
        for top, popularity in zip(self.top, items["popularity"].T, strict=True):
            best = _highest(popularity, min(TOP, int((popularity > NEVER_LIKED).sum())))
            top[: len(best)] = best
        self._rows_by_slot: Rows = np.full(self._capacity, NO_ROW, np.int32)
        self._joined_changes = -1


def _highest(values: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The indices of the `count` highest, highest first. A tie goes to the lower index."""
    least = np.partition(values, -count)[-count] if 0 < count < len(values) else -np.inf
    (contenders,) = (values >= least).nonzero()
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]


@kernel_helper
def has_trend(item: np.void) -> bool:
    """Whether a second user has liked the item. One user's like is not a trend."""
    return bool(item["likes"] > TREND_LIKES)


@kernel_helper
def audience_of(item: np.void) -> float:
    """How many users met the item. One user can add to `neutral` at will, so likes limit it."""
    return float(item["likes"] + min(item["neutral"], 3 + 3 * item["likes"]))


@kernel_helper
def demand_for(item: np.void, likes: int, scale: int) -> float:
    """The item's decayed count of likes, repeats too, once there have been `likes` first likes."""
    return float(2.0 ** max(item["demand"][scale] - likes / DEMAND_HALF_LIVES[scale], -60.0))


@kernel
def _count(
    state: tuple[Records, Records, Table, Slots],
    items: Records,
    edges: Records,
    factors: Float32s,
    top: Slots,
    likes: Records,
) -> int:
    """Count likes until they end or the slots might run out. Returns how many were counted."""
    totals, norms, by_key, latest = state
    total, own_slots = totals[0], np.empty(1 + PRECEDING, np.uint32)
    for position in range(len(likes)):
        if total["slots"] + 1 + PRECEDING > len(items):
            return position
        like = likes[position]
        weights = weigh_like(norms, like)
        # A late like moves the clock less, so that a backfill does not fade the live trends.
        on_time = 0.5 ** (weights.seconds_late / LATE_HALF_LIVES[1])
        current = 0.5 ** (weights.seconds_late / LATE_HALF_LIVES[-1])
        total["clock"] += weights.trend * on_time
        slots = own_slots[: 1 + min(like["count"], PRECEDING)]  # its item, then those before it
        for ago in range(len(slots)):
            key = like["preceding"][ago - 1] if ago else like["key"]
            slots[ago] = _slot_for(total, by_key, items, key, current * total["clock"])
            fade(items[slots[ago]], edges[slots[ago]], norms[0]["present"])

        item = items[slots[0]]
        if weights.trend > 0:
            _add_to_trends(
                items, top, slots[0], total["clock"], weights.trend, weights.seconds_late
            )
            share = min(1.0, weights.trend) * on_time
            item["last_liked"] += share * (total["clock"] - item["last_liked"])
        item["repeats"] += weights.trust * current * (like["earlier_likes"] == 1)
        if like["earlier_likes"] < COUNTED_LIKES:
            _add_to_demand(item, total["likes"], weights.trust * current)
        if like["earlier_likes"] == 0:
            item["likes"] += weights.trust * current
            if like["time"] and not 0 < item["first_liked_at"] <= like["time"]:
                item["first_liked_at"] = like["time"]
            learn_factors(factors, items, latest, total["likes"], slots, weights.graph)
            _join_all(items, edges, slots, like["neutral"], weights.graph)
            total["likes"] += 1
    return len(likes)


@kernel_helper
def _add_to_demand(item: np.void, likes: int, weight: float) -> None:
    for scale in range(len(DEMAND_HALF_LIVES)):
        count = demand_for(item, likes, scale) + weight
        item["demand"][scale] = np.log2(count) + likes / DEMAND_HALF_LIVES[scale]


@kernel_helper
def _join_all(items: Records, edges: Records, slots: Slots, neutral: int, weight: float) -> None:
    """Join the liked item, and the `neutral` ones just before it, each to those before them."""
    joined = min(1 + neutral, len(slots))
    for at in range(1, joined):
        items[slots[at]]["neutral"] += weight
    for later in range(joined):
        for at in range(later + 1, len(slots)):
            _join(items, edges, slots[at], slots[later], round(weight * UNIT / (at - later)))


@kernel_helper
def _join(items: Records, edges: Records, earlier: int, later: int, weight: int) -> None:
    """Add to the edges between two slots, both ways."""
    if weight and items[earlier]["degree"] <= DEGREE_PER_USER * max(1, audience_of(items[earlier])):
        connect(items[earlier], edges[earlier], later, weight, 0)
        connect(items[later], edges[later], earlier, 0, weight)


@kernel_helper
def _slot_for(total: np.void, slots: Table, items: Records, key: int, seen_at: float) -> int:
    """The key's slot, which is the next free one if the key is new."""
    at = table.position_of(slots, key)
    if slots[at, 1] == table.ABSENT:
        slot = total["slots"]
        total["slots"] += 1
        slots[at, 0], slots[at, 1] = key, slot
        items[slot] = items[NO_SLOT]
        items[slot]["key"] = key
        items[slot]["first_seen"] = items[slot]["last_liked"] = seen_at
    return int(slots[at, 1])


@kernel_helper
def _add_to_trends(
    items: Records, top: Slots, slot: int, clock: float, weight: float, seconds_late: float
) -> None:
    """Count one like. Decay never reorders items, so moving this one up keeps `top` exact."""
    item = items[slot]
    for scale in range(len(HALF_LIVES)):
        elapsed, ranked = clock / HALF_LIVES[scale], top[scale]
        decayed = 2.0 ** max(item["popularity"][scale] - elapsed, -60.0)
        added = weight * 0.5 ** (seconds_late / LATE_HALF_LIVES[scale])
        item["popularity"][scale] = popularity = elapsed + np.log2(added + decayed)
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

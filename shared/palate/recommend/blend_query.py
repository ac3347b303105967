"""The blend's view of a batch of lists: each user's latest items, and what likes have taught."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Records, Rows
from palate.kernels.compiling import kernel, kernel_helper
from palate.kernels.table import Table, look_up
from palate.recommend.anchors import ANCHOR, Anchors, distant_anchors
from palate.recommend.options import BlendOptions
from palate.recommend.profile import DISLIKED, LIKED, VISIT_GAP_SECONDS, Profiles
from palate.recommend.query import FIRST_TIER, Query
from palate.recommend.ranking import NO_ROW
from palate.recommend.statistics.counts import Counts
from palate.recommend.statistics.items import Statistics

# A history is this many items, found among the LOOK_BACK that the user met last.
RECENT, LOOK_BACK = 16, 256
# A dislike that has decayed below this share of the heaviest weight is ignored.
MIN_DISLIKE_WEIGHT = 0.02
# An item whose weight still follows an earlier opinion fades by this with each later item instead.
CHANGED_OPINION_DECAY = 0.8
# How much a recent item counts, by how many items ago it was met.
SHORT_DECAY = (0.75 ** np.arange(RECENT)).astype(np.float32)
LONG_DECAY = (0.95 ** np.arange(RECENT)).astype(np.float32)
ANCHOR_DECAY = SHORT_DECAY + np.float32(0.3) * LONG_DECAY
# Only this many recent items have their neighbours retrieved. The rest would add few.
RECENT_ANCHORS = 8
# One list in this many tries out items that too little is known about.
EXPLORE_EVERY = 4


class History(NamedTuple):
    """A few met items for each list, latest first. Weights are relative to the heaviest."""

    items: Records  # (lists, RECENT) of ANCHOR, padded with zeros
    lengths: NDArray[np.int64]
    met_counts: NDArray[np.int64]  # the size of each whole profile


class Clocks(NamedTuple):
    """Each list's user in time, in seconds."""

    now: NDArray[np.int64]  # on the events' own clock
    last: NDArray[np.int64]  # when their latest event happened, or 0 if that is not known
    away: NDArray[np.int64]  # since then. It is 0 during a visit, so a published list stays right


@dataclass(kw_only=True)
class BlendQuery(Query):
    """A query to the blend, which adds what likes have taught and each user's latest items.

    recent    the latest items that were not disliked
    disliked  the latest dislikes: kept separate, so that no learned weight can favour similar items
    seeds     a number below 2**32 for each list: pseudo-random, and fixed by the profile
    explores  whether each list is one of those that try out little-known items
    """

    statistics: Statistics
    counts: Counts
    options: BlendOptions

    def __post_init__(self) -> None:
        super().__post_init__()
        table, slots = self.catalog.table, self.statistics.slots
        self.recent, self.disliked, self.seeds, self._last = _histories(self.profiles, table, slots)
        self.explores = self.seeds % EXPLORE_EVERY == 1  # not 0, the seed of every new user

    @cached_property
    def clocks(self) -> Clocks:
        """While an old log is replayed, now is where that log has got to."""
        return self.clocks_at(np.full(len(self), int(self.now - self.statistics.delay)))

    def clocks_at(self, now: NDArray[np.int64]) -> Clocks:
        away = now - self._last
        return Clocks(now, self._last, away * ((away >= VISIT_GAP_SECONDS) & (self._last > 0)))

    @cached_property
    def recent_anchors(self) -> Anchors:
        items = self.recent.items.view(np.uint8).copy().view(ANCHOR)  # quicker than copying records
        items["weight"] = ANCHOR_DECAY
        return Anchors(items, np.minimum(self.recent.lengths, RECENT_ANCHORS))

    @cached_property
    def distant_anchors(self) -> Anchors:
        table = self.catalog.table
        return distant_anchors(self.statistics, self.recent_anchors, self.profiles, table)

    @property
    def diversity(self) -> float:
        """The setting is only for personal lists. Any other has it if its spec says so."""
        spec = self.spec
        has_default = spec.is_personal and spec.candidates is None
        return self.options.diversity * has_default if spec.diversity is None else spec.diversity

    def scaled(self, count: int) -> int:
        """A number of candidates that suits the first tier, raised in proportion for later ones."""
        return count * max(FIRST_TIER, min(self.tier_size, len(self.allowed))) // FIRST_TIER


@kernel
def _histories(
    profiles: Profiles, table: Table, slots: Rows
) -> tuple[History, History, NDArray[np.int64], NDArray[np.int64]]:
    """Each profile's recent items, its recent dislikes, its seed, and its latest time."""
    (entries, starts), count = profiles, len(profiles.starts) - 1
    items, lengths = np.zeros((2, count, RECENT), ANCHOR), np.zeros((2, count), np.int64)
    seeds, times = np.zeros(count, np.int64), np.zeros(count, np.int64)
    sizes = starts[1:] - starts[:-1]
    for profile in range(count):
        end, heaviest = starts[profile + 1], 1e-30
        start = max(starts[profile], end - LOOK_BACK)
        for at in range(start, end):
            if _is_current(entries[at]):
                heaviest = max(heaviest, abs(entries[at]["weight"]))
            times[profile] = max(times[profile], entries[at]["time"])
            seeds[profile] ^= entries[at]["key"] & 0xFFFFFFFF
        for at in range(end - 1, start - 1, -1):
            weight, opinion = abs(entries[at]["weight"]) / heaviest, entries[at]["opinion"]
            if not _is_current(entries[at]):
                weight = CHANGED_OPINION_DECAY ** (end - 1 - at)
            side, liked = int(opinion == DISLIKED), opinion == LIKED  # side 1 is the dislikes
            matters = weight > MIN_DISLIKE_WEIGHT if side else weight > 0 or liked
            if matters and lengths[side, profile] < RECENT:
                row = look_up(table, entries[at]["key"])
                if row != NO_ROW:
                    item = items[side, profile, lengths[side, profile]]
                    item["row"], item["slot"] = row, slots[row]
                    item["weight"], item["liked"] = weight, liked
                    lengths[side, profile] += 1
    recent, disliked = History(items[0], lengths[0], sizes), History(items[1], lengths[1], sizes)
    return recent, disliked, seeds, times


@kernel_helper
def _is_current(entry: np.void) -> bool:
    """Whether a met item's weight has the sign of the user's latest opinion of it."""
    return bool(entry["weight"] == 0 or (entry["weight"] < 0) == (entry["opinion"] == DISLIKED))

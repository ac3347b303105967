"""Crediting one user's clicks and purchases to the lists that led to them."""

from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from palate.recommend.keys import key_of
from palate.recommend.lists.scenarios import StoredScenario
from palate.recommend.users import impressions
from palate.reports.days import NO_DAYS, day_of, last_day, with_day
from palate.times import DAY_SECONDS

MAX_ARMS = 256  # for each user. One who returns to an arm that was dropped counts as a new user


class Kind(IntEnum):
    IMPRESSION = 0
    CLICK = 1
    PURCHASE = 2
    VIEWER = 3  # counts only the user of an impression, which had to wait for a merge


# How long after an impression an event that names no list is credited to it.
WINDOW_SECONDS = {Kind.CLICK: 1800, Kind.PURCHASE: 7 * DAY_SECONDS}

RowKey = tuple[str, str | None]  # of a report: a scenario and a variant
Earned = tuple[int, int, float]  # clicks, purchases and revenue


class Arm(NamedTuple):
    """A variant of one revision of a scenario."""

    scenario: str
    revision: int
    variant: str | None

    @property
    def row(self) -> RowKey:
        return self.scenario, self.variant

    @property
    def number(self) -> int:
        """A hash that fits an impression, and is never NOT_REPORTED."""
        return _number(self)

    def is_unknown(self, scenarios: Mapping[str, StoredScenario]) -> bool:
        """Whether no scenario, deleted ones included, can have made it. Ids can be made up."""
        if (stored := scenarios.get(self.scenario)) is None:
            return self.scenario != ""
        if self.revision == stored.revision:
            return self.variant is not None and self.variant not in stored.scenario.variants
        return self.revision > stored.revision


# These are reported separately. No scenario has an empty name.
NO_LIST_ID, UNKNOWN_LIST_ID = Arm("", 0, "none"), Arm("", 0, "unknown")
APART_ROWS = NO_LIST_ID.row, UNKNOWN_LIST_ID.row


class Interaction(NamedTuple):
    """A click, a purchase, or a viewer who is yet to be counted."""

    kind: Kind
    item_key: int
    time: int  # in epoch seconds
    revenue: float
    arm: Arm | None  # of the list that it names


class Outcome(Struct, array_like=True, omit_defaults=True, gc=False):
    """An impression or a credited interaction, with no user's id. Add fields at the end."""

    kind: Kind
    arm: Arm
    day: int
    earned_before: Earned | None = (0, 0, 0.0)  # by this user in this arm; None if new to it
    is_new_day: bool = False  # the user's first outcome of this day in this row
    last_day: int = 0  # if so, their latest day there until now; 0 if there is none
    item_keys: bytes = b""  # those shown
    revenue: float = 0.0
    position: int = 0  # of the item that was clicked or bought; 0 if it is not known
    reason: str = ""


class Exposure(Struct, array_like=True, gc=False):
    """A user's part in one arm."""

    arm: Arm
    days: bytes  # on which they had an outcome in the arm's row, in any revision
    earned: Earned | None = None


class Attribution(Struct, array_like=True, gc=False):
    """What is kept of one user so that reports count them once, beside their impressions."""

    exposures: dict[int, Exposure] = {}  # by the arm's number, the least recent first
    held: list[Interaction] = []  # until a merge has brought the other id's impressions

    def count(self, kind: Kind, arm: Arm, time: int, revenue: float = 0.0) -> Outcome:
        exposure = self.exposures.pop(arm.number, None) or Exposure(arm, self._days_in(arm.row))
        self._keep(exposure)
        day, days = day_of(time), exposure.days
        outcome = Outcome(kind, arm, day, exposure.earned, revenue=revenue)
        if (after := with_day(days, day)) != days:
            outcome.is_new_day, outcome.last_day = True, last_day(days)
            for other in self.exposures.values():
                if other.arm.row == arm.row:
                    other.days = after
        clicks, purchases, total = exposure.earned or (0, 0, 0.0)
        clicks, purchases = clicks + (kind is Kind.CLICK), purchases + (kind is Kind.PURCHASE)
        exposure.earned = clicks, purchases, total + revenue
        return outcome

    def credit(self, interaction: Interaction, shown: bytes) -> Outcome | None:
        """To the list that it names, or else to the item's latest impression, if that is recent."""
        kind, item_key, time, revenue, arm = interaction
        seen = impressions.latest(shown, item_key, time, arm.number if arm else None)
        if arm is None:
            if seen is None or time - int(seen["time"]) > WINDOW_SECONDS[kind]:
                return None
            if (exposure := self.exposures.get(int(seen["arm"]))) is None:
                return None
            arm = exposure.arm
        outcome = self.count(kind, arm, time, revenue)
        if seen is not None:
            outcome.position, outcome.reason = int(seen["position"]), seen["reason"].decode()
        return outcome

    def absorb(self, other: "Attribution") -> None:
        """Add a merged id's exposures. Where both ids were counted, this one's is kept."""
        for number, theirs in other.exposures.items():
            if number not in self.exposures:
                days = self._days_in(theirs.arm.row) or theirs.days
                self._keep(Exposure(theirs.arm, days, theirs.earned))
        self.held += other.held

    def _days_in(self, row: RowKey) -> bytes:
        return next((e.days for e in self.exposures.values() if e.arm.row == row), NO_DAYS)

    def _keep(self, exposure: Exposure) -> None:
        self.exposures[exposure.arm.number] = exposure
        if len(self.exposures) > MAX_ARMS:
            del self.exposures[next(iter(self.exposures))]


@lru_cache(maxsize=4096)
def _number(arm: Arm) -> int:
    return key_of(f"{arm.scenario} {arm.revision} {arm.variant or ''}") % (2**32 - 1) + 1

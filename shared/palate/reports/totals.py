"""Outcomes added up, as named fields that a store can hold. Every value starts with its last day.

A day's field has the counts of every row. Distinct users and items do not add up over days, so a
row also counts each under the last day on which it was seen. The sum of those from any day on is
the exact number that were seen since.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from palate.kernels.arrays import Floats
from palate.recommend.keys import key_of
from palate.recommend.ranking import REASON_KINDS
from palate.reports.attribution import APART_ROWS, UNKNOWN_LIST_ID, Arm, Kind, Outcome, RowKey
from palate.reports.days import DAY_BYTES, MAX_DAYS, NO_DAYS, last_day, pack_day, with_day

POSITIONS = 20  # the last holds every lower place too
MAX_ROWS = 2000  # in a day. Any more count as unknown

T = TypeVar("T")
Fields = Mapping[bytes, bytes | None]


class Column(IntEnum):
    IMPRESSIONS = Kind.IMPRESSION
    CLICKS = Kind.CLICK
    PURCHASES = Kind.PURCHASE
    REVENUE = 3
    USERS = 4
    ITEMS = 5
    BY_POSITION = 6  # these two are each the first of several
    BY_REASON = BY_POSITION + POSITIONS


COLUMNS = Column.BY_REASON + 8  # with room for more kinds, since stored days must keep their shape
_REASON_COLUMNS = {kind[0]: Column.BY_REASON + at for at, kind in enumerate(REASON_KINDS)}


class DayTotals(Struct, array_like=True):
    rows: list[RowKey] = []
    packed: bytes = b""

    @property
    def counts(self) -> Floats:
        return np.frombuffer(self.packed, "<f8").reshape(-1, COLUMNS)


class LastSeen(Struct, array_like=True):
    """By day, how many of a row's users and items were last seen on it."""

    users: dict[int, int] = {}
    items: dict[int, int] = {}


class ArmTotals(Struct, array_like=True):
    """Over an arm's users, the sums of what each has earned, and of its square."""

    users: int = 0
    sums: list[float] = msgspec.field(default_factory=lambda: [0.0] * 3)
    squares: list[float] = msgspec.field(default_factory=lambda: [0.0] * 3)

    def add(self, outcome: Outcome) -> None:
        self.users += outcome.earned_before is None
        if outcome.kind is not Kind.IMPRESSION:
            gains = outcome.kind is Kind.CLICK, outcome.kind is Kind.PURCHASE, outcome.revenue
            earned = outcome.earned_before or (0, 0, 0)
            for at, (before, gain) in enumerate(zip(earned, gains, strict=True)):
                self.sums[at] += gain
                self.squares[at] += gain * (2 * before + gain)


def day_field(day: int) -> bytes:
    return b"d%d" % day


def row_field(row: RowKey) -> bytes:
    return f"r{row[0]} {row[1] or ''}".encode()


def arm_field(arm: Arm) -> bytes:
    return f"a{arm.scenario} {arm.revision} {arm.variant}".encode()


def load(value: bytes | None, kind: type[T]) -> T:
    return msgspec.msgpack.decode(memoryview(value)[DAY_BYTES:], type=kind) if value else kind()


def is_expired(value: bytes, today: int) -> bool:
    return last_day(value) <= today - MAX_DAYS


class Update:
    """What some outcomes change. Read `fields` from the store, and write back `applied` to them."""

    def __init__(self, outcomes: Iterable[Outcome], today: int) -> None:
        self._today = today
        self._gains: dict[int, dict[RowKey, list[float]]] = defaultdict(lambda: defaultdict(_zeros))
        self._moves: dict[RowKey, tuple[Counter[int], Counter[int]]] = defaultdict(_counters)
        self._by_arm: dict[Arm, list[Outcome]] = defaultdict(list)
        shown: dict[tuple[RowKey, int], list[bytes]] = defaultdict(list)
        for outcome in outcomes:
            arm, day = outcome.arm, outcome.day
            if arm.scenario and arm.variant:
                self._by_arm[arm].append(outcome)
            if day > today - MAX_DAYS:
                self._count(outcome, arm.row)
                if arm.scenario and outcome.item_keys:
                    shown[arm.row, day].append(outcome.item_keys)
        self._items = {(row, day): _item_fields(row, keys) for (row, day), keys in shown.items()}

    @property
    def fields(self) -> list[bytes]:
        items = {field for fields in self._items.values() for field in fields}
        rows = {*self._moves, *(row for row, _ in self._items)}
        days, arms = map(day_field, self._gains), map(arm_field, self._by_arm)
        return [*days, *map(row_field, rows), *arms, *items]

    def applied(self, stored: Fields) -> dict[bytes, bytes]:
        """The fields that change, with their new values. Call it once."""
        changed = self._mark_items(stored)  # first, since it adds to the counts
        for field, day, value in self._totals(stored):
            changed[field] = pack_day(day) + msgspec.msgpack.encode(value)
        return changed

    def _count(self, outcome: Outcome, row: RowKey) -> None:
        gains = self._gains[outcome.day][row]
        if outcome.kind is not Kind.VIEWER:
            gains[outcome.kind] += 1
        gains[Column.REVENUE] += outcome.revenue
        if outcome.is_new_day:
            gains[Column.USERS] += 1
            _move(self._moves[row][0], outcome.last_day, outcome.day)
        if outcome.kind is Kind.CLICK and outcome.position:
            gains[Column.BY_POSITION + min(outcome.position, POSITIONS) - 1] += 1
            if outcome.reason in _REASON_COLUMNS:
                gains[_REASON_COLUMNS[outcome.reason]] += 1

    def _mark_items(self, stored: Fields) -> dict[bytes, bytes]:
        changed: dict[bytes, bytes] = {}
        for (row, day), fields in self._items.items():
            same_day = pack_day(day)  # most are, and this finds them quickly
            for field in fields:
                days = changed.get(field) or stored[field] or NO_DAYS
                if not days.startswith(same_day) and (after := with_day(days, day)) != days:
                    changed[field] = after
                    self._gains[day][row][Column.ITEMS] += 1
                    _move(self._moves[row][1], last_day(days), day)
        return changed

    def _totals(self, stored: Fields) -> Iterator[tuple[bytes, int, Struct]]:
        today = self._today
        for day, gains in self._gains.items():
            field = day_field(day)
            yield field, day, _added(load(stored[field], DayTotals), gains)
        for row, moves in self._moves.items():
            seen = load(stored[row_field(row)], LastSeen)
            for counts, move in zip((seen.users, seen.items), moves, strict=True):
                move.update(counts)
            kept = [{d: n for d, n in m.items() if n and d > today - MAX_DAYS} for m in moves]
            yield row_field(row), today, LastSeen(*kept)
        for arm, outcomes in self._by_arm.items():
            totals = load(stored[arm_field(arm)], ArmTotals)
            for outcome in outcomes:
                totals.add(outcome)
            yield arm_field(arm), today, totals


def _zeros() -> list[float]:
    return [0.0] * COLUMNS


def _counters() -> tuple[Counter[int], Counter[int]]:
    return Counter(), Counter()


def _move(last_seen: Counter[int], previous_day: int, day: int) -> None:
    if day > previous_day:
        last_seen[previous_day] -= 1
        last_seen[day] += 1


def _item_fields(row: RowKey, item_keys: list[bytes]) -> list[bytes]:
    """A field for each distinct item, which holds the days on which this row showed it."""
    keys = np.unique(np.frombuffer(b"".join(item_keys), "<i8")) ^ key_of(row_field(row).decode())
    return [b"i%x" % key for key in keys.view("<u8").tolist()]


def _added(totals: DayTotals, gains: Mapping[RowKey, list[float]]) -> DayTotals:
    places = {row: at for at, row in enumerate(totals.rows)}
    counts = np.vstack([totals.counts, np.zeros((len(gains), COLUMNS))])
    for row, gain in gains.items():
        has_room = row in places or len(places) < MAX_ROWS or row in APART_ROWS
        counts[places.setdefault(row if has_room else UNKNOWN_LIST_ID.row, len(places))] += gain
    return DayTotals(list(places), counts[: len(places)].astype("<f8").tobytes())

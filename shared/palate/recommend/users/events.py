"""An event once it has been validated and weighed: all that is needed to apply it, at any time."""

import struct
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from palate.recommend.keys import key_of
from palate.recommend.lists.list_ids import parse_list_id
from palate.recommend.users.betas import FORGET, PURCHASE, READ_TYPES, REFRESH, Betas
from palate.records import Event, Filters
from palate.reports.attribution import UNKNOWN_LIST_ID, Arm, Attribution, Interaction, Kind
from palate.times import DAY_MS

NO_SOURCE = -1
MAX_LIST_ID = 300  # longer than any real one
FOLLOW_MS = DAY_MS  # for this long after a merge, the old id's events go to the new id


class Action(IntEnum):
    UPDATE = 0  # apply the beta
    NOTE = 1  # an event with no beta
    FORGET = 2
    REPUBLISH = 3  # Palate's own: the published list is out of date
    EXPIRE = 4  # Palate's own: erase the user, if idle since `time`
    MERGE = 5  # ask for the history of `other_user_id`
    MOVE_OUT = 6  # Palate's own: give the history to `other_user_id`
    MOVE_IN = 7  # Palate's own: add a part of the history of `other_user_id`
    FORGET_MERGED = 8  # Palate's own: the user whom this id was merged into has been forgotten
    IMPRESSION = 9  # `item_keys` were shown


class Position(NamedTuple):
    """When and where Kafka took an event."""

    time: int
    source: int
    offset: int


class Merge(NamedTuple):
    """A merge, as one of its two users remembers it."""

    user_id: str  # the other one
    position: Position

    @property
    def follows_until(self) -> int:
        return self.position.time + FOLLOW_MS


class History(Struct, array_like=True, gc=False):
    """A part of what moves in a merge. The fields are those of `Profile` and `User`."""

    packed: bytes
    types: tuple[str, ...]
    updated_at: int
    merged: tuple[Merge, ...]
    awaited: dict[int, float] | None = None  # these three are on the last part only
    shown: bytes = b""
    attribution: Attribution | None = None


class Forwarding(Struct, array_like=True, gc=False):
    """On an event that one user passed on to another."""

    source: int  # these two are as they were for the first user
    alpha: float
    via: tuple[Position, ...]  # the merges that it has followed
    # The log partition that passed it on, and a number that rises there, to detect duplicates.
    partition: int = 0
    number: int = 0


class WeighedEvent(Struct, array_like=True, omit_defaults=True, gc=False):
    """The event log stores these. Add fields at the end, and renumber no action."""

    action: Action
    user_id: str
    source_partition: int = NO_SOURCE  # where Kafka held the event
    source_offset: int = 0
    item_key: int = 0
    beta: float = 0.0
    liked: bool = False
    event_id: str | None = None
    filters: Filters | None = None
    time: int = 0  # when Kafka first took the event, in epoch milliseconds
    is_resent: bool = False  # from a dead letter, so that its offset says nothing of its age
    # On a FORGET: by source, the offset below which events came before it. Others go by `time`.
    source_ends: dict[int, int] | None = None
    type: str = "read"  # format 1 has no type
    timestamp: float | None = None  # the event's own, in epoch seconds
    basket_key: int = 0  # a hash of the user's id and `basket_id`
    takes_back: bool = False  # see `Betas.takes_back`
    sandbox: bool = False
    other_user_id: str = ""  # in a merge
    history: History | None = None  # on a MOVE_IN
    undoes: Position | None = None  # on a FORGET_MERGED: the merge
    forwarding: Forwarding | None = None
    scenarios: tuple[str, ...] = ()  # on a REPUBLISH: only these scenarios' lists
    arm: Arm | None = None  # of its `list_id`
    revenue: float = 0.0
    item_keys: bytes = b""  # on an IMPRESSION, as little-endian int64
    reasons: str = ""  # on an IMPRESSION: those that its `list_id` gives

    def position(self, source: int) -> Position:
        return Position(self.time, NO_SOURCE if self.is_resent else source, self.source_offset)

    def position_key(self, source: int) -> int:
        """A number for this event that names no user."""
        return key_of(f"{source} {self.source_offset}")

    def happened_at(self, now: int) -> int:
        """In epoch seconds, and never after Kafka took it. `now` is in milliseconds."""
        taken_at = (self.time or now) // 1000
        return taken_at if self.timestamp is None else max(1, min(int(self.timestamp), taken_at))

    def as_interaction(self, now: int) -> Interaction | None:
        """None unless reports count it as a click or a purchase."""
        if self.sandbox or not (self.type in READ_TYPES or self.type == PURCHASE):
            return None
        kind = Kind.PURCHASE if self.type == PURCHASE else Kind.CLICK
        return Interaction(kind, self.item_key, self.happened_at(now), self.revenue, self.arm)


class Delivery(NamedTuple):
    """An event as it reaches its user."""

    event: WeighedEvent
    source: int
    alpha: float
    now: int


def weigh(event: Event, betas: Betas, partition: int, offset: int, time: int) -> WeighedEvent:
    """`InvalidRecord` if these settings give the event no meaning."""
    weighed = WeighedEvent(Action.NOTE, event.user_id, partition, offset, time=time)
    weighed.event_id, weighed.filters = event.event_id, event.filters
    beta = betas.beta(event)
    if event.type == FORGET:
        weighed.action, weighed.source_ends = Action.FORGET, {}
    elif betas.merges(event) and event.from_user_id is not None:
        weighed.action, weighed.other_user_id = Action.MERGE, event.from_user_id
    elif event.type != REFRESH:
        weighed.type, weighed.timestamp = event.type, event.timestamp
        weighed.sandbox = event.sandbox
        weighed.arm, reasons = _origin(event.list_id[:MAX_LIST_ID]) if event.list_id else (None, "")
        if betas.shows(event):
            keys = list(map(key_of, event.item_ids or [event.item_id or ""]))
            weighed.action, weighed.reasons = Action.IMPRESSION, reasons
            weighed.item_keys = struct.pack(f"<{len(keys)}q", *keys)
        else:
            weighed.item_key = key_of(event.item_id or "")
        if event.type == PURCHASE:
            weighed.revenue = event.value or 0.0
    if beta is not None:
        weighed.action, weighed.beta, weighed.liked = Action.UPDATE, beta, betas.liked(event)
        weighed.takes_back = betas.takes_back(event)
        if event.basket_id is not None:
            weighed.basket_key = key_of(f"{event.user_id}\0{event.basket_id}")
    return weighed


@lru_cache(maxsize=4096)
def _origin(list_id: str) -> tuple[Arm, str]:
    """The arm that made a list, and the reasons of its places."""
    if (origin := parse_list_id(list_id)) is None:
        return UNKNOWN_LIST_ID, ""
    return Arm(origin.scenario, origin.revision, origin.variant), origin.reasons


def source_key(topic_id: str, partition: int) -> int:
    """A short number for a *source*: one partition of a topic that holds events."""
    return key_of(topic_id) % 2**31 + partition

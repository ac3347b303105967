"""What is kept about each user, and what an event does to it. Workers and the evaluator share this.

Kafka orders events only within a partition, so a `forget` can reach its user before or after events
that were sent around it. It therefore leaves a marker (a tombstone), which says which events
were sent before it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from palate.recommend.betas import MAX_MET_ITEMS
from palate.recommend.events import Action, WeighedEvent
from palate.recommend.keys import key_of
from palate.recommend.profile import Profile
from palate.records import Filters
from palate.times import DAY_MS

# Events are deduplicated by id. A user keeps up to MAX_RECENT_IDS ids from today and yesterday,
# and the latest MIN_RECENT_IDS whatever their age.
MAX_RECENT_IDS, MIN_RECENT_IDS = 10_000, 32
ID_BYTES, POSITION_BYTES = 8, 2  # sizes of the hashes of an id, and of its source and offset
# Otherwise a user could repeat a like by alternating it with `forget`, and make an item trend.
LIKES_IGNORED_AFTER_FORGET_MS = 3_600_000

# Likes with no `basket_id` count as taken together in runs of this many.
RUN_LIKES = 50


class Like(NamedTuple):
    """A like, as the blend learns from it."""

    profile: Profile  # just before it
    event: WeighedEvent
    time: int  # when it happened, in epoch seconds
    basket: int  # the same for likes that were taken together


class User(Struct, array_like=True, omit_defaults=True, gc=False):
    """Redis stores these, and markers. Add fields at the end. Times are epoch milliseconds."""

    profile: Profile = Profile()
    seen_at: int = 0
    listed: bytes | None = None  # the item keys of the published list; None if not known
    event_id: str | None = None  # of the newest event
    recent_ids: bytes = b""  # hashes of event ids, oldest first
    filters: Filters | None = None  # of the newest event
    ids_on_day: tuple[int, int] = (0, 0)  # the last day that added to `recent_ids`, and how many
    last_events: dict[int, tuple[int, int]] = {}  # by source, the highest offset and time
    run: tuple[int, int] = (0, 0)  # the `Like.basket` of the current run, and its size


class ErasureMarker(Struct, array_like=True, gc=False):
    """All that is kept of a forgotten user: hashes and positions."""

    applied_at: int
    time: int  # these two are the `forget` event's
    source_ends: dict[int, int]
    recent_ids: bytes  # the user's, which they take back if they return
    ids_on_day: tuple[int, int]

    def erases(self, source: int | None, offset: int, time: int) -> bool:
        """Whether an event with this source, offset and time came before the `forget`."""
        end = None if source is None else self.source_ends.get(source)
        return time <= self.time if end is None else offset < end


class Delivery(NamedTuple):
    """An event as it reaches its user."""

    event: WeighedEvent
    source: int
    alpha: float
    now: int


class Users:
    """Some users and their markers, by id. One who is erased or unknown is None, or absent."""

    def __init__(
        self,
        max_met_items: int = MAX_MET_ITEMS,
        users: dict[str, User | None] | None = None,
        markers: dict[str, ErasureMarker] | None = None,
    ) -> None:
        self.users, self.markers = users or {}, markers or {}
        self.needs_replay: set[str] = set()
        """Those whose `forget` arrived late, and also erased events that were sent after it."""
        self._max_met_items = max_met_items

    def apply(self, event: WeighedEvent, source: int, alpha: float, now: int) -> Like | None:
        """Apply one event. Returns it as a like, if the blend should learn from it."""
        user_id, action = event.user_id, event.action
        user, marker = self.users.get(user_id), self.markers.get(user_id)
        if action >= Action.REPUBLISH:
            if action is Action.EXPIRE and user and user.seen_at <= event.time:
                self.users[user_id] = None
            return None

        if self.is_repeat(event):
            return None
        first_source = None if event.is_resent else source
        if marker and marker.erases(first_source, event.source_offset, event.time):
            _remember_id(user or marker, event, source, now)
            return None
        if user is None:
            user = User()
            if marker:
                user.recent_ids, user.ids_on_day = marker.recent_ids, marker.ids_on_day
        _remember_id(user, event, source, now)
        if action is Action.FORGET:
            self._forget(user, event, source, now)
            return None

        self.users[user_id] = user
        user.seen_at, user.event_id, user.filters = now, event.event_id, event.filters
        _, latest = user.last_events.get(source, (0, 0))
        user.last_events[source] = event.source_offset, max(event.time, latest)
        if action is Action.NOTE:
            return None
        before, time = user.profile, event.happened_at(now)
        user.profile, user.listed = before.after(event, alpha, time, self._max_met_items), None
        is_ignored = marker and now < marker.applied_at + LIKES_IGNORED_AFTER_FORGET_MS
        if not event.liked or event.sandbox or is_ignored:
            return None
        return Like(before, event, time, event.basket_key or _extend_run(user, event, source))

    def is_repeat(self, event: WeighedEvent) -> bool:
        if event.event_id is None:
            return False
        known = self.users.get(event.user_id) or self.markers.get(event.user_id)
        return known is not None and _hashed(event.event_id) in known.recent_ids

    def replay(self, user_id: str, deliveries: Iterable[Delivery]) -> None:
        """Rebuild a user in `needs_replay` from their events, from before the `forget` to now."""
        marker, scratch = self.markers[user_id], Users(self._max_met_items)
        scratch.markers[user_id] = replace(marker, recent_ids=b"")
        known = self.users.get(user_id) or marker
        for event, source, alpha, now in deliveries:
            is_repeat = (
                self.is_repeat(event) and _id_and_position(event, source) not in known.recent_ids
            )
            if event.action is not Action.FORGET and not is_repeat:
                scratch.apply(event, source, alpha, now)
        if user := scratch.users.get(user_id):
            user.recent_ids, user.ids_on_day = known.recent_ids, known.ids_on_day
            self.users[user_id] = user

    def _forget(self, user: User, event: WeighedEvent, source: int, now: int) -> None:
        self.users[event.user_id] = None
        if event.source_ends is None:  # from format 1 of the log, whose other events have no time
            return
        ends = {} if event.is_resent else event.source_ends | {source: event.source_offset + 1}
        time = event.time
        if earlier := self.markers.get(event.user_id):  # what that one erased stays erased
            time = max(time, earlier.time)
            ends = {key: max(end, earlier.source_ends.get(key, 0)) for key, end in ends.items()}
        marker = ErasureMarker(now, time, ends, user.recent_ids, user.ids_on_day)
        self.markers[event.user_id] = marker
        if not all(marker.erases(key, *last) for key, last in user.last_events.items()):
            self.needs_replay.add(event.user_id)


def _extend_run(user: User, event: WeighedEvent, source: int) -> int:
    basket, size = user.run
    if not size % RUN_LIKES:
        basket, size = key_of(f"{source} {event.source_offset}"), 0  # which names no user
    user.run = basket, size + 1
    return basket


def _hashed(event_id: str) -> bytes:
    return key_of(event_id).to_bytes(ID_BYTES, "little", signed=True)


def _id_and_position(event: WeighedEvent, source: int) -> bytes:
    """Hashes of the id and of the source and offset, so a replay can tell the first copy."""
    position = _hashed(f"{source} {event.source_offset}")
    return _hashed(event.event_id or "") + position[:POSITION_BYTES]


def _remember_id(holder: User | ErasureMarker, event: WeighedEvent, source: int, now: int) -> None:
    if event.event_id is None:
        return
    (day, count), today, kept = holder.ids_on_day, now // DAY_MS, MAX_RECENT_IDS
    if today > day:
        kept = min(kept, max(MIN_RECENT_IDS, count + 1 if today == day + 1 else 0))
        day, count = today, 0
    size = kept * (ID_BYTES + POSITION_BYTES)
    holder.recent_ids = (holder.recent_ids + _id_and_position(event, source))[-size:]
    holder.ids_on_day = day, count + 1

"""Forgetting a user, and merging one into another.

Kafka orders events only within a partition, so a `forget` can reach its user before or after events
that were sent around it. It therefore leaves a marker (a tombstone), which says which events
were sent before it.

The two users of a merge may have different owners, so they pass events to each other:

1. MERGE reaches the new id, in order with its other events.
2. MOVE_OUT reaches the old id, which gives up its history and keeps a marker that names the new id.
3. MOVE_IN brings the history to the new id, where it decays for the events that came since step 1.

From step 2, the old id passes its events on. A `forget` of either id is passed to the other.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from palate.recommend.profile import Profile
from palate.recommend.users import merging
from palate.recommend.users.event_ids import copy_ids
from palate.recommend.users.events import (
    Action,
    Delivery,
    Forwarding,
    History,
    Merge,
    Position,
    WeighedEvent,
)
from palate.recommend.users.markers import NEVER, ErasureMarker
from palate.recommend.users.user import User

# An id may be merged into several users in turn, as on a shared computer. It remembers this many.
MAX_TARGETS = 10
MAX_MERGED = 1000  # ids that a user remembers were merged into them


class Identities:
    """Changes these users and markers in place."""

    def __init__(self, users: dict[str, User | None], markers: dict[str, ErasureMarker]) -> None:
        self._users, self._markers = users, markers
        self.needs_replay: set[str] = set()
        """Those whose `forget` arrived late, and also erased events that were sent after it."""
        self.forwarded: list[Delivery] = []

    def erase_or_redirect(self, marker: ErasureMarker, delivery: Delivery) -> bool:
        """Erase an event from before a `forget`, or pass it on after a merge. False if neither."""
        event, source = delivery.event, delivery.source
        if event.action is Action.FORGET and event.forwarding:  # it has no position of its own
            return False
        if marker.erases(event.position(source)):
            if event.action is Action.MERGE and event.other_user_id != event.user_id:
                self.ask_for_history(delivery)  # so that it is erased on arrival
            elif event.history:
                self._erase_merged(_merges_in(event.history, event, source), marker, delivery)
            return True
        if event.action is Action.FORGET:
            return False
        via = event.forwarding.via if event.forwarding else ()
        while merge := marker.merge_to_follow(event.time):
            if not _closes_cycle(merge.position, via):
                self._forward(delivery, replace(event, user_id=merge.user_id), merge.position)
                return True
            marker.merged_into = tuple(other for other in marker.merged_into if other != merge)
        return False

    def forget(self, user: User, delivery: Delivery) -> None:
        event, source, _, now = delivery
        self._users[event.user_id] = None
        if event.source_ends is None:  # from format 1 of the log, whose other events have no time
            return
        ends = {} if event.is_resent else event.source_ends
        if not (event.is_resent or event.forwarding):
            ends = ends | {source: event.source_offset + 1}
        marker = self._marker(event.user_id, now)
        copy_ids(user, marker)
        marker.extend(event.time, ends)
        marker.is_from_merge = False
        lasts = [Position(time, key, offset) for key, (offset, time) in user.last_events.items()]
        if not all(map(marker.erases, lasts)):
            self.needs_replay.add(event.user_id)

        self._erase_merged(user.merged, marker, delivery)
        for merge in marker.merged_into:
            if event.time <= merge.follows_until:
                self._forget_target(merge, marker, delivery)
        marker.merged_into = ()

    def ask_for_history(self, delivery: Delivery) -> None:
        """Step 1."""
        self._forward(delivery, _for_other_user(delivery.event, Action.MOVE_OUT))

    def move_out(self, delivery: Delivery) -> None:
        """Step 2."""
        event, source, _, now = delivery
        merge = Merge(event.other_user_id, event.position(source))
        marker = self._marker(event.user_id, now)
        is_overtaken_by_forget = marker.erases(merge.position) and not marker.is_from_merge
        if is_overtaken_by_forget:
            if marker.time <= merge.follows_until:
                self._forget_target(merge, marker, delivery)
                return
            user = User()  # what the id holds now came long after the merge
        else:
            user, self._users[event.user_id] = self._users.get(event.user_id) or User(), None
            if user.recent_ids:
                copy_ids(user, marker)
            others = [other for other in marker.merged_into if other.user_id != merge.user_id]
            marker.merged_into = (*others, merge)[-MAX_TARGETS:]
        parts = merging.in_parts(user.profile, user.updated_at, user.merged, user.awaited)
        parts[-1].attribution = user.attribution
        for part in parts:
            arrival = replace(_for_other_user(event, Action.MOVE_IN), history=part)
            self._forward(delivery, arrival, merge.position)

    def _forget_target(self, merge: Merge, marker: ErasureMarker, delivery: Delivery) -> None:
        """Pass a `forget` on. It must erase the merge too, even if it was sent just before that."""
        time, source, offset = merge.position
        ends = dict(marker.source_ends)
        if source in ends:
            ends[source] = max(ends[source], offset + 1)
        forget = WeighedEvent(Action.FORGET, merge.user_id, source_ends=ends)
        forget.time = max(marker.time, time)
        self._forward(delivery, forget)

    def _erase_merged(
        self, merges: Iterable[Merge], marker: ErasureMarker, delivery: Delivery
    ) -> None:
        """Pass a `forget` back to the ids that were merged in before it."""
        for merge in (merge for merge in merges if marker.erases(merge.position)):
            event = WeighedEvent(Action.FORGET_MERGED, merge.user_id, undoes=merge.position)
            event.time = min(marker.time, merge.follows_until)
            event.source_ends = marker.source_ends if event.time == marker.time else {}
            self._forward(delivery, event)

    def forget_merged(self, event: WeighedEvent, now: int) -> None:
        """A profile that the id has now is spared, since it was never merged."""
        marker = self._marker(event.user_id, now)
        marker.merged_into = tuple(m for m in marker.merged_into if m.position != event.undoes)
        if event.time > marker.time:
            marker.extend(event.time, event.source_ends or {})
            marker.is_from_merge = True

    def _marker(self, user_id: str, now: int) -> ErasureMarker:
        """The user's marker, renewed. A new one erases nothing."""
        marker = self._markers.setdefault(user_id, ErasureMarker(now, NEVER, {}, b"", (0, 0)))
        marker.applied_at = now
        return marker

    def _forward(self, cause: Delivery, event: WeighedEvent, merge: Position | None = None) -> None:
        earlier = cause.event.forwarding
        via = (*(earlier.via if earlier else ()), merge) if merge else ()
        event.forwarding = Forwarding(cause.source, cause.alpha, via)
        self.forwarded.append(cause._replace(event=event))


def _closes_cycle(merge: Position, via: tuple[Position, ...]) -> bool:
    """Whether an event has come round to a merge, and that is the latest of those in the cycle.

    Merges that are under way together can form a cycle, which undoing that one breaks.
    """
    if merge not in via:
        return False
    latest_first = via[::-1]
    return all(other < merge for other in latest_first[: latest_first.index(merge)])


def _for_other_user(event: WeighedEvent, action: Action) -> WeighedEvent:
    """The next step of a merge, which is for its other user."""
    return replace(event, action=action, user_id=event.other_user_id, other_user_id=event.user_id)


def _merges_in(history: History, event: WeighedEvent, source: int) -> list[Merge]:
    return [*history.merged, Merge(event.other_user_id, event.position(source))]


def move_in(user: User, history: History, event: WeighedEvent, source: int) -> None:
    """Step 3, for one part of the history."""
    key = event.position_key(source)
    decay = user.awaited.get(key, 1.0)
    moved = merging.decayed(Profile(history.packed, history.types, shown=history.shown), decay)
    # An item's time is in seconds, so a tie goes to the profile that changed last.
    user.profile = merging.combined(user.profile, moved, history.updated_at > user.updated_at)
    user.listed = None
    by_id = {merge.user_id: merge for merge in (*user.merged, *_merges_in(history, event, source))}
    user.merged = tuple(m for m in by_id.values() if m.user_id != event.user_id)[-MAX_MERGED:]
    if history.awaited is None:
        return
    if history.attribution:
        user.counted().absorb(history.attribution)
    user.updated_at = max(user.updated_at, history.updated_at)
    user.awaited.pop(key, None)
    user.awaited |= {other: decay * factor for other, factor in history.awaited.items()}
    # Whoever waits for the merge's id to show must then find the merged profile.
    is_newest = all(time <= event.time for _, time in user.last_events.values())
    if is_newest and user.last_events[source][0] == event.source_offset:
        user.event_id, user.filters = event.event_id, event.filters

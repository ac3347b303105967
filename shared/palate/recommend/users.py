"""What is kept about each user, and what an event does to it. Workers and the evaluator share this.

Kafka orders events only within a partition, so a `forget` can reach its user before or after events
that were sent around it. It therefore leaves a marker (a tombstone), which says which events
were sent before it.

The two users of a merge may have different owners, so they pass events to each other:

1. MERGE reaches the new id, in order with its other events.
2. MOVE_OUT reaches the old id, which gives up its history and keeps a marker that names the new id.
3. MOVE_IN brings the history to the new id, where it decays for the events that came since step 1.

From step 2, the old id passes its events on. A `forget` of either id is passed to the other.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from palate.recommend import impressions, merging
from palate.recommend.betas import MAX_MET_ITEMS
from palate.recommend.events import Action, Forwarding, History, Merge, Position, WeighedEvent
from palate.recommend.impressions import Showing
from palate.recommend.keys import key_of
from palate.recommend.markers import NEVER, ErasureMarker
from palate.recommend.profile import Profile
from palate.records import Filters
from palate.reports.attribution import NO_LIST_ID, Attribution, Kind, Outcome, Response
from palate.reports.days import day_of
from palate.times import DAY_MS

# Events are deduplicated by id. A user keeps up to MAX_RECENT_IDS ids from today and yesterday,
# and the latest MIN_RECENT_IDS whatever their age.
MAX_RECENT_IDS, MIN_RECENT_IDS = 10_000, 32
ID_BYTES, POSITION_BYTES = 8, 2  # sizes of the hashes of an id, and of its source and offset
# Otherwise a user could repeat a like by alternating it with `forget`, and make an item trend.
LIKES_IGNORED_AFTER_FORGET_MS = 3_600_000

# Likes with no `basket_id` count as taken together in runs of this many.
RUN_LIKES = 50

# An id may be merged into several users in turn, as on a shared computer. It remembers this many.
MAX_TARGETS = 10
MAX_MERGED = 1000  # ids that a user remembers were merged into them
MAX_HELD = 100  # events that wait for a merge before reports count them
AWAIT_MS = DAY_MS  # a history that has not come by then was lost with a part of the log
# These are no events of the user's own, so they have no id and no marker erases them.
_ABOUT_THE_USER = frozenset(
    {Action.REPUBLISH, Action.EXPIRE, Action.MOVE_OUT, Action.FORGET_MERGED}
)


class Like(NamedTuple):
    """A like, as the blend learns from it."""

    profile: Profile  # just before it
    event: WeighedEvent
    time: int  # when it happened, in epoch seconds
    basket: int  # the same for likes that were taken together


class Listed(NamedTuple):
    """A published list, and what it was made from."""

    keys: bytes  # of its items
    stamp: int = 0  # of its scenario
    time: float = 0  # in epoch seconds
    items_position: int = 0  # how far the items topic had been read


class User(Struct, array_like=True, omit_defaults=True, gc=False):
    """Redis stores these, and markers. Add fields at the end. Times are epoch milliseconds."""

    profile: Profile = Profile()
    seen_at: int = 0
    listed: dict[str, Listed] | None = None  # by scenario; None if not known
    event_id: str | None = None  # of the newest event
    recent_ids: bytes = b""  # hashes of event ids, oldest first
    filters: Filters | None = None  # of the newest event
    ids_on_day: tuple[int, int] = (0, 0)  # the last day that added to `recent_ids`, and how many
    last_events: dict[int, tuple[int, int]] = {}  # by source, the highest offset and time
    run: tuple[int, int] = (0, 0)  # the `Like.basket` of the current run, and its size
    updated_at: int = 0  # Kafka's time on the last event that changed the profile
    merged: tuple[Merge, ...] = ()  # the ids whose histories are in the profile
    awaited: dict[int, float] = {}  # by merge, the decay of a history that is on its way
    attribution: Attribution | None = None  # None until a list is reported for them
    awaited_at: int = 0  # when `awaited` last gained a merge or a history

    def has_applied(self, event_id: str) -> bool:
        return _hashed(event_id) in self.recent_ids


class Delivery(NamedTuple):
    """An event as it reaches its user."""

    event: WeighedEvent
    source: int
    alpha: float
    now: int


class Feedback(NamedTuple):
    """What some events say about the lists."""

    outcomes: list[Outcome]  # for reports
    showings: list[Showing]  # for the blend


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
        self._forwarded: list[Delivery] = []
        self._feedback = Feedback([], [])

    def apply(self, event: WeighedEvent, source: int, alpha: float, now: int) -> Like | None:
        """Apply one event. Returns it as a like, if the blend should learn from it."""
        user_id, action = event.user_id, event.action
        user, marker = self.users.get(user_id), self.markers.get(user_id)
        if action in _ABOUT_THE_USER:
            if action is Action.EXPIRE and user and user.seen_at <= event.time:
                self._stop_waiting(user)
                self.users[user_id] = None
            elif action is Action.MOVE_OUT:
                self._move_out(Delivery(event, source, alpha, now))
            elif action is Action.FORGET_MERGED:
                self._forget_merged(event, now)
            return None

        if self.is_repeat(event):
            return None
        if marker and self._erase_or_redirect(marker, Delivery(event, source, alpha, now)):
            _remember_id(user or marker, event, source, now)
            return None
        if user is None:
            user = User()
            if marker:
                user.recent_ids, user.ids_on_day = marker.recent_ids, marker.ids_on_day
        _remember_id(user, event, source, now)
        if action is Action.FORGET:
            self._forget(user, Delivery(event, source, alpha, now))
            return None

        self.users[user_id], user.seen_at = user, now
        if user.awaited and not event.history and now - user.awaited_at > AWAIT_MS:
            self._stop_waiting(user)
        offset, latest = user.last_events.get(source, (0, 0))
        user.last_events[source] = max(event.source_offset, offset), max(event.time, latest)
        if action is Action.MERGE and event.other_user_id != user_id:
            user.awaited[_position_key(event, source)], user.awaited_at = 1.0, now
            self._ask_for_history(Delivery(event, source, alpha, now))
            return None
        if event.history:
            _move_in(user, event.history, event, source)
            user.profile = merging.trimmed(user.profile, self._max_met_items)
            user.awaited_at = now
            self._credit_held(user)
            return None
        if action is Action.IMPRESSION:
            self._show(user, event, now)
            return None
        user.event_id, user.filters = event.event_id, event.filters
        before, time = user.profile, event.happened_at(now)
        if action is Action.UPDATE:
            user.profile, user.listed = before.after(event, alpha, time, self._max_met_items), None
        if event.item_key and (before.shown or event.arm or user.awaited):
            self._respond(user, before.shown, event, now)
        if action is not Action.UPDATE:
            return None
        user.updated_at = event.time
        for key in user.awaited:
            user.awaited[key] *= alpha
        is_ignored = marker and marker.is_forgotten_since(now - LIKES_IGNORED_AFTER_FORGET_MS)
        if not event.liked or event.sandbox or is_ignored:
            return None
        return Like(before, event, time, event.basket_key or _extend_run(user, event, source))

    def apply_to_all(self, delivery: Delivery) -> Iterator[tuple[WeighedEvent, Like | None]]:
        """For a holder of every user: apply an event, and all that it passes on.

        Yields each with its like. An event that follows a merge is yielded only where it ends.
        """
        waiting = deque([delivery])
        while waiting:
            event, source, alpha, now = waiting.popleft()
            like, forwarded = self.apply(event, source, alpha, now), self.take_forwarded()
            self.take_feedback()
            if event.action is Action.FORGET or all(
                passed.event.action is not event.action for passed in forwarded
            ):
                yield event, like
            waiting += forwarded

    def take_forwarded(self) -> list[Delivery]:
        """The events that users have passed on since the last call. Deliver each once, in order."""
        forwarded, self._forwarded = self._forwarded, []
        return forwarded

    def take_feedback(self) -> Feedback:
        """Of the events since the last call."""
        feedback, self._feedback = self._feedback, Feedback([], [])
        return feedback

    def needs_lists(self, event: WeighedEvent) -> bool:
        """False for an impression that cannot alter its user's lists, and has no id to answer."""
        if event.action is not Action.IMPRESSION or event.event_id or event.filters:
            return True
        user = self.users.get(event.user_id)
        if not (user and user.listed):
            return True
        listed = b"".join([listed.keys for listed in user.listed.values()])
        return not set(memoryview(listed).cast("q")).isdisjoint(
            memoryview(event.item_keys).cast("q")
        )

    def is_repeat(self, event: WeighedEvent) -> bool:
        """Each user has their own ids, so only the first user that an event reaches checks it."""
        if event.event_id is None or event.forwarding:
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
            if event.action not in (Action.FORGET, Action.FORGET_MERGED) and not is_repeat:
                scratch.apply(event, source, alpha, now)
        if user := scratch.users.get(user_id):
            user.recent_ids, user.ids_on_day = known.recent_ids, known.ids_on_day
            self.users[user_id] = user

    def _show(self, user: User, event: WeighedEvent, now: int) -> None:
        if self.needs_lists(event):
            # The filters stay, since showing a list is no request for another kind.
            user.event_id, user.filters = event.event_id, event.filters or user.filters
            user.listed = None
        time, number = event.happened_at(now), impressions.NOT_REPORTED
        if not event.sandbox:
            arm = event.arm or NO_LIST_ID
            if user.awaited:  # the other id may have been counted as this viewer already
                outcome = Outcome(Kind.IMPRESSION, arm, day_of(time))
                self._credit(user, Response(Kind.VIEWER, 0, time, 0.0, arm))
            else:
                outcome = _attribution(user).count(Kind.IMPRESSION, arm, time)
            outcome.item_keys, number = event.item_keys, arm.number
            self._feedback.outcomes.append(outcome)
            self._feedback.showings.append(Showing(event.item_keys, user.profile.shown))
        shown = impressions.with_impression(
            user.profile.shown, event.item_keys, time, number, event.reasons
        )
        user.profile = replace(user.profile, shown=shown)

    def _respond(self, user: User, shown: bytes, event: WeighedEvent, now: int) -> None:
        user.profile = replace(user.profile, shown=impressions.acted_on(shown, event.item_key))
        if response := event.as_response(now):
            self._credit(user, response)

    def _credit(self, user: User, response: Response) -> None:
        attribution = _attribution(user)
        if user.awaited:  # a visitor logs in and pays at once, and their impressions come after
            attribution.held.append(response)
            if len(attribution.held) <= MAX_HELD:
                return
            response = attribution.held.pop(0)
        if outcome := attribution.credit(response, user.profile.shown):
            self._feedback.outcomes.append(outcome)

    def _stop_waiting(self, user: User) -> None:
        user.awaited = {}
        self._credit_held(user)

    def _credit_held(self, user: User) -> None:
        if user.attribution:
            held, user.attribution.held = user.attribution.held, []
            for response in held:
                self._credit(user, response)

    def _erase_or_redirect(self, marker: ErasureMarker, delivery: Delivery) -> bool:
        """Erase an event from before a `forget`, or pass it on after a merge. False if neither."""
        event, source = delivery.event, delivery.source
        if event.action is Action.FORGET and event.forwarding:  # it has no position of its own
            return False
        if marker.erases(event.position(source)):
            if event.action is Action.MERGE and event.other_user_id != event.user_id:
                self._ask_for_history(delivery)  # so that it is erased on arrival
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

    def _forget(self, user: User, delivery: Delivery) -> None:
        event, source, _, now = delivery
        self._stop_waiting(user)
        self.users[event.user_id] = None
        if event.source_ends is None:  # from format 1 of the log, whose other events have no time
            return
        ends = {} if event.is_resent else event.source_ends
        if not (event.is_resent or event.forwarding):
            ends = ends | {source: event.source_offset + 1}
        marker = self._marker(event.user_id, now)
        marker.recent_ids, marker.ids_on_day = user.recent_ids, user.ids_on_day
        marker.extend(event.time, ends)
        marker.is_inherited = False
        lasts = [Position(time, key, offset) for key, (offset, time) in user.last_events.items()]
        if not all(map(marker.erases, lasts)):
            self.needs_replay.add(event.user_id)

        self._erase_merged(user.merged, marker, delivery)
        for merge in marker.merged_into:
            if event.time <= merge.follows_until:
                self._forget_target(merge, marker, delivery)
        marker.merged_into = ()

    def _ask_for_history(self, delivery: Delivery) -> None:
        self._forward(delivery, _for_other_user(delivery.event, Action.MOVE_OUT))

    def _move_out(self, delivery: Delivery) -> None:
        event, source, _, now = delivery
        merge = Merge(event.other_user_id, event.position(source))
        marker = self._marker(event.user_id, now)
        if (
            marker.erases(merge.position) and not marker.is_inherited
        ):  # a `forget` overtook the merge
            if marker.time <= merge.follows_until:
                self._forget_target(merge, marker, delivery)
                return
            user = User()  # what the id holds now came long after the merge
        else:
            user, self.users[event.user_id] = self.users.get(event.user_id) or User(), None
            if user.recent_ids:
                marker.recent_ids, marker.ids_on_day = user.recent_ids, user.ids_on_day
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

    def _forget_merged(self, event: WeighedEvent, now: int) -> None:
        """A profile that the id has now is spared, since it was never merged."""
        marker = self._marker(event.user_id, now)
        marker.merged_into = tuple(m for m in marker.merged_into if m.position != event.undoes)
        if event.time > marker.time:
            marker.extend(event.time, event.source_ends or {})
            marker.is_inherited = True

    def _marker(self, user_id: str, now: int) -> ErasureMarker:
        """The user's marker, renewed. A new one erases nothing."""
        marker = self.markers.setdefault(user_id, ErasureMarker(now, NEVER, {}, b"", (0, 0)))
        marker.applied_at = now
        return marker

    def _forward(self, cause: Delivery, event: WeighedEvent, merge: Position | None = None) -> None:
        earlier = cause.event.forwarding
        via = (*(earlier.via if earlier else ()), merge) if merge else ()
        event.forwarding = Forwarding(cause.source, cause.alpha, via)
        self._forwarded.append(cause._replace(event=event))


def _closes_cycle(merge: Position, via: tuple[Position, ...]) -> bool:
    """Whether an event has come round to a merge, and that is the latest of those in the cycle.

    Merges that are under way together can form a cycle, which undoing that one breaks.
    """
    latest_first = via[::-1]
    return merge in via and all(
        other < merge for other in latest_first[: latest_first.index(merge)]
    )


def _for_other_user(event: WeighedEvent, action: Action) -> WeighedEvent:
    """The next step of a merge, which is for its other user."""
    return replace(event, action=action, user_id=event.other_user_id, other_user_id=event.user_id)


def _merges_in(history: History, event: WeighedEvent, source: int) -> list[Merge]:
    return [*history.merged, Merge(event.other_user_id, event.position(source))]


def _move_in(user: User, history: History, event: WeighedEvent, source: int) -> None:
    key = _position_key(event, source)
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
        _attribution(user).absorb(history.attribution)
    user.updated_at = max(user.updated_at, history.updated_at)
    user.awaited.pop(key, None)
    user.awaited |= {other: decay * factor for other, factor in history.awaited.items()}
    # Whoever waits for the merge's id to show must then find the merged profile.
    is_newest = all(time <= event.time for _, time in user.last_events.values())
    if is_newest and user.last_events[source][0] == event.source_offset:
        user.event_id, user.filters = event.event_id, event.filters


def _attribution(user: User) -> Attribution:
    user.attribution = user.attribution or Attribution()
    return user.attribution


def _extend_run(user: User, event: WeighedEvent, source: int) -> int:
    basket, size = user.run
    if not size % RUN_LIKES:
        basket, size = _position_key(event, source), 0
    user.run = basket, size + 1
    return basket


def _position_key(event: WeighedEvent, source: int) -> int:
    """A number for an event that names no user."""
    return key_of(f"{source} {event.source_offset}")


def _hashed(event_id: str) -> bytes:
    return key_of(event_id).to_bytes(ID_BYTES, "little", signed=True)


def _id_and_position(event: WeighedEvent, source: int) -> bytes:
    """Hashes of the id and of the source and offset, so a replay can tell the first copy."""
    position = _hashed(f"{source} {event.source_offset}")
    return _hashed(event.event_id or "") + position[:POSITION_BYTES]


def _remember_id(holder: User | ErasureMarker, event: WeighedEvent, source: int, now: int) -> None:
    if event.event_id is None or event.forwarding:
        return
    (day, count), today, kept = holder.ids_on_day, now // DAY_MS, MAX_RECENT_IDS
    if today > day:
        kept = min(kept, max(MIN_RECENT_IDS, count + 1 if today == day + 1 else 0))
        day, count = today, 0
    size = kept * (ID_BYTES + POSITION_BYTES)
    holder.recent_ids = (holder.recent_ids + _id_and_position(event, source))[-size:]
    holder.ids_on_day = day, count + 1

"""What an event does to its user. Workers and the evaluator share this."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

from msgspec.structs import replace

from palate.recommend.profile import Profile
from palate.recommend.users import merging
from palate.recommend.users.betas import MAX_MET_ITEMS
from palate.recommend.users.event_ids import copy_ids, hashed, id_and_position, remember_id
from palate.recommend.users.events import Action, Delivery, WeighedEvent
from palate.recommend.users.feedback import Feedback
from palate.recommend.users.identities import Identities, move_in
from palate.recommend.users.markers import ErasureMarker
from palate.recommend.users.user import User
from palate.times import DAY_MS

# Otherwise a user could repeat a like by alternating it with `forget`, and make an item trend.
LIKES_IGNORED_AFTER_FORGET_MS = 3_600_000

# Likes with no `basket_id` count as taken together in runs of this many.
RUN_LIKES = 50

AWAIT_MS = DAY_MS  # a history that has not come by then was lost with a part of the log
# These are Palate's own events and not the user's, so they have no id and no marker erases them.
_ABOUT_THE_USER = frozenset(
    {Action.REPUBLISH, Action.EXPIRE, Action.MOVE_OUT, Action.FORGET_MERGED}
)


class Like(NamedTuple):
    """A like, as the blend learns from it."""

    profile: Profile  # just before it
    event: WeighedEvent
    time: int  # when it happened, in epoch seconds
    basket: int  # the same for likes that were taken together


class Users:
    """Some users and their markers, by id. One who is erased or unknown is None, or absent."""

    def __init__(
        self,
        max_met_items: int = MAX_MET_ITEMS,
        users: dict[str, User | None] | None = None,
        markers: dict[str, ErasureMarker] | None = None,
    ) -> None:
        self.users: Final = users or {}
        self.markers: Final = markers or {}
        self._identities = Identities(self.users, self.markers)
        self.needs_replay: Final = self._identities.needs_replay
        self._max_met_items = max_met_items
        self._feedback = Feedback([], [])

    def apply(self, event: WeighedEvent, source: int, alpha: float, now: int) -> Like | None:
        """Apply one event. Returns it as a like, if the blend should learn from it."""
        user_id, action = event.user_id, event.action
        user, marker = self.users.get(user_id), self.markers.get(user_id)
        if action in _ABOUT_THE_USER:
            if action is Action.EXPIRE and user and user.seen_at <= event.time:
                self._feedback.stop_waiting(user)
                self.users[user_id] = None
            elif action is Action.MOVE_OUT:
                self._identities.move_out(Delivery(event, source, alpha, now))
            elif action is Action.FORGET_MERGED:
                self._identities.forget_merged(event, now)
            return None

        if self.is_repeat(event):
            return None
        if marker and self._identities.erase_or_redirect(
            marker, Delivery(event, source, alpha, now)
        ):
            remember_id(user or marker, event, source, now)
            return None
        if user is None:
            user = User()
            if marker:
                copy_ids(marker, user)
        remember_id(user, event, source, now)
        if action is Action.FORGET:
            self._feedback.stop_waiting(user)
            self._identities.forget(user, Delivery(event, source, alpha, now))
            return None

        self.users[user_id], user.seen_at = user, now
        like = self._change(user, event, source, alpha, now)
        is_ignored = marker and marker.is_forgotten_since(now - LIKES_IGNORED_AFTER_FORGET_MS)
        return None if is_ignored else like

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
        forwarded, self._identities.forwarded = self._identities.forwarded, []
        return forwarded

    def take_feedback(self) -> Feedback:
        """The feedback from the events since the last call."""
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
        shown = memoryview(event.item_keys).cast("q")
        return not set(memoryview(listed).cast("q")).isdisjoint(shown)

    def is_repeat(self, event: WeighedEvent) -> bool:
        """Each user has their own ids, so only the first user that an event reaches checks it."""
        if event.event_id is None or event.forwarding:
            return False
        known = self.users.get(event.user_id) or self.markers.get(event.user_id)
        return known is not None and hashed(event.event_id) in known.recent_ids

    def replay(self, user_id: str, deliveries: Iterable[Delivery]) -> None:
        """Rebuild a user in `needs_replay` from their events, from before the `forget` to now."""
        marker, scratch = self.markers[user_id], Users(self._max_met_items)
        scratch.markers[user_id] = replace(marker, recent_ids=b"")
        known = self.users.get(user_id) or marker
        for event, source, alpha, now in deliveries:
            is_repeat = (
                self.is_repeat(event) and id_and_position(event, source) not in known.recent_ids
            )
            if event.action not in (Action.FORGET, Action.FORGET_MERGED) and not is_repeat:
                scratch.apply(event, source, alpha, now)
        if user := scratch.users.get(user_id):
            copy_ids(known, user)
            self.users[user_id] = user

    def _change(
        self, user: User, event: WeighedEvent, source: int, alpha: float, now: int
    ) -> Like | None:
        """Apply an event that is new, and belongs to this user."""
        if user.awaited and not event.history and now - user.awaited_at > AWAIT_MS:
            self._feedback.stop_waiting(user)
        offset, latest = user.last_events.get(source, (0, 0))
        user.last_events[source] = max(event.source_offset, offset), max(event.time, latest)
        if event.action is Action.MERGE and event.other_user_id != event.user_id:
            user.awaited[event.position_key(source)], user.awaited_at = 1.0, now
            self._identities.ask_for_history(Delivery(event, source, alpha, now))
            return None
        if event.history:
            move_in(user, event.history, event, source)
            user.profile = merging.trimmed(user.profile, self._max_met_items)
            user.awaited_at = now
            self._feedback.credit_held(user)
            return None
        if event.action is Action.IMPRESSION:
            if self.needs_lists(event):
                # The filters stay, since an impression does not ask for a different list.
                user.event_id, user.filters = event.event_id, event.filters or user.filters
                user.listed = None
            self._feedback.show(user, event, now)
            return None
        user.event_id, user.filters = event.event_id, event.filters
        before, time = user.profile, event.happened_at(now)
        if event.action is Action.UPDATE:
            user.profile, user.listed = before.after(event, alpha, time, self._max_met_items), None
        if event.item_key and (before.shown or event.arm or user.awaited):
            self._feedback.interact(user, before.shown, event, now)
        if event.action is not Action.UPDATE:
            return None
        user.updated_at = event.time
        for key in user.awaited:
            user.awaited[key] *= alpha
        if not event.liked or event.sandbox:
            return None
        return Like(before, event, time, event.basket_key or _extend_run(user, event, source))


def _extend_run(user: User, event: WeighedEvent, source: int) -> int:
    basket, size = user.run
    if not size % RUN_LIKES:
        basket, size = event.position_key(source), 0
    user.run = basket, size + 1
    return basket

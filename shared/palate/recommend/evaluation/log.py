"""A log of events as the worker would apply it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from palate.recommend.profile import Profile
from palate.recommend.users.applying import Like, Users
from palate.recommend.users.betas import MAX_MET_ITEMS, Betas
from palate.recommend.users.events import Action, Delivery, WeighedEvent, weigh
from palate.records import Event, InvalidRecord

# Called with the work done and the work in all, in events.
Progress = Callable[[int, int], None]


class Step(NamedTuple):
    position: int
    event: Event
    weighed: WeighedEvent
    time: int  # when it happened, in epoch seconds; 0 in a log with no times
    like: Like | None  # for the blend to learn
    profile: Profile | None  # after the event; None if the user is erased

    @property
    def meets(self) -> bool:
        """Whether the event changes the user's opinion of an item."""
        return self.weighed.action is Action.UPDATE


def steps(
    events: Sequence[Event], betas: Betas, max_met_items: int = MAX_MET_ITEMS
) -> Iterator[Step]:
    """Apply the events as a worker does, each at its own time. Repeats are left out."""
    users, now = Users(max_met_items), 0
    for position, event in enumerate(events):
        now = max(now, round(1000 * (event.timestamp or 0)))
        try:
            weighed = weigh(event, betas, 0, position, now)
        except InvalidRecord as error:
            raise InvalidRecord(f"event {position + 1}: {error}") from None
        if users.is_repeat(weighed):
            continue
        # A merge, or an event that follows one, has a step for each user whom it changes.
        for applied, like in users.apply_to_all(Delivery(weighed, 0, betas.alpha, now)):
            user = users.users.get(applied.user_id)
            own = replace(event, user_id=applied.user_id) if applied.forwarding else event
            profile = user.profile if user else None
            yield Step(position, own, applied, applied.happened_at(now), like, profile)

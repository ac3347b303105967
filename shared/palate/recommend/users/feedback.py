"""What events say about the lists: impressions, and the clicks and purchases that follow them."""

from typing import NamedTuple

from msgspec.structs import replace

from palate.recommend.users import impressions
from palate.recommend.users.events import WeighedEvent
from palate.recommend.users.impressions import Showing
from palate.recommend.users.user import User
from palate.reports.attribution import NO_LIST_ID, Interaction, Kind, Outcome
from palate.reports.days import day_of

MAX_HELD = 100  # events that wait for a merge before reports count them


class Feedback(NamedTuple):
    """It is collected as the events are applied."""

    outcomes: list[Outcome]  # for reports
    showings: list[Showing]  # for the blend

    def show(self, user: User, event: WeighedEvent, now: int) -> None:
        time, number = event.happened_at(now), impressions.NOT_REPORTED
        if not event.sandbox:
            arm = event.arm or NO_LIST_ID
            if user.awaited:  # the other id may have been counted as this viewer already
                outcome = Outcome(Kind.IMPRESSION, arm, day_of(time))
                self._credit(user, Interaction(Kind.VIEWER, 0, time, 0.0, arm))
            else:
                outcome = user.counted().count(Kind.IMPRESSION, arm, time)
            outcome.item_keys, number = event.item_keys, arm.number
            self.outcomes.append(outcome)
            self.showings.append(Showing(event.item_keys, user.profile.shown))
        shown = impressions.with_impression(
            user.profile.shown, event.item_keys, time, number, event.reasons
        )
        user.profile = replace(user.profile, shown=shown)

    def interact(self, user: User, shown: bytes, event: WeighedEvent, now: int) -> None:
        user.profile = replace(user.profile, shown=impressions.acted_on(shown, event.item_key))
        if interaction := event.as_interaction(now):
            self._credit(user, interaction)

    def _credit(self, user: User, interaction: Interaction) -> None:
        attribution = user.counted()
        if user.awaited:  # a visitor logs in and pays at once, and their impressions come after
            attribution.held.append(interaction)
            if len(attribution.held) <= MAX_HELD:
                return
            interaction = attribution.held.pop(0)
        if outcome := attribution.credit(interaction, user.profile.shown):
            self.outcomes.append(outcome)

    def stop_waiting(self, user: User) -> None:
        """Give up on the histories that merges were to bring."""
        user.awaited = {}
        self.credit_held(user)

    def credit_held(self, user: User) -> None:
        if user.attribution:
            held, user.attribution.held = user.attribution.held, []
            for interaction in held:
                self._credit(user, interaction)

"""What is kept about each user."""

from msgspec import Struct

from palate.recommend.profile import Profile
from palate.recommend.users.event_ids import hashed
from palate.recommend.users.events import Merge
from palate.records import Filters
from palate.reports.attribution import Attribution


class Listed(Struct, frozen=True, array_like=True, gc=False):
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
        return hashed(event_id) in self.recent_ids

    def counted(self) -> Attribution:
        """Their `attribution`, which is created if they have none."""
        self.attribution = self.attribution or Attribution()
        return self.attribution

"""What an id leaves behind when it is forgotten or merged: which events to erase or pass on."""

from msgspec import Struct

from palate.recommend.users.events import Merge, Position

NEVER = -1  # the time on the marker of an id that was merged, and not forgotten


class ErasureMarker(Struct, array_like=True, omit_defaults=True, gc=False):
    """All that is kept of a forgotten or merged user: hashes, positions and whom they joined."""

    applied_at: int
    time: int  # these two are the `forget` event's
    source_ends: dict[int, int]
    recent_ids: bytes  # the user's, which they take back if they return
    ids_on_day: tuple[int, int]
    merged_into: tuple[Merge, ...] = ()
    is_from_merge: bool = False  # the `forget` was of a user whom this id was merged into

    def erases(self, position: Position) -> bool:
        """Whether the event at this position came before the `forget`."""
        end = self.source_ends.get(position.source)
        return position.time <= self.time if end is None else position.offset < end

    def is_forgotten_since(self, time: int) -> bool:
        return self.time != NEVER and self.applied_at > time

    def extend(self, time: int, ends: dict[int, int]) -> None:
        """Add a `forget`. What an earlier one erased stays erased."""
        self.time = max(time, self.time)
        self.source_ends = {
            key: max(end, self.source_ends.get(key, 0)) for key, end in ends.items()
        }

    def merge_to_follow(self, time: int) -> Merge | None:
        """For an event of this time: the last merge before it, or else the first after it."""
        live = [merge for merge in self.merged_into if time <= merge.follows_until]
        earlier = [merge for merge in live if merge.position.time <= time]
        return earlier[-1] if earlier else next(iter(live), None)

"""One partition of the event log, as its owner sees it: what is applied, and whose list is due."""

from collections.abc import Iterable

from palate.recommend.users import Like, Users
from palate_service.store.profiles import Change, Checkpoint, encode_checkpoint
from palate_service.topics.event_log import LogRecord


class Partition:
    def __init__(self, stored_checkpoint: bytes, checkpoint: Checkpoint, committed: int) -> None:
        self.stored_checkpoint, self.checkpoint = stored_checkpoint, checkpoint
        self.committed = committed
        """The lists of everything below this offset have been published."""
        self.position = min(checkpoint.offset, committed)
        """The next offset to be read."""
        self.due_users: set[str] = set()
        """Those who have had an event since their last list was published."""

    @property
    def is_healed(self) -> bool:
        """Until then, the users may be behind lists that an earlier owner published."""
        return self.position >= self.checkpoint.heal_until

    @property
    def is_dirty(self) -> bool:
        return encode_checkpoint(self.checkpoint) != self.stored_checkpoint

    @property
    def version(self) -> int:
        return self.position - 1

    def is_replay(self, offset: int) -> bool:
        return offset < self.checkpoint.offset

    def apply(self, record: LogRecord, offset: int, time: int, users: Users) -> list[Like]:
        """Apply a log record's events to its users, unless they already reflect it."""
        if offset >= self.committed:
            self.due_users.update([event.user_id for event in record.events])
        if self.is_replay(offset):
            return []
        self.checkpoint.offset = offset + 1
        deliveries = record.deliveries(self.checkpoint.high_water_marks, time)
        return [like for delivery in deliveries if (like := users.apply(*delivery))]

    def change(self, users: Users) -> Change:
        """What to write to Redis. If that fails, this object must be dropped."""
        expected, self.stored_checkpoint = (
            self.stored_checkpoint,
            encode_checkpoint(self.checkpoint),
        )
        return Change(expected, self.stored_checkpoint, users.users, users.markers)

    def note_published(self, user_ids: Iterable[str]) -> None:
        self.due_users.difference_update(user_ids)
        if not self.due_users:
            self.committed = max(self.committed, self.position)

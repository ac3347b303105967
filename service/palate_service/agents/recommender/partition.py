"""One partition of the event log, as its owner sees it: what is applied, and whose list is due."""

from collections.abc import Iterable

from palate.recommend.users import Like, Users
from palate_service.store.profiles import Change, Head, encode_head
from palate_service.topics.event_log import LogRecord


class Partition:
    def __init__(self, stored_head: bytes, head: Head, committed: int) -> None:
        self.stored_head, self.head = stored_head, head
        self.committed = committed
        """The lists of everything below this offset have been published."""
        self.position = min(head.offset, committed)
        """The next offset to be read."""
        self.due_users: set[str] = set()
        """Those who have had an event since their last list was published."""

    @property
    def is_healed(self) -> bool:
        """Until then, the users may be behind lists that an earlier owner published."""
        return self.position >= self.head.heal_until

    @property
    def is_dirty(self) -> bool:
        return encode_head(self.head) != self.stored_head

    @property
    def version(self) -> int:
        return self.position - 1

    def is_replay(self, offset: int) -> bool:
        return offset < self.head.offset

    def apply(self, record: LogRecord, offset: int, time: int, users: Users) -> list[Like]:
        """Apply a log record's events to its users, unless they already reflect it."""
        if offset >= self.committed:
            self.due_users.update([event.user_id for event in record.events])
        if self.is_replay(offset):
            return []
        self.head.offset = offset + 1
        deliveries = record.deliveries(self.head.high_water_marks, time)
        return [like for delivery in deliveries if (like := users.apply(*delivery))]

    def change(self, users: Users) -> Change:
        """What to write to Redis. If that fails, this object must be dropped."""
        expected, self.stored_head = self.stored_head, encode_head(self.head)
        return Change(expected, self.stored_head, users.users, users.markers)

    def note_published(self, user_ids: Iterable[str]) -> None:
        self.due_users.difference_update(user_ids)
        if not self.due_users:
            self.committed = max(self.committed, self.position)

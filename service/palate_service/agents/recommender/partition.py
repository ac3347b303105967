"""One partition of the event log, as its owner sees it: what is applied, and whose list is due."""

import asyncio
from collections.abc import Iterable

from palate.recommend.users.applying import Like, Users
from palate_service.store.profiles import Change, Checkpoint, encode_checkpoint
from palate_service.topics.event_log import LogRecord

ALL: frozenset[str] = frozenset()  # stands for every published scenario


class Partition:
    def __init__(self, stored_checkpoint: bytes, checkpoint: Checkpoint, committed: int) -> None:
        self.stored_checkpoint, self.checkpoint = stored_checkpoint, checkpoint
        self.committed = committed
        """The lists of everything below this offset have been published."""
        self.position = min(checkpoint.offset, committed)
        """The next offset to be read."""
        self.due_users: dict[str, frozenset[str]] = {}
        """Those who have had an event since their lists were published, and for which scenarios."""
        self._expected: set[str] = set()
        self._has_expected = asyncio.Event()

    @property
    def is_healed(self) -> bool:
        """Whether the replay of the log has reached every list that an earlier owner published."""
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
            for event in record.events:
                if self.is_replay(offset) or users.needs_lists(event):
                    self._note_due(event.user_id, event.scenarios)
        if self.is_replay(offset):
            return []
        if offset < self.committed:  # an earlier owner published lists that Redis does not know
            for user in filter(None, (users.users.get(event.user_id) for event in record.events)):
                user.listed = None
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

    def expect_lists(self, user_ids: Iterable[str]) -> asyncio.Event:
        """It is set once these users' next lists are published."""
        self._expected, self._has_expected = set(user_ids), asyncio.Event()
        return self._has_expected

    def note_published(self, user_ids: Iterable[str]) -> None:
        for user_id in user_ids:
            del self.due_users[user_id]
            self._expected.discard(user_id)
        if not self._expected:
            self._has_expected.set()
        if not self.due_users:
            self.committed = max(self.committed, self.position)

    def _note_due(self, user_id: str, scenarios: tuple[str, ...]) -> None:
        earlier = self.due_users.get(user_id)
        is_all = not scenarios or earlier is ALL
        self.due_users[user_id] = ALL if is_all else frozenset(scenarios).union(earlier or ())

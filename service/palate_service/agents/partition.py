"""One partition of the event log, as its owner sees it: what is applied, and what is owed."""

from palate.recommend.blend.ranking import Like
from palate.recommend.keys import key_of
from palate.recommend.profile import Profile
from palate.recommend.weighing import REMEMBERED_EVENT_IDS
from palate_service.event_log import NO_SOURCE, Action, Entry, LogRecord
from palate_service.store.profiles import Change, Head, User, encode_head
from palate_service.stream.agent import Claim

# Otherwise a user could repeat a like by alternating it with `forget`, and make an item trend.
SILENT_AFTER_FORGET_MS = 3_600_000
MAX_SILENCED = 10_000

Users = dict[str, User | None]


class Partition:
    def __init__(self, claim: Claim, stored: bytes, head: Head, max_met_items: int) -> None:
        self.claim = claim
        self.stored = stored
        """The head as Redis holds it."""
        self.head = head
        self.owed: set[str] = set()
        """Users who have had an event since their last list was delivered."""
        self._max_met_items = max_met_items
        self._silent_until: dict[int, int] = {}  # by a hash of the user's id

    @property
    def is_caught_up(self) -> bool:
        """Until then, the users may be behind lists that an earlier owner published."""
        return self.claim.position >= self.head.horizon

    @property
    def version(self) -> int:
        return self.claim.position - 1

    def is_replay(self, offset: int) -> bool:
        return offset < self.head.offset

    def apply(self, record: LogRecord, offset: int, time: int, users: Users) -> list[Like]:
        """Apply a log record's events to its users, unless they already reflect it."""
        if offset >= self.claim.acknowledged:
            self.owed.update([entry.user_id for entry in record.entries])
        if self.is_replay(offset):
            return []
        likes: list[Like] = []
        marks = self.head.marks.setdefault(record.source_id, {})
        for entry in record.entries:
            user = users[entry.user_id]
            if entry.source_partition == NO_SOURCE:
                if entry.action is Action.EXPIRE and user and user.seen_at <= entry.time:
                    users[entry.user_id] = None
            elif self.is_first_forwarding(entry, marks):
                user = user or User()
                user.seen_at, user.event_id, user.filters = time, entry.event_id, entry.filters
                users[entry.user_id] = self._after_event(user, entry, record.alpha, likes)
        self.head.offset = offset + 1
        return likes

    def is_first_forwarding(self, entry: Entry, marks: dict[int, int]) -> bool:
        """An intake that failed before it could commit forwards its events again."""
        if entry.source_offset <= marks.get(entry.source_partition, -1):
            return False
        marks[entry.source_partition] = entry.source_offset
        return True

    def change(self, users: Users) -> Change:
        """What to write to Redis. If that fails, this object must be dropped."""
        expected, self.stored = self.stored, encode_head(self.head)
        return Change(expected, self.stored, users)

    def _after_event(
        self, user: User, entry: Entry, alpha: float, likes: list[Like]
    ) -> User | None:
        if entry.event_id is not None:
            event_key = key_of(entry.event_id).to_bytes(8, "little", signed=True)
            if event_key in user.recent_events:
                return user
            user.recent_events = (user.recent_events + event_key)[-8 * REMEMBERED_EVENT_IDS :]
        if entry.action is Action.UPDATE:
            profile = Profile(user.profile)
            if entry.liked and not (self._silent_until and self._is_silent(entry, user)):
                likes.append((profile, entry.item_key))
            user.listed = None
            user.profile = profile.updated(
                entry.item_key, alpha, entry.beta, entry.liked, self._max_met_items
            ).packed
        elif entry.action is Action.FORGET:
            if len(self._silent_until) == MAX_SILENCED:
                del self._silent_until[next(iter(self._silent_until))]
            self._silent_until[key_of(entry.user_id)] = user.seen_at + SILENT_AFTER_FORGET_MS
            return None
        return user

    def _is_silent(self, entry: Entry, user: User) -> bool:
        return user.seen_at < self._silent_until.get(key_of(entry.user_id), 0)

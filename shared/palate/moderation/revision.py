"""What some records of the labels topic do to the history, and how that topic must be corrected.

Models learn each key's last record, so that must be the label in force. Where it is not, the
label in force is written again, as a correction. A correction is never a new label. It is checked
like any last record, so one that lands on top of a newer label is itself corrected.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from palate.moderation.history import Entry, History, Stack, in_force

# Of one message's labels, the newest are kept: this many of each user and of those with no user,
MAX_OF_ONE = 10
# and this many of all users together.
MAX_OF_USERS = 100


class Revision:
    """Call the method for each record in order, then read the results. The history is untouched.

    Going through the same records again ends in the same history, so a batch may be repeated.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._stacks: dict[str, Stack] = {}
        self._last: dict[str, int | None] = {}  # the digest of each key's last record

    def label(self, entry: Entry) -> None:
        """A new label."""
        stack = self._note(entry.key, entry.digest)
        if any(other.serial == entry.serial for other in stack):
            return
        if stack:  # once a label of the message has been learned, a new tag proves nothing
            entry.predicted, entry.reviewed = stack[0].predicted, stack[0].reviewed
        self._stacks[entry.key] = _trimmed([*stack, entry]) if stack else [entry]

    def null(self, key: str, offset: int, user_id: str | None = None) -> None:
        """It erases the message's earlier labels: all of them, or those of the user given."""
        self._stacks[key] = [
            entry
            for entry in self._note(key, None)
            if entry.serial > offset or user_id not in (None, entry.user_id)
        ]

    def correction(self, key: str, digest: int | None, undone: Collection[int]) -> None:
        """A correction, which may carry the serials of labels to undo."""
        stack = self._note(key, digest)
        self._stacks[key] = [entry for entry in stack if entry.serial not in undone]

    def refusal(self, key: str, digest: int) -> None:
        """A record that gives no label. It erases none, even if it repeats one."""
        self._note(key, digest)

    def corrections(self) -> Iterator[tuple[str, Entry | None]]:
        """The keys whose last record is not the label in force, with that label."""
        for key, stack in self._stacks.items():
            entry = in_force(stack)
            if (entry.digest if entry else None) != self._last[key]:
                yield key, entry

    def added(self) -> list[Entry]:
        entries = (entry for stack in self._stacks.values() for entry in stack)
        return sorted((entry for entry in entries if entry.offset < 0), key=lambda e: e.serial)

    def removed(self) -> Iterator[Entry]:
        for key, stack in self._stacks.items():
            if earlier := self._history.stack(key):
                kept = {entry.serial for entry in stack}
                yield from (entry for entry in earlier if entry.serial not in kept)

    def _note(self, key: str, digest: int | None) -> Stack:
        self._last[key] = digest
        return self._stacks.setdefault(key, self._history.stack(key))


def _trimmed(entries: list[Entry]) -> Stack:
    """Without the oldest past the limits, and with a label that was sent twice only once."""
    kept: dict[int, Entry] = {}
    by_user: Counter[str | None] = Counter()
    for entry in sorted(entries, key=lambda entry: -entry.serial):
        has_room = entry.user_id is None or len(kept) - by_user[None] < MAX_OF_USERS
        if has_room and by_user[entry.user_id] < MAX_OF_ONE and entry.digest not in kept:
            kept[entry.digest] = entry
            by_user[entry.user_id] += 1
    return list(reversed(kept.values()))

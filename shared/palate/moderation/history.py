"""Every label that each message still has, and which of them is in force. It holds no text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from msgspec import Struct

from palate.moderation.quality import Outcome
from palate.moderation.strata import Stratum
from palate.times import DAY_MS

K = TypeVar("K")
_Common = tuple[str, tuple[str, ...], str | None, Stratum | None]


class Entry(Struct, array_like=True, gc=False):
    """One label that was given. It is stored as an array, so new fields go last."""

    serial: int  # its offset in the labels topic
    model: str
    message_id: str
    labels: tuple[str, ...]
    user_id: str | None
    import_id: str | None
    time: int  # when it was first written, in epoch milliseconds
    digest: int  # of the record's bytes
    predicted: Stratum | None = None  # the message's tag before any label of it was learned
    reviewed: bool = False  # whether the message was in the review queue
    offset: int = -1  # where the history topic holds the record, once it does
    size: int = 0  # of the record, in bytes

    @property
    def key(self) -> str:
        return f"{self.model}:{self.message_id}"


Stack = Sequence[Entry]  # one message's labels, oldest first


def in_force(stack: Stack) -> Entry | None:
    """The newest label with no `user_id`, or else the newest."""
    return max(stack, key=lambda entry: (entry.user_id is None, entry.serial), default=None)


class Selection(NamedTuple):
    """Picks the labels that match every field given."""

    model: str | None = None
    message_id: str | None = None
    user_id: str | None = None
    import_id: str | None = None
    label: str | None = None

    def matches(self, entry: Entry) -> bool:
        return (
            self.user_id in (None, entry.user_id)
            and self.import_id in (None, entry.import_id)
            and (self.label is None or self.label in entry.labels)
        )


class Source(NamedTuple):
    user_id: str | None
    import_id: str | None
    labels: tuple[str, ...]


class ModelHistory:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        """By serial, in the order of the history topic."""
        self.stacks: dict[str, Stack] = {}
        """By message id."""
        self.sources: Counter[Source] = Counter()
        """How many labels each gave, replaced ones included."""
        self.outcomes: Counter[Outcome] = Counter()
        """Of the labels in force."""

    def put(self, entry: Entry) -> None:
        self.remove(entry.serial)
        common = _shared((entry.model, entry.labels, entry.import_id, entry.predicted))
        entry.model, entry.labels, entry.import_id, entry.predicted = common
        self.entries[entry.serial] = entry
        stack = (*self.stacks.get(entry.message_id, ()), entry)
        self._restack(entry, tuple(sorted(stack, key=lambda other: other.serial)), 1)

    def remove(self, serial: int) -> None:
        if entry := self.entries.pop(serial, None):
            stack = self.stacks[entry.message_id]
            self._restack(entry, tuple(other for other in stack if other is not entry), -1)

    def _restack(self, entry: Entry, stack: Stack, change: int) -> None:
        _count(self.sources, Source(entry.user_id, entry.import_id, entry.labels), change)
        self._count_outcome(self.stacks.pop(entry.message_id, ()), -1)
        if stack:
            self.stacks[entry.message_id] = stack
            self._count_outcome(stack, 1)

    def _count_outcome(self, stack: Stack, change: int) -> None:
        if (entry := in_force(stack)) and entry.predicted:
            outcome = Outcome(entry.time // DAY_MS, entry.predicted, entry.labels, entry.reviewed)
            _count(self.outcomes, outcome, change)


class History:
    def __init__(self) -> None:
        self.models: dict[str, ModelHistory] = {}

    def of(self, model: str) -> ModelHistory:
        return self.models.get(model) or ModelHistory()

    def put(self, entry: Entry) -> None:
        self.models.setdefault(entry.model, self.of(entry.model)).put(entry)

    def remove(self, model: str, serial: int) -> None:
        own = self.of(model)
        own.remove(serial)
        if not own.entries:
            self.models.pop(model, None)

    def stack(self, key: str) -> Stack:
        model, _, message_id = key.partition(":")
        return self.models[model].stacks.get(message_id, ()) if model in self.models else ()

    def is_in_force(self, entry: Entry) -> bool:
        return in_force(self.stack(entry.key)) is entry

    def select(self, selection: Selection, oldest_first: bool = False) -> Iterator[Entry]:
        """Each model's matching labels, newest first. Use them up before the history changes."""
        for name in list(self.models) if selection.model is None else [selection.model]:
            own, message_id = self.of(name), selection.message_id
            entries = own.entries.values() if message_id is None else own.stacks.get(message_id, ())
            yield from filter(selection.matches, entries if oldest_first else reversed(entries))

    def given_by(self, users: Mapping[str, float]) -> list[Entry]:
        """The labels that each user gave up to the time given, in epoch milliseconds."""
        return [
            entry
            for own in self.models.values()
            if any(source.user_id in users for source in own.sources)
            for entry in own.entries.values()
            if entry.time <= users.get(entry.user_id or "", -1)
        ]

    def to_undo(self, selection: Selection) -> list[Entry]:
        """All the matching labels; but of a single message, only the one that ranks highest."""
        entries = list(self.select(selection))
        if selection.message_id is None:
            return entries
        return [entry] if (entry := in_force(entries)) else []


@lru_cache(maxsize=4096)
def _shared(common: _Common) -> _Common:
    """An equal value that was seen before, since most entries repeat a few of these."""
    return common


def _count(counter: Counter[K], key: K, change: int) -> None:
    """No zero is kept, since its key may name a user who was forgotten."""
    counter[key] += change
    if not counter[key]:
        del counter[key]

"""Every label that each message still has, and which of them is in force. It holds no text."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import inf
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct

from palate.moderation.quality import Outcome
from palate.moderation.strata import Stratum
from palate.times import DAY_MS

K = TypeVar("K")
_Common = tuple[str, tuple[str, ...], str | None, Stratum | None]
_offset = attrgetter("offset")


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
    has_user: bool
    import_id: str | None
    labels: tuple[str, ...]


class ModelHistory:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        """By serial, in the order of the history topic."""
        self.stacks: dict[str, Stack] = {}
        """By message id."""
        self.of_user: dict[str, list[Entry]] = {}
        """In the order of the history topic."""
        self.sources: Counter[Source] = Counter()
        """How many labels each gave, replaced ones included."""
        self.outcomes: Counter[Outcome] = Counter()
        """Of the labels in force."""
        self._in_order: list[Entry] | None = None

    def among(self, selection: Selection) -> Sequence[Entry]:
        """The fewest labels that hold all those selected, in the order of the history topic."""
        if selection.message_id is not None:
            return sorted(self.stacks.get(selection.message_id, ()), key=_offset)
        if selection.user_id is not None:
            return self.of_user.get(selection.user_id, ())
        if self._in_order is None:
            self._in_order = list(self.entries.values())
        return self._in_order

    def put(self, entry: Entry) -> None:
        self.remove(entry.serial)
        common = _shared((entry.model, entry.labels, entry.import_id, entry.predicted))
        entry.model, entry.labels, entry.import_id, entry.predicted = common
        self.entries[entry.serial] = entry
        if entry.user_id is not None:
            insort(self.of_user.setdefault(entry.user_id, []), entry, key=_offset)
        stack = (*self.stacks.get(entry.message_id, ()), entry)
        self._restack(entry, tuple(sorted(stack, key=lambda other: other.serial)), 1)

    def remove(self, serial: int) -> None:
        if entry := self.entries.pop(serial, None):
            if entry.user_id is not None:
                own = self.of_user[entry.user_id]
                del own[own.index(entry, bisect_left(own, entry.offset, key=_offset))]
                if not own:
                    del self.of_user[entry.user_id]
            stack = self.stacks[entry.message_id]
            self._restack(entry, tuple(other for other in stack if other is not entry), -1)

    def _restack(self, entry: Entry, stack: Stack, change: int) -> None:
        self._in_order = None
        source = Source(entry.user_id is not None, entry.import_id, entry.labels)
        _count(self.sources, source, change)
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
        self.on_change: Callable[[str, str], None] = lambda *_: None
        """Called with a model and a message's id, after that message's labels have changed."""

    def of(self, model: str) -> ModelHistory:
        return self.models.get(model) or ModelHistory()

    def put(self, entry: Entry) -> None:
        self.models.setdefault(entry.model, self.of(entry.model)).put(entry)
        self.on_change(entry.model, entry.message_id)

    def remove(self, model: str, serial: int) -> None:
        own = self.of(model)
        if entry := own.entries.get(serial):
            own.remove(serial)
            if not own.entries:
                del self.models[model]
            self.on_change(model, entry.message_id)

    def clear(self) -> None:
        models, self.models = self.models, {}
        for model, own in models.items():
            for message_id in own.stacks:
                self.on_change(model, message_id)

    def is_labelled(self, model: str, message_id: str) -> bool:
        return model in self.models and message_id in self.models[model].stacks

    def stack(self, key: str) -> Stack:
        model, _, message_id = key.partition(":")
        return self.models[model].stacks.get(message_id, ()) if model in self.models else ()

    def is_in_force(self, entry: Entry) -> bool:
        return in_force(self.stack(entry.key)) is entry

    def select(
        self,
        selection: Selection,
        oldest_first: bool = False,
        after: float = -inf,
        before: float = inf,
    ) -> Iterator[Entry]:
        """Each model's matching labels between two offsets, newest first.

        Use them up before the history changes.
        """
        for name in list(self.models) if selection.model is None else [selection.model]:
            entries = self.of(name).among(selection)
            start = bisect_right(entries, after, key=_offset)
            places = range(start, bisect_left(entries, before, key=_offset))
            found = map(entries.__getitem__, places if oldest_first else reversed(places))
            yield from filter(selection.matches, found)

    def given_by(self, users: Mapping[str, float]) -> list[Entry]:
        """The labels that each user gave up to the time given, in epoch milliseconds."""
        return [
            entry
            for own in self.models.values()
            for user_id, until in users.items()
            for entry in own.of_user.get(user_id, ())
            if entry.time <= until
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
    counter[key] += change
    if not counter[key]:
        del counter[key]

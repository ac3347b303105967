"""Which of a model's examples count: the newest of each label, within a fair share of a budget.

A label that needs less than an equal share keeps everything, and the others split the rest.
The rule looks only at the live labels and their order, so every worker agrees.
"""

import math
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from palate.classify.scheme import Example

EXAMPLE_OVERHEAD = 250
# Older examples wait uncounted, up to this many shares in all, for unlearning to make room.
KEPT_SHARES = 1.5


def cost(message: str) -> int:
    return len(message.encode()) + EXAMPLE_OVERHEAD


@dataclass(slots=True)
class Shelf:
    """One label's messages by key, oldest first. All in `reserve` are older than `counted`."""

    label: str
    counted: OrderedDict[str, str] = field(default_factory=OrderedDict)
    reserve: OrderedDict[str, str] = field(default_factory=OrderedDict)
    counted_bytes: int = 0
    kept_bytes: int = 0
    has_let_go: bool = False


class Memory:
    def __init__(self, budget: int) -> None:
        self.shelves: dict[str, Shelf] = {}
        self.is_short = False
        """Whether examples that were let go should count again."""
        self.uncounted: dict[tuple[str, str], int] = {}
        """Copies that the scheme has yet to count. Those that come and go cancel out here."""
        self._budget = budget
        self._shelf_of: dict[str, Shelf] = {}

    def labels_after(self, key: str, label: str) -> int:
        """How many labels there would be if the key had this one."""
        if label in self.shelves:
            return len(self.shelves)
        old = self._shelf_of.get(key)
        vacates = old and len(old.counted) + len(old.reserve) == 1 and not old.has_let_go
        return len(self.shelves) + (not vacates)

    def put(self, key: str, label: str, message: str) -> None:
        self.remove(key)
        shelf = self.shelves.get(label) or self.shelves.setdefault(label, Shelf(label))
        self._shelf_of[key] = shelf
        shelf.counted[key] = message
        shelf.kept_bytes += self._count(shelf, message, 1)

    def remove(self, key: str) -> None:
        shelf = self._shelf_of.pop(key, None)
        if shelf is None:
            return
        if key in shelf.reserve:
            shelf.kept_bytes -= cost(shelf.reserve.pop(key))
        else:
            shelf.kept_bytes -= self._count(shelf, shelf.counted.pop(key), -1)
        if not shelf.kept_bytes and not shelf.has_let_go:
            del self.shelves[shelf.label]

    def balance(self) -> None:
        """Apply the rule after a batch of changes."""
        share = self._share()
        self.is_short = False
        for shelf in self.shelves.values():
            if shelf.reserve or shelf.counted_bytes > share:
                self._fit(shelf, share)
            self.is_short |= shelf.has_let_go and shelf.kept_bytes <= share

    def take_uncounted(self, characters: int) -> Iterator[Example]:
        while self.uncounted and characters > 0:
            (label, message), copies = self.uncounted.popitem()
            characters -= len(message) + 10
            yield label, message, copies

    def _share(self) -> float:
        sizes = sorted([shelf.kept_bytes for shelf in self.shelves.values()])
        left = self._budget
        for served, size in enumerate(sizes):
            if size * (len(sizes) - served) > left:
                return left // (len(sizes) - served)
            left -= size
        return math.inf

    def _fit(self, shelf: Shelf, share: float) -> None:
        """An example counts if the newer ones of its label fit in the share."""
        counted, reserve = shelf.counted, shelf.reserve
        while reserve and shelf.counted_bytes <= share:
            key, message = reserve.popitem()
            counted[key] = message
            counted.move_to_end(key, last=False)
            self._count(shelf, message, 1)
        while shelf.counted_bytes - _oldest_cost(counted) > share:
            key, message = counted.popitem(last=False)
            reserve[key] = message
            self._count(shelf, message, -1)
        while reserve and shelf.kept_bytes - _oldest_cost(reserve) > KEPT_SHARES * share:
            key, message = reserve.popitem(last=False)
            del self._shelf_of[key]
            shelf.kept_bytes -= cost(message)
            shelf.has_let_go = True

    def _count(self, shelf: Shelf, message: str, step: int) -> int:
        example, size = (shelf.label, message), cost(message)
        if copies := self.uncounted.pop(example, 0) + step:
            self.uncounted[example] = copies
        shelf.counted_bytes += step * size
        return size


def _oldest_cost(messages: OrderedDict[str, str]) -> int:
    return cost(next(iter(messages.values())))

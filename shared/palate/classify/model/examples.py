"""Which of a model's examples are active: the newest of each label, within a memory budget.

The rule looks only at the live labels and their order, so every worker agrees.
"""

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from palate.classify.model.estimator import Example

OVERHEAD_BYTES = 250
# A label stores this many times its share. The excess replaces examples that are unlearned.
STORED_SHARES = 1.5


def cost(document: str) -> int:
    return len(document.encode()) + OVERHEAD_BYTES


def fair_share(demands: Iterable[int], budget: int) -> float:
    """The max-min fair share: smaller demands are met in full, and the rest each get this much."""
    waiting = sorted(demands, reverse=True)
    while waiting and waiting[-1] * len(waiting) <= budget:
        budget -= waiting.pop()
    return budget // len(waiting) if waiting else math.inf


@dataclass(slots=True)
class LabelExamples:
    """One label's documents by key, oldest first. All in `reserve` are older than `active`."""

    label: str
    active: OrderedDict[str, str] = field(default_factory=OrderedDict)
    reserve: OrderedDict[str, str] = field(default_factory=OrderedDict)
    active_bytes: int = 0
    stored_bytes: int = 0  # active and in reserve
    has_evicted: bool = False


class ExampleStore:
    def __init__(self, budget: int) -> None:
        self.by_label: dict[str, LabelExamples] = {}
        self.needs_reload = False
        """Whether there is room again for examples that were evicted."""
        self.pending: dict[tuple[str, str], int] = {}
        """Copies that the estimator has yet to learn or unlearn, by label and document."""
        self._budget = budget
        self._by_key: dict[str, LabelExamples] = {}

    def labels_after(self, key: str, label: str) -> int:
        """How many labels there would be if the key had this one."""
        if label in self.by_label:
            return len(self.by_label)
        old = self._by_key.get(key)
        empties_old = old and len(old.active) + len(old.reserve) == 1 and not old.has_evicted
        return len(self.by_label) + (not empties_old)

    def put(self, key: str, label: str, document: str) -> None:
        self.remove(key)
        if label not in self.by_label:
            self.by_label[label] = LabelExamples(label)
        examples = self._by_key[key] = self.by_label[label]
        examples.active[key] = document
        examples.stored_bytes += cost(document)
        self._activate(examples, document, 1)

    def remove(self, key: str) -> None:
        examples = self._by_key.pop(key, None)
        if examples is None:
            return
        if key in examples.reserve:
            document = examples.reserve.pop(key)
        else:
            document = examples.active.pop(key)
            self._activate(examples, document, -1)
        examples.stored_bytes -= cost(document)
        if not examples.stored_bytes and not examples.has_evicted:
            del self.by_label[examples.label]

    def enforce_budget(self) -> None:
        """Give each label its fair share. Until then, every example that was put is active."""
        share = fair_share([x.stored_bytes for x in self.by_label.values()], self._budget)
        self.needs_reload = False
        for examples in self.by_label.values():
            if examples.reserve or examples.active_bytes > share:
                self._fit_to_share(examples, share)
            self.needs_reload |= examples.has_evicted and examples.stored_bytes <= share

    def take_pending(self, characters: int) -> Iterator[Example]:
        while self.pending and characters > 0:
            (label, document), copies = self.pending.popitem()
            characters -= len(document) + 10  # an empty document takes time too
            yield label, document, copies

    def _fit_to_share(self, examples: LabelExamples, share: float) -> None:
        """An example is active if the newer ones of its label fit in the share."""
        active, reserve = examples.active, examples.reserve
        while reserve and examples.active_bytes <= share:
            key, document = reserve.popitem()
            active[key] = document
            active.move_to_end(key, last=False)
            self._activate(examples, document, 1)
        while examples.active_bytes - _oldest_cost(active) > share:
            key, document = active.popitem(last=False)
            reserve[key] = document
            self._activate(examples, document, -1)
        while reserve and examples.stored_bytes - _oldest_cost(reserve) > STORED_SHARES * share:
            key, document = reserve.popitem(last=False)
            del self._by_key[key]
            examples.stored_bytes -= cost(document)
            examples.has_evicted = True

    def _activate(self, examples: LabelExamples, document: str, copies: int) -> None:
        """Record one more active copy of the document, or with -1, one fewer."""
        examples.active_bytes += copies * cost(document)
        if net := self.pending.pop((examples.label, document), 0) + copies:
            self.pending[examples.label, document] = net


def _oldest_cost(documents: OrderedDict[str, str]) -> int:
    return cost(next(iter(documents.values())))

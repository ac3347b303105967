"""Simulated readers, with hidden tastes, position bias and boredom.

They show that reports and experiments count rightly, and not that real people will click.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal, NamedTuple

from palate.recommend.keys import key_of
from palate.records import Event, Item

# position: a reader looks at each place with a chance that falls with it, and may click several.
# cascade:  a reader goes down the list, and stops at a click or when they lose patience.
ReaderModel = Literal["position", "cascade"]

BASE_LOGIT, TASTE_LOGIT = -4.8, 4.0
QUALITY_SPREAD = WHIM_SPREAD = 0.7  # of an item's logit: for all readers alike, and for each
BOREDOM = 0.7  # what is left of an item's appeal after each look that ends in no click
PATIENCE = 0.85
BROWSING_CHANCE = 0.3  # of reading something that no list showed, in a visit
PURCHASE_CHANCE = 0.1  # after a click
NAMING_CHANCE = 0.5  # that a click or a purchase carries its `list_id`


@dataclass
class Reader:
    user_id: str
    tags: frozenset[str]  # their taste
    looks: Counter[str] = field(default_factory=Counter)
    shown: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)


class Visit(NamedTuple):
    """The events of one visit, and what the list in it earned."""

    events: list[Event]
    clicked: list[int]  # places, from 0
    prices: list[float]  # of the purchases


class Readers:
    """The same seed and the same lists give the same events."""

    def __init__(
        self, items: Sequence[Item], count: int, model: ReaderModel = "position", seed: int = 0
    ) -> None:
        self._model, self._seed, self._random = model, seed, random.Random(seed)
        self._tags: dict[str, frozenset[str]] = {}
        self._item_ids: list[str] = []
        self.add_items(items)
        self._readers = [Reader(f"reader-{n}", self._taste(items)) for n in range(count)]

    def add_items(self, items: Sequence[Item]) -> None:
        self._tags |= {item.item_id: frozenset(item.tags or ()) for item in items}
        self._item_ids = list(self._tags)

    def next_reader(self) -> Reader:
        """A few come often, and most come seldom."""
        return self._readers[int(len(self._readers) * self._random.random() ** 2)]

    def visit(
        self, reader: Reader, item_ids: list[str], list_id: str | None, time: float | None = None
    ) -> Visit:
        """Show the reader a list."""
        draw, user_id = self._random.random, reader.user_id
        visit = Visit([], list(self._clicks(reader, item_ids)), [])

        def send(kind: str, item_id: str, named: bool, value: float | None = None) -> None:
            event = Event(user_id, kind, item_id, timestamp=time, value=value)
            event.list_id = list_id if named else None
            visit.events.append(event)

        if item_ids:
            shown = Event(user_id, "impression", timestamp=time, item_ids=item_ids, list_id=list_id)
            visit.events.append(shown)
            reader.shown.update(item_ids)
        for item_id in (item_ids[place] for place in visit.clicked):
            reader.read.add(item_id)
            send("click", item_id, draw() < NAMING_CHANCE)
            if draw() < PURCHASE_CHANCE:
                visit.prices.append(5 + key_of(item_id) % 2000 / 100)
                send("purchase", item_id, draw() < NAMING_CHANCE, visit.prices[-1])
        if draw() < BROWSING_CHANCE and (found := self._browse(reader)):
            reader.read.add(found)
            send("read", found, named=False)
        return visit

    def appeal(self, reader: Reader, item_id: str) -> float:
        """The chance of a click, if the reader looks at the item."""
        if item_id in reader.read:
            return 0.0
        tags = self._tags[item_id]
        logit = BASE_LOGIT + TASTE_LOGIT * len(tags & reader.tags) / max(1, len(tags))
        logit += QUALITY_SPREAD * self._fixed_normal(item_id)
        logit += WHIM_SPREAD * self._fixed_normal(f"{reader.user_id} {item_id}")
        return BOREDOM ** reader.looks[item_id] / (1 + math.exp(-logit))

    def _clicks(self, reader: Reader, item_ids: list[str]) -> Iterator[int]:
        draw = self._random.random
        for place, item_id in enumerate(item_ids):
            if self._model == "position" and draw() > (1 + place) ** -0.8:
                continue
            is_clicked = draw() < self.appeal(reader, item_id)
            reader.looks[item_id] += 1
            if is_clicked:
                yield place
            if self._model == "cascade" and (is_clicked or draw() > PATIENCE):
                return

    def _browse(self, reader: Reader) -> str | None:
        some = [i for i in self._random.choices(self._item_ids, k=20) if i not in reader.shown]
        appeals = [self.appeal(reader, item_id) for item_id in some]
        return self._random.choices(some, appeals)[0] if any(appeals) else None

    def _taste(self, items: Sequence[Item]) -> frozenset[str]:
        return frozenset(tag for item in self._random.sample(items, 2) for tag in item.tags or ())

    def _fixed_normal(self, name: str) -> float:
        return NormalDist().inv_cdf((key_of(f"{self._seed} {name}") % 2**32 + 0.5) / 2**32)

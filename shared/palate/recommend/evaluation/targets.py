"""The likes that a list should predict: a user's next event, or all of their next visit."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from palate.recommend.evaluation import MIN_TARGETS, TARGETS
from palate.recommend.evaluation.log import steps
from palate.recommend.lists.spec import Repeats
from palate.recommend.profile import VISIT_GAP_SECONDS, basket_of
from palate.recommend.users.betas import FORGET, Betas
from palate.records import Event, Item

COLD_EVENTS = 3
# As shares of the log: settings are chosen on the first slice, and reported on the second.
TUNING_SLICE, TEST_SLICE = (0.6, 0.8), (0.8, 1.0)

Horizon = Literal["next_event", "next_visit"]


class LogTooSmall(ValueError):
    """The log has too few likes that could have been predicted."""


class Target(NamedTuple):
    """The user's list from just before the event at `position` should hold these items."""

    position: int
    user_id: str
    item_ids: tuple[str, ...]
    cold: bool  # whether they all had fewer than COLD_EVENTS events


class _Like(NamedTuple):
    """The numbers are positions in the log."""

    user_id: str
    item_id: str
    cold: bool
    position: int
    basket_start: int  # the first event with its basket or time: it is predicted from before that
    visit_start: int
    history_start: int
    first_met: int


@dataclass
class _User:
    history_start: int
    visit_start: int
    last_time: int
    basket_starts: dict[int, int] = field(default_factory=dict)
    first_met: dict[str, int] = field(default_factory=dict)


class Targets:
    """Every target that a log has, of each kind."""

    def __init__(self, items: Sequence[Item], events: Sequence[Event], betas: Betas) -> None:
        self.has_times = any(event.timestamp is not None for event in events)
        self._events = events
        self._available = {item.item_id: item.available for item in items}
        self._likes = [like for like in _likes(events, betas) if self._available.get(like.item_id)]

    def eligible(
        self,
        horizon: Horizon = "next_event",
        repeats: Repeats | None = None,
        part: tuple[float, float] = TEST_SLICE,
    ) -> list[Target]:
        """Those in this part of the log whose user has a history, in the log's order."""
        start, end = (int(share * len(self._events)) for share in part)
        grouped: dict[tuple[int, str, str], dict[str, bool]] = defaultdict(dict)
        by_visit = horizon == "next_visit"
        for like in self._likes:
            at = min(like.visit_start, like.basket_start) if by_visit else like.basket_start
            is_wanted = repeats == "allow" or (like.first_met < at) == (repeats == "only")
            if start <= at and like.position < end and like.history_start < at and is_wanted:
                group = grouped[at, like.user_id, "" if by_visit else like.item_id]
                group.setdefault(like.item_id, like.cold)
        return [
            Target(at, user_id, tuple(cold), all(cold.values()))
            for (at, user_id, _), cold in sorted(grouped.items())
        ]

    def longest_horizon(
        self, repeats: Repeats | None, parts: Sequence[tuple[float, float]] = (TEST_SLICE,)
    ) -> Horizon:
        """The next visit, if enough users come back in each of these parts."""
        fewest = min(len(self.eligible("next_visit", repeats, part)) for part in parts)
        return "next_visit" if fewest >= MIN_TARGETS else "next_event"

    def required(
        self, repeats: Repeats | None = None, part: tuple[float, float] = TEST_SLICE
    ) -> list[Target]:
        """The eligible next events. `LogTooSmall` if they are too few to measure anything."""
        eligible = self.eligible("next_event", repeats, part)
        if len(eligible) < MIN_TARGETS:
            known = sum(event.item_id in self._available for event in self._events)
            raise LogTooSmall(
                f"only {len(eligible)} events between {part[0]:.0%} and {part[1]:.0%} of the log "
                f"can be scored, and {MIN_TARGETS} are needed: each must like an item that the "
                "list could hold, after an event of the same user at another time. Of the "
                f"{len(self._events):,} events, {known:,} name one of the "
                f"{len(self._available):,} items. Give a longer log, or check that both files use "
                "the same item ids"
            )
        return eligible


def check_sizes(k: int, targets: int) -> None:
    if k < 1 or targets < MIN_TARGETS:
        raise ValueError(f"k must be at least 1, and targets at least {MIN_TARGETS}")


def sample(targets: list[Target], count: int = TARGETS, seed: int = 0) -> list[Target]:
    return sorted(random.Random(seed).sample(targets, min(count, len(targets))))


def _likes(events: Sequence[Event], betas: Betas) -> Iterator[_Like]:
    users: dict[str, _User] = {}
    earlier_events: Counter[str] = Counter()
    moment_start, moment = 0, None
    for step in steps(events, betas):
        position, event, item_id = step.position, step.event, step.event.item_id or ""
        if event.timestamp is None or event.timestamp != moment:
            moment_start, moment = position, event.timestamp
        if event.type == FORGET:
            users.pop(event.user_id, None)
        if not step.meets:
            continue
        if (user := users.get(event.user_id)) is None:
            user = users[event.user_id] = _User(position, position, step.time)
        if step.time - user.last_time >= VISIT_GAP_SECONDS:
            user.visit_start = moment_start
        user.last_time, start = max(user.last_time, step.time), moment_start
        if basket := basket_of(step.weighed):
            start = user.basket_starts.setdefault(basket, start)
        first_met = user.first_met.setdefault(item_id, position)
        if step.weighed.liked:
            cold = earlier_events[item_id] < COLD_EVENTS
            starts = start, user.visit_start, user.history_start, first_met
            yield _Like(event.user_id, item_id, cold, position, *starts)
        earlier_events[item_id] += 1

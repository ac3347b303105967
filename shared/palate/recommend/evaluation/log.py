"""A log of events as the worker would apply it, and the likes in it that a list should predict."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from palate.recommend.betas import FORGET, MAX_MET_ITEMS, Betas
from palate.recommend.events import Action, weigh
from palate.recommend.profile import Profile
from palate.recommend.users import Delivery, Like, Users
from palate.records import Event, InvalidRecord, Item

COLD_EVENTS = 3
MIN_TARGETS = 20
TARGETS = 3_000
# As shares of the log: settings are chosen on the first slice, and reported on the second.
TUNING_SLICE, TEST_SLICE = (0.6, 0.8), (0.8, 1.0)

# Called with the work done and the work in all, in events.
Progress = Callable[[int, int], None]


class LogTooSmall(ValueError):
    """The log has too few likes that could have been predicted."""


class Step(NamedTuple):
    position: int
    event: Event
    beta: float | None
    liked: bool
    like: Like | None  # for the blend to learn
    profile: Profile | None  # after the event; None if the user is erased


class Target(NamedTuple):
    """The event at `position` likes this item. The list from just before it is scored."""

    position: int
    user_id: str
    item_id: str
    cold: bool


def check_sizes(k: int, targets: int) -> None:
    if k < 1 or targets < MIN_TARGETS:
        raise ValueError(f"k must be at least 1, and targets at least {MIN_TARGETS}")


def steps(
    events: Sequence[Event], betas: Betas, max_met_items: int = MAX_MET_ITEMS
) -> Iterator[Step]:
    """Apply the events as a worker does, each at its own time. Repeats are left out."""
    users, now = Users(max_met_items), 0
    for position, event in enumerate(events):
        now = max(now, round(1000 * (event.timestamp or 0)))
        try:
            weighed = weigh(event, betas, 0, position, now)
        except InvalidRecord as error:
            raise InvalidRecord(f"event {position + 1}: {error}") from None
        if users.is_repeat(weighed):
            continue
        # A merge, or an event that follows one, has a step for each user whom it changes.
        for applied, like in users.apply_to_all(Delivery(weighed, 0, betas.alpha, now)):
            user = users.users.get(applied.user_id)
            own = replace(event, user_id=applied.user_id) if applied.forwarding else event
            beta = applied.beta if applied.action is Action.UPDATE else None
            yield Step(position, own, beta, applied.liked, like, user.profile if user else None)


def eligible_targets(
    items: Sequence[Item], events: Sequence[Event], betas: Betas, part: tuple[float, float]
) -> list[Target]:
    """Every like, in this part of the log, of an available unmet item by a user with history."""
    start, end = (int(share * len(events)) for share in part)
    available = {item.item_id: item.available for item in items}
    met: dict[str, set[str]] = defaultdict(set)
    earlier_events: Counter[str] = Counter()
    targets = []
    for position, event, beta, liked, *_ in steps(events, betas):
        user_id, item_id = event.user_id, event.item_id or ""
        if position >= end:
            break
        if event.type == FORGET:
            met.pop(user_id, None)
        elif beta is not None:
            predictable = available.get(item_id) and met[user_id] and item_id not in met[user_id]
            if position >= start and liked and predictable:
                cold = earlier_events[item_id] < COLD_EVENTS
                targets.append(Target(position, user_id, item_id, cold))
            met[user_id].add(item_id)
            earlier_events[item_id] += 1
    return targets


def select_targets(
    items: Sequence[Item],
    events: Sequence[Event],
    betas: Betas,
    count: int = TARGETS,
    seed: int = 0,
    part: tuple[float, float] = TEST_SLICE,
) -> list[Target]:
    """A seeded sample of the eligible targets, in log order."""
    eligible = eligible_targets(items, events, betas, part)
    if len(eligible) < MIN_TARGETS:
        known = {item.item_id for item in items}
        raise LogTooSmall(
            f"only {len(eligible)} events between {part[0]:.0%} and {part[1]:.0%} of the log can "
            f"be scored, and {MIN_TARGETS} are needed: each must be a user's first like of an "
            f"item in the catalog, after another event of theirs. Of the {len(events):,} events, "
            f"{sum(event.item_id in known for event in events):,} name one of the {len(known):,} "
            "items. Give a longer log, or check that both files use the same item ids"
        )
    return sample(eligible, count, seed)


def sample(targets: list[Target], count: int, seed: int) -> list[Target]:
    return sorted(random.Random(seed).sample(targets, min(count, len(targets))))

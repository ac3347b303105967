"""Going through this worker's users for outdated lists, and for users who have been idle too long.

What it finds goes into the event log, so that lists and profiles keep a single writer. It sends a
few users at a time and waits for their lists, so that no live event queues behind many.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.recommend.users.events import Action, WeighedEvent
from palate.recommend.users.user import Listed, User
from palate.times import DAY_SECONDS
from palate_service.agents.recommender.lists import ListedItems, ListMaker
from palate_service.agents.recommender.partition import Partition
from palate_service.context import Context
from palate_service.errors import Outage
from palate_service.replicas.list_topics import Target
from palate_service.stream.reader import read_topic

CHECK_SECONDS = 0.25
USERS_PER_SECOND = 50_000
PAGE = 500
# A page's lists are refreshed at once, or only this many if a live event has come lately.
LISTS_BESIDE_EVENTS, LATELY_SECONDS = 64, 1.0
REST_PER_SWEEP = 4  # so that edits and embargoes take a fifth of the time at most
NEVER = -1

Refreshes = Mapping[str, Collection[str]]  # the scenarios whose lists each user needs


class Owned(NamedTuple):
    """The log partitions that this worker owns."""

    generation: int  # rises with every assignment
    partitions: dict[int, Partition]
    lacking_users: list[int]  # those on which Redis may lack users who have lists


class Owner(Protocol):
    generation: int
    lists: ListMaker
    live_event_at: float

    async def owned(self) -> Owned | None: ...


class Changes(NamedTuple):
    """How far all that can outdate a list has come."""

    generation: int = NEVER
    targets: int = NEVER
    withdrawals: int = NEVER
    # These two can wait for a rest to end.
    items_position: int = NEVER  # if any published scenario reads items' fields
    released_at: float = 0  # the end of the latest embargo

    def has_same_topics(self, other: "Changes") -> bool:
        """Whether the worker has the same partitions, and publishes the same scenarios on them."""
        return (self.generation, self.targets) == (other.generation, other.targets)


class Reassigned(Exception):
    """The sweep must start again, on other partitions."""


class Sweeper:
    def __init__(self, context: Context, owner: Owner) -> None:
        self.users_left = 0
        """Of the sweep that is under way."""
        self._context, self._owner, self._topics = context, owner, context.list_topics
        self._publisher = context.publisher()
        days = context.settings.user_ttl_days
        self._ttl_seconds = days * DAY_SECONDS if days else float("inf")
        self._swept = Changes()
        self._swept_at = self._rests_until = 0.0
        self._has_unknown_lists = False
        context.metrics.sweep_users_left.set_function(lambda: self.users_left)

    @property
    def is_current(self) -> bool:
        """Whether every outdated list has been refreshed."""
        return self._changes() == self._swept

    async def run(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            await self._context.health.retry("sweeper", self._sweep_if_needed)

    def _changes(self) -> Changes:
        items, now, targets = self._context.items, time.time(), self._topics.targets.values()
        reads_fields = any(t.is_published and t.stored.scenario.reads_fields for t in targets)
        return Changes(
            *(self._owner.generation, self._topics.revision, items.catalog.withdrawals(now)),
            items_position=items.follower.position if reads_fields else NEVER,
            released_at=items.released_at(now),
        )

    async def _sweep_if_needed(self) -> None:
        await self._context.items.follower.ready.wait()
        await self._context.scenario_replica.follower.ready.wait()
        changes, swept, started = self._changes(), self._swept, time.time()
        expires = self._context.settings.user_ttl_days is not None
        expiry_is_due = expires and started - self._swept_at > min(3600, self._ttl_seconds / 10)
        if not changes.has_same_topics(swept):
            await self._sweep(changes)
        elif started > self._rests_until and self._has_fresher_items(changes):
            await self._sweep(changes)
            self._rests_until = time.time() + REST_PER_SWEEP * (time.time() - started)
        else:
            if started <= self._rests_until:
                changes = swept._replace(withdrawals=changes.withdrawals)
            if expiry_is_due or self._has_withdrawn_items(changes):
                await self._sweep(changes)
            else:
                self._swept = changes

    def _has_withdrawn_items(self, changes: Changes) -> bool:
        if changes.withdrawals == self._swept.withdrawals:
            return False
        keys, catalog = _array(self._owner.lists.listed_items.keys), self._context.items.catalog
        return self._has_unknown_lists or not catalog.recommendable(keys, time.time()).all()

    def _has_fresher_items(self, changes: Changes) -> bool:
        """Whether an embargo has ended, or a listed item has been edited."""
        if changes.released_at != self._swept.released_at:
            return True
        if changes.items_position == self._swept.items_position:
            return False
        keys = _array(self._owner.lists.listed_items.whose_fields_matter)
        return bool((self._context.items.offsets_of(keys) >= self._swept.items_position).any())

    async def _sweep(self, changes: Changes) -> None:
        """One that does not finish leaves nothing counted as swept."""
        context, now = self._context, time.time()
        has_new_topics = not changes.has_same_topics(self._swept)
        self._swept, self._has_unknown_lists = Changes(), False
        self._owner.lists.listed_items = ListedItems()
        # Lists that were ranked before now are saved and published once this returns.
        if (owned := await self._owner.owned()) is None:
            return
        with suppress(Reassigned):
            self.users_left = await context.profiles.count_in(owned.partitions)
            for number in owned.partitions:
                await self._withdraw_lists(owned, number, with_unpublished=has_new_topics)
                async for users in context.profiles.scan(number):
                    started = time.monotonic()
                    await context.log.append(self._publisher, self._expired(users))
                    await self._refresh(owned, number, self._outdated(users, changes))
                    await _pace(started, len(users) / USERS_PER_SECOND)
                    self.users_left = max(0, self.users_left - len(users))
            self._swept, self._swept_at = changes, now
        self.users_left = 0

    async def _withdraw_lists(self, owned: Owned, number: int, with_unpublished: bool) -> None:
        """Republishing gives a null, if Redis lacks the user or the scenario is not published."""
        revision, lacks_users = self._topics.revision, number in owned.lacking_users
        for name, target in self._topics.targets.items():
            if lacks_users or (with_unpublished and not target.is_published):
                listed = await self._users_with_lists(name, number)
                for start in range(0, len(listed), PAGE):
                    user_ids = listed[start : start + PAGE]
                    if target.is_published:
                        user_ids = await self._context.profiles.missing(number, user_ids)
                    await self._refresh(owned, number, dict.fromkeys(user_ids, (name,)))
        if lacks_users and revision == self._topics.revision and not self._topics.problems:
            owned.partitions[number].checkpoint.may_lack_users = False

    async def _users_with_lists(self, scenario: str, partition: int) -> list[str]:
        context, has_list = self._context, dict[str, bool]()
        try:
            topic = context.topics.lists(scenario)
            async for record in read_topic(context.cluster, topic, [partition]):
                with suppress(UnicodeDecodeError):
                    has_list[(record.key or b"").decode()] = record.value is not None
        except Outage as outage:
            if scenario == DEFAULT_SCENARIO:
                raise
            self._topics.pause(scenario, str(outage))
        return [user_id for user_id, has in has_list.items() if has]

    async def _refresh(self, owned: Owned, number: int, refreshes: Refreshes) -> None:
        events = [
            WeighedEvent(Action.REPUBLISH, user_id, scenarios=tuple(names))
            for user_id, names in refreshes.items()
        ]
        lists_per_user = max(map(len, refreshes.values()), default=1)
        while events:
            started = time.monotonic()
            is_busy = time.time() - self._owner.live_event_at < LATELY_SECONDS
            step = max(1, (LISTS_BESIDE_EVENTS if is_busy else PAGE) // lists_per_user)
            some, events = events[:step], events[step:]
            published = owned.partitions[number].expect_lists(event.user_id for event in some)
            await self._context.log.append(self._publisher, some)
            while not published.is_set():
                if self._owner.generation != owned.generation:
                    raise Reassigned
                with suppress(TimeoutError):
                    await asyncio.wait_for(published.wait(), CHECK_SECONDS)
            lists = sum(len(event.scenarios) for event in some)
            await _pace(started, lists / self._context.settings.refresh_rate)

    def _outdated(self, users: Mapping[str, User], changes: Changes) -> Refreshes:
        """The items of the other lists are noted as listed."""
        items, refreshes = self._context.items, defaultdict(list)
        any_withdrawn = changes.withdrawals > 0 or items.has_seen_withdrawal
        for name, target in self._topics.targets.items():
            if not target.is_published:
                continue
            lists = {}
            for user_id, user in users.items():
                listed = user.listed and user.listed.get(name)
                if listed and listed.stamp == target.stamp and listed.time >= changes.released_at:
                    lists[user_id] = listed
                elif listed or target.stamp or changes.released_at or any_withdrawn:
                    refreshes[user_id].append(name)
                else:
                    # A user who was rebuilt from the log has a list, but no record of its items.
                    # Nothing has happened that could outdate it, until the first withdrawal.
                    self._has_unknown_lists = True
            for user_id in self._with_changed_items(lists, target, changes):
                refreshes[user_id].append(name)
                del lists[user_id]
            self._owner.lists.listed_items.add(b"".join(x.keys for x in lists.values()), target)
        return refreshes

    def _with_changed_items(
        self, lists: Mapping[str, Listed], target: Target, changes: Changes
    ) -> list[str]:
        items, user_ids = self._context.items, list(lists)
        keys = np.frombuffer(b"".join(listed.keys for listed in lists.values()), "<i8")
        owners = np.repeat(np.arange(len(lists)), [len(x.keys) // 8 for x in lists.values()])
        has_changed = ~items.catalog.recommendable(keys, time.time())
        if target.stored.scenario.reads_fields:
            offsets = items.offsets_of(keys)
            ranked_at = np.array([listed.items_position for listed in lists.values()], np.int64)
            has_changed |= (ranked_at[owners] <= offsets) & (offsets < changes.items_position)
        return [user_ids[owner] for owner in np.unique(owners[has_changed]).tolist()]

    def _expired(self, users: Mapping[str, User]) -> list[WeighedEvent]:
        idle_since = (time.time() - self._ttl_seconds) * 1000
        return [
            WeighedEvent(Action.EXPIRE, user_id, time=user.seen_at)
            for user_id, user in users.items()
            if user.seen_at < idle_since
        ]


def _array(keys: Collection[int]) -> NDArray[np.int64]:
    return np.fromiter(keys, np.int64, len(keys))


async def _pace(started: float, seconds: float) -> None:
    await asyncio.sleep(max(0, started + seconds - time.monotonic()))

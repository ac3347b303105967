"""Going through this worker's users for outdated lists, and for users who have been idle too long.

What it finds goes into the event log, so that lists and profiles keep a single writer.
"""

import asyncio
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from palate.recommend.events import Action, WeighedEvent
from palate.recommend.users import User
from palate.times import DAY_SECONDS
from palate_service.context import Context
from palate_service.stream.reader import read_topic

CHECK_SECONDS = 0.25
USERS_PER_SECOND = 50_000
PAGE = 500


class Owned(NamedTuple):
    """The log partitions that this worker owns."""

    generation: int  # rises with every assignment
    partitions: list[int]
    lacking_users: list[int]  # those on which Redis may have lost users for good


class Owner(Protocol):
    generation: int

    async def owned(self) -> Owned | None: ...

    def note_swept(self, owned: Owned) -> None: ...


class Sweeper:
    def __init__(self, context: Context, owner: Owner) -> None:
        self._context, self._owner = context, owner
        self._publisher = context.publisher()
        days = context.settings.user_ttl_days
        self._ttl_seconds = days * DAY_SECONDS if days else float("inf")
        self._swept_generation = self._swept_withdrawals = -1
        self._swept_at = 0.0

    @property
    def is_current(self) -> bool:
        """Whether every outdated list has been sent for refreshing."""
        withdrawals = self._context.items.catalog.withdrawals(time.time())
        return (withdrawals, self._owner.generation) == (
            self._swept_withdrawals,
            self._swept_generation,
        )

    async def run(self) -> None:
        self._swept_withdrawals = self._context.items.catalog.withdrawals(time.time())
        expires = self._context.settings.user_ttl_days is not None
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            expiry_is_due = time.time() - self._swept_at > min(3600, self._ttl_seconds / 10)
            if not self.is_current or (expires and expiry_is_due):
                await self._context.health.retry("sweeper", self._sweep)

    async def _sweep(self) -> None:
        await self._context.items.follower.ready.wait()
        now = time.time()
        withdrawals = self._context.items.catalog.withdrawals(now)
        # Lists that were ranked before those withdrawals are saved once this returns.
        if (owned := await self._owner.owned()) is None:
            return
        for number in owned.lacking_users:
            await self._withdraw_orphans(number)
        self._owner.note_swept(owned)
        any_withdrawn = withdrawals > 0 or self._context.items.has_seen_withdrawal
        for number in owned.partitions:
            async for users in self._context.profiles.scan(number):
                outdated = self._outdated(users, any_withdrawn)
                await self._send(_republish(outdated) + self._expired(users), len(users))
        self._swept_generation, self._swept_withdrawals = owned.generation, withdrawals
        self._swept_at = now

    async def _withdraw_orphans(self, partition: int) -> None:
        """Republishing the list of a user whom Redis lacks publishes a null."""
        context, has_list = self._context, dict[str, bool]()
        async for record in read_topic(
            context.cluster, context.topics.recommendations, [partition]
        ):
            with suppress(UnicodeDecodeError):
                has_list[(record.key or b"").decode()] = record.value is not None
        listed = [user_id for user_id, has in has_list.items() if has]
        for start in range(0, len(listed), PAGE):
            orphans = await context.profiles.missing(partition, listed[start : start + PAGE])
            await self._send(_republish(orphans), PAGE)

    async def _send(self, events: list[WeighedEvent], users_seen: int) -> None:
        await self._context.log.append(self._publisher, events)
        refreshing = len(events) / self._context.settings.refresh_rate
        await asyncio.sleep(refreshing + users_seen / USERS_PER_SECOND)

    def _outdated(self, users: Mapping[str, User], any_withdrawn: bool) -> list[str]:
        """Healing does not rank, so a healed user's list is unknown and may hold anything."""
        listed = [user.listed or b"" for user in users.values()]
        keys = np.frombuffer(b"".join(listed), "<i8")
        withdrawn = ~self._context.items.catalog.recommendable(keys, time.time())
        owners = np.repeat(np.arange(len(listed)), [len(keys) // 8 for keys in listed])
        outdated = set(owners[withdrawn].tolist())
        return [
            user_id
            for place, (user_id, user) in enumerate(users.items())
            if place in outdated or (any_withdrawn and user.listed is None)
        ]

    def _expired(self, users: Mapping[str, User]) -> list[WeighedEvent]:
        idle_since = (time.time() - self._ttl_seconds) * 1000
        return [
            WeighedEvent(Action.EXPIRE, user_id, time=user.seen_at)
            for user_id, user in users.items()
            if user.seen_at < idle_since
        ]


def _republish(user_ids: Iterable[str]) -> list[WeighedEvent]:
    return [WeighedEvent(Action.REPUBLISH, user_id) for user_id in user_ids]

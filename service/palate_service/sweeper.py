"""Going through this worker's users, for lists that hold a withdrawn item and for idle users.

What it finds goes into the event log, so that lists and profiles keep a single writer.
"""

import asyncio
import time
from collections.abc import Mapping

import numpy as np

from palate_service import event_log
from palate_service.agents.recommender import RecommenderAgent
from palate_service.context import Context
from palate_service.event_log import Action, Entry
from palate_service.store.profiles import User

CHECK_SECONDS = 0.25
USERS_PER_SECOND = 50_000
DAY_SECONDS = 86_400


class Sweeper:
    def __init__(self, context: Context, agent: RecommenderAgent) -> None:
        self._context, self._agent = context, agent
        self._publisher = context.publisher()
        days = context.settings.user_ttl_days
        self._ttl_seconds = days * DAY_SECONDS if days else float("inf")
        self._swept_partitions: object = None
        self._swept_withdrawals = context.items.catalog.withdrawals(time.time())
        self._swept_at = 0.0

    @property
    def is_current(self) -> bool:
        """Whether every list that holds a withdrawn item has been sent for refreshing."""
        withdrawals = self._context.items.catalog.withdrawals(time.time())
        return (
            withdrawals == self._swept_withdrawals
            and self._agent.partitions is self._swept_partitions
        )

    async def run(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            expiry_is_due = time.time() - self._swept_at > min(3600, self._ttl_seconds / 10)
            caught_up = all(p.is_caught_up for p in self._agent.partitions.values())
            if caught_up and (not self.is_current or (expiry_is_due and self._expires)):
                await self._context.health.persist("sweeper", self._sweep)

    @property
    def _expires(self) -> bool:
        return self._context.settings.user_ttl_days is not None

    async def _sweep(self) -> None:
        await self._context.items.follower.ready.wait()
        async with self._agent.busy:  # lists ranked before a withdrawal are saved by now
            partitions, now = self._agent.partitions, time.time()
            withdrawals = self._context.items.catalog.withdrawals(now)
        for number in partitions:
            async for users in self._context.profiles.scan(number):
                outdated = self._outdated(users, withdrawals != self._swept_withdrawals)
                entries = [Entry(Action.REPUBLISH, user_id) for user_id in outdated]
                entries += self._expired(users)
                await event_log.append(self._publisher, self._context.log, entries)
                refreshing = len(entries) / self._context.settings.refresh_rate
                await asyncio.sleep(refreshing + len(users) / USERS_PER_SECOND)
        self._swept_partitions, self._swept_withdrawals = partitions, withdrawals
        self._swept_at = now

    def _outdated(self, users: Mapping[str, User], after_withdrawal: bool) -> list[str]:
        """Healing does not rank, so a healed user's list is unknown and may hold anything."""
        listed = [user.listed or b"" for user in users.values()]
        keys = np.frombuffer(b"".join(listed), "<i8")
        withdrawn = ~self._context.items.catalog.recommendable(keys, time.time())
        owners = np.repeat(np.arange(len(listed)), [len(keys) // 8 for keys in listed])
        outdated = set(owners[withdrawn].tolist())
        return [
            user_id
            for place, (user_id, user) in enumerate(users.items())
            if place in outdated or (after_withdrawal and user.listed is None)
        ]

    def _expired(self, users: Mapping[str, User]) -> list[Entry]:
        idle_since = (time.time() - self._ttl_seconds) * 1000
        return [
            Entry(Action.EXPIRE, user_id, time=user.seen_at)
            for user_id, user in users.items()
            if user.seen_at < idle_since
        ]

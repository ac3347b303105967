"""Handing a published list to the requests on this worker that are waiting for it."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from palate.recommend.users.user import User


class Saved(NamedTuple):
    user: User
    lists: Mapping[str, bytes | None]  # by scenario, those that were just made, as JSON


class AwaitedUsers:
    def __init__(self) -> None:
        self.partitions: Collection[int] = ()
        """Those of the log that this worker owns. It is told of no other users."""
        self.queues: dict[str, list[asyncio.Queue[Saved]]] = defaultdict(list)

    @contextmanager
    def watching(self, user_id: str) -> Iterator[asyncio.Queue[Saved]]:
        """The queue gets the user each time that this worker saves them with new lists."""
        queue: asyncio.Queue[Saved] = asyncio.Queue()
        self.queues[user_id].append(queue)
        try:
            yield queue
        finally:
            self.queues[user_id].remove(queue)
            if not self.queues[user_id]:
                del self.queues[user_id]

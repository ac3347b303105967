"""Keeping a healing partition's users in memory from one batch to the next.

A partition is healing while its log is replayed to catch up with the lists already published.
Nothing reads its users until then, and Redis's offset moves only when they are saved. So a failure
merely repeats more of the log, and a user is loaded and saved once for many events.
"""

import time
from collections.abc import Collection

from palate.recommend.users.applying import Users
from palate_service.store.profiles import Loaded

MAX_USERS = 50_000  # on one worker
MAX_SECONDS = 10  # so that healing gets ahead between failures


class UnsavedUsers:
    def __init__(self, max_met_items: int, partitions: int) -> None:
        """For a worker that owns this many partitions."""
        self._max_met_items, self._most = max_met_items, MAX_USERS / max(1, partitions)
        self._held: dict[int, tuple[Users, float]] = {}  # by partition, and since when

    def user_ids(self, partition: int) -> Collection[str]:
        return self._held[partition][0].users.keys() if partition in self._held else ()

    def joined(self, partition: int, loaded: Loaded) -> Users:
        """The partition's unsaved users, with these others."""
        if partition not in self._held:
            return Users(self._max_met_items, *loaded)
        users, _ = self._held[partition]
        users.users.update(loaded.users)
        users.markers.update(loaded.markers)
        return users

    def hold(self, partition: int, users: Users, is_healed: bool) -> bool:
        """False if they must be saved now."""
        _, since = self._held.pop(partition, (None, time.monotonic()))
        if is_healed or len(users.users) > self._most or time.monotonic() - since > MAX_SECONDS:
            return False
        self._held[partition] = users, since
        return True

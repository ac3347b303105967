"""From stored users to the records of the recommendations topic."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec

from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.records import Filters, Recommendation, Recommendations
from palate.times import iso_time
from palate_service.settings.schema import Settings
from palate_service.store.profiles import User
from palate_service.stream.records import Incoming, Outgoing, header

VERSION = "version"
SLICE_SECONDS = 0.01

_encode = msgspec.json.Encoder().encode


class ListMaker:
    def __init__(self, recommender: Recommender, settings: Settings) -> None:
        self._recommender = recommender
        self._top_k, self._filters = settings.top_k, settings.filters
        self._slice = 16

    async def rank(self, users: Mapping[str, User]) -> dict[str, list[Recommendation]]:
        """Each user's list, which is also noted on the user.

        The work is cut into slices, so that heartbeats and the other agents get their turn.
        """
        by_filters: dict[Filters | None, list[str]] = defaultdict(list)
        for user_id, user in users.items():
            by_filters[user.filters].append(user_id)
        lists: dict[str, list[Recommendation]] = {}
        paused_at = time.perf_counter()
        for own_filters, waiting in by_filters.items():
            filters = self._filters & own_filters
            while waiting:
                user_ids, waiting = waiting[: self._slice], waiting[self._slice :]
                ranked = self._rank_slice([users[user_id] for user_id in user_ids], filters)
                lists.update(zip(user_ids, ranked, strict=True))
                if time.perf_counter() - paused_at > SLICE_SECONDS / 2:
                    await asyncio.sleep(0)
                    paused_at = time.perf_counter()
        return lists

    def _rank_slice(self, users: list[User], filters: Filters) -> list[list[Recommendation]]:
        started = time.perf_counter()
        profiles = [Profile(user.profile) for user in users]
        lists = self._recommender.recommend(profiles, self._top_k, filters, time.time())
        for user, keys in zip(users, lists.keys, strict=True):
            user.listed = keys
        affordable = int(len(users) * SLICE_SECONDS / (time.perf_counter() - started))
        self._slice = max(1, min(affordable, 2 * self._slice))
        return lists.items


def list_records(
    user_ids: Iterable[str],
    users: Mapping[str, User | None],
    lists: Mapping[str, list[Recommendation]],
    version: int,
) -> list[Outgoing]:
    """A list for each user, or a null for one who is erased."""
    headers, now = [(VERSION, b"%d" % version)], iso_time(time.time())
    records: list[Outgoing] = []
    for user_id in user_ids:
        value = None
        if user := users[user_id]:
            value = _encode(Recommendations(user_id, lists[user_id], user.event_id, version, now))
        records.append((user_id.encode(), value, headers))
    return records


def version_of(record: Incoming) -> int:
    """A published list's version, or -1 if no worker wrote the record."""
    version = header(record, VERSION)
    return int(version) if version and version.isdigit() else -1

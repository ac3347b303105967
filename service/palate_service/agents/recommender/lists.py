"""From stored users to the records of the recommendations topic."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping

import msgspec

from palate.recommend.ranking import BATCH_SIZE
from palate.recommend.recommender import Recommender
from palate.recommend.users import User
from palate.records import Filters, Recommendation, Recommendations
from palate.times import iso_time
from palate_service.settings.schema import Settings
from palate_service.stream.records import Outgoing
from palate_service.topics import VERSION

SLICE_SECONDS = 0.005

_encode = msgspec.json.Encoder().encode


class ListMaker:
    def __init__(self, recommender: Recommender, settings: Settings) -> None:
        self._recommender = recommender
        self._top_k, self._filters = settings.top_k, settings.filters

    async def rank(self, users: Mapping[str, User]) -> dict[str, list[Recommendation]]:
        """Each user's list, which is also noted on the user.

        The work is cut into slices, so that heartbeats and the other agents can run too.
        """
        by_filters: dict[Filters | None, list[str]] = defaultdict(list)
        for user_id, user in users.items():
            by_filters[user.filters].append(user_id)
        lists: dict[str, list[Recommendation]] = {}
        paused_at = time.perf_counter()
        for own_filters, user_ids in by_filters.items():
            filters = self._filters & own_filters
            for start in range(0, len(user_ids), BATCH_SIZE):
                some = user_ids[start : start + BATCH_SIZE]
                profiles = [users[user_id].profile for user_id in some]
                ranked = self._recommender.recommend(profiles, self._top_k, filters, time.time())
                for user_id, items, keys in zip(some, *ranked, strict=True):
                    lists[user_id], users[user_id].listed = items, keys
                if time.perf_counter() - paused_at > SLICE_SECONDS:
                    await asyncio.sleep(0)
                    paused_at = time.perf_counter()
        return lists


def list_records(
    users: Mapping[str, User | None],
    lists: Mapping[str, list[Recommendation]],
    version: int,
) -> list[Outgoing]:
    """A list for each user, or a null for one who is erased."""
    headers, now = [(VERSION, b"%d" % version)], iso_time(time.time())
    records: list[Outgoing] = []
    for user_id, user in users.items():
        value = None
        if user:
            value = _encode(Recommendations(user_id, lists[user_id], user.event_id, version, now))
        records.append((user_id.encode(), value, headers))
    return records

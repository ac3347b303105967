"""From stored users to their lists on the topics, for each published scenario."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterator, Mapping

import msgspec
import numpy as np

from palate.recommend.lists.list_ids import ListOrigin
from palate.recommend.lists.scenarios import DEFAULT_SCENARIO
from palate.recommend.lists.spec import ListSpec
from palate.recommend.users.user import Listed, User
from palate.records import Filters, Recommendations
from palate.times import iso_time
from palate_service.agents.recommender.partition import ALL, Partition
from palate_service.awaited import Saved
from palate_service.context import Context
from palate_service.replicas.list_topics import Target
from palate_service.stream.publisher import MAX_BATCH_BYTES
from palate_service.stream.records import Outgoing
from palate_service.topics import VERSION

SLICE_SECONDS = 0.005

Due = Mapping[int, Mapping[str, User | None]]  # by partition; None for a user who is erased
Records = dict[int, list[Outgoing]]

_encode = msgspec.json.Encoder().encode


class ListedItems:
    """At least the keys of the items in this worker's lists. Any other item needs no sweep."""

    def __init__(self) -> None:
        self.keys: set[int] = set()
        self.whose_fields_matter: set[int] = set()

    def add(self, keys: bytes, target: Target) -> None:
        numbers = np.frombuffer(keys, "<i8").tolist()
        self.keys.update(numbers)
        if target.stored.scenario.reads_fields:
            self.whose_fields_matter.update(numbers)


class ListMaker:
    def __init__(self, context: Context) -> None:
        self.listed_items = ListedItems()
        self._context, self._topics = context, context.list_topics
        self._paused_at = 0.0

    async def make(self, due: Due, partitions: Mapping[int, Partition]) -> dict[str, Records]:
        """The records for each scenario's topic. The lists are also noted on their users."""
        targets, self._paused_at = self._topics.targets, time.perf_counter()
        self._context.awaited.partitions = partitions.keys()
        if self._topics.problems:
            _note_missed_erasures(due, partitions)
        wanted: dict[str, dict[str, User | None]] = defaultdict(dict)
        numbers: dict[str, int] = {}
        published = [name for name, target in targets.items() if target.is_published]
        for number, users in due.items():
            for user_id, user in users.items():
                numbers[user_id], names = number, partitions[number].due_users[user_id]
                if user and (names is ALL or user.listed is None):
                    user.listed = {}
                every = published if user else targets
                for name in every if names is ALL else names & targets.keys():
                    wanted[name][user_id] = user
        return {
            name: await self._records(targets[name], users, numbers, partitions)
            for name, users in wanted.items()
        }

    async def publish_beside(
        self,
        default: Awaitable[None],
        lists: Mapping[str, Records],
        due: Due,
        partitions: Mapping[int, Partition],
    ) -> bool:
        """Publish the other scenarios' lists while awaiting `default`.

        False if any failed. The users then say which lists they lack, and must be saved again.
        """
        self._hand_to_requests(lists, due)
        if not (others := {name: some for name, some in lists.items() if name != DEFAULT_SCENARIO}):
            await default
            return True
        publishing = asyncio.ensure_future(self._topics.publish(others))
        try:
            await default
            failures = await publishing
        finally:
            publishing.cancel()
        for name, reason in failures.items():
            self._topics.pause(name, reason)
            _note_missed_erasures(due, partitions)
            for user in (user for users in due.values() for user in users.values()):
                if user and user.listed:
                    user.listed.pop(name, None)
        return not failures

    def _hand_to_requests(self, lists: Mapping[str, Records], due: Due) -> None:
        for user_id, queues in self._context.awaited.queues.items():
            for number, users in due.items():
                if user := users.get(user_id):
                    own = {
                        name: value
                        for name, records in lists.items()
                        for key, value, _ in records.get(number, ())
                        if key == user_id.encode()
                    }
                    for queue in queues:
                        queue.put_nowait(Saved(user, own))

    async def _records(
        self,
        target: Target,
        users: Mapping[str, User | None],
        numbers: Mapping[str, int],
        partitions: Mapping[int, Partition],
    ) -> Records:
        """The work is cut into slices, so that heartbeats and the other agents can run too."""
        context, name = self._context, target.stored.name
        values: dict[str, bytes | None] = dict.fromkeys(users)
        known = {user_id: user for user_id, user in users.items() if user}
        for user in known.values():
            if user.listed:
                user.listed.pop(name, None)
        for origin, spec, user_ids in self._slices(target, known) if target.is_published else ():
            now, position = time.time(), context.items.follower.position
            lists = context.recommender.lists([known[u].profile for u in user_ids], spec, now)
            self.listed_items.add(b"".join(lists.keys), target)
            generated_at = iso_time(now)
            for user_id, items, keys in zip(user_ids, *lists, strict=True):
                user, version = known[user_id], partitions[numbers[user_id]].version
                assert user.listed is not None
                user.listed[name] = Listed(keys, target.stamp, now, position)
                made_by = origin.list_id_of(items), name, origin.variant
                values[user_id] = encode_to_fit(
                    Recommendations(user_id, items, user.event_id, version, generated_at, *made_by)
                )
            if time.perf_counter() - self._paused_at > SLICE_SECONDS:
                await asyncio.sleep(0)
                self._paused_at = time.perf_counter()

        headers = {n: [(VERSION, b"%d" % p.version)] for n, p in partitions.items()}
        records: Records = defaultdict(list)
        for user_id, value in values.items():
            records[numbers[user_id]].append((user_id.encode(), value, headers[numbers[user_id]]))
        context.metrics.lists.inc(len(values))
        return records

    def _slices(
        self, target: Target, users: Mapping[str, User]
    ) -> Iterator[tuple[ListOrigin, ListSpec, list[str]]]:
        """Users who can be ranked together."""
        settings, stored = self._context.settings, target.stored
        by_filters: dict[Filters | None, list[str]] = defaultdict(list)
        for user_id, user in users.items():
            by_filters[user.filters].append(user_id)
        for own_filters, sharing in by_filters.items():
            filters = settings.filters & own_filters
            for origin, user_ids in stored.by_origin(sharing).items():
                spec = stored.scenario.spec(settings.top_k, filters, variant=origin.variant)
                size = self._context.recommender.batch_size(spec)
                for start in range(0, len(user_ids), size):
                    yield origin, spec, user_ids[start : start + size]


def encode_to_fit(found: Recommendations) -> bytes:
    """A list that Kafka refused would stop all others. So its last places give up their `fields`,
    and if that is not enough, they are dropped."""
    value = _encode(found)
    if (excess := len(value) - MAX_BATCH_BYTES) <= 0:
        return value
    for place in reversed(found.items):
        if excess > 0 and place.fields is not None:
            excess -= len(_encode(place.fields))
            place.fields = None
    while excess > 0 and found.items:
        excess -= len(_encode(found.items.pop()))
    return _encode(found)


def _note_missed_erasures(due: Due, partitions: Mapping[int, Partition]) -> None:
    """A topic has missed these users' nulls, so the sweeper must look for their lists."""
    for number, users in due.items():
        if not all(users.values()):
            partitions[number].checkpoint.may_lack_users = True

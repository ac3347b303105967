"""The worker's parts as requests may use them: only once they are ready."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from palate.classify.tagger import Tagger
from palate.decoding import RecordDecoder
from palate.recommend.recommender import Recommender
from palate.recommend.scenarios import Scenarios, StoredScenario
from palate.recommend.users import User
from palate_service.client.inputs import Keyed
from palate_service.context import Context
from palate_service.errors import Outage
from palate_service.stream.follower import Follower
from palate_service.web.schemas import HttpError
from palate_service.web.titles import TitleSearch

# Requests share the agents' pool of Redis connections, and must never exhaust it.
MAX_REDIS_CALLS = 8

Send = Callable[[str, list[Keyed]], Awaitable[None]]


class Backend:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.decoder = RecordDecoder(context.settings.limits)  # stricter than the topics' own
        self.batcher = SendBatcher(context.inputs.send)
        self.titles = TitleSearch(context.items.catalog)
        self.redis_semaphore = asyncio.Semaphore(MAX_REDIS_CALLS)
        self.export_lock, self.scenario_lock = asyncio.Lock(), asyncio.Lock()

    @property
    def partitions(self) -> int:
        if not self.context.log.known_partitions:
            raise self._not_ready()
        return self.context.log.known_partitions

    async def user(self, user_id: str) -> User | None:
        async with self.redis_semaphore:
            return await self.context.profiles.user(user_id, self.partitions)

    async def recommender(self) -> Recommender:
        """Use it at once: by the next `await`, the catalog may be reloading."""
        self._require(self.context.items.follower)
        await self.context.items.fit_for_ranking()
        if self.context.blend_replica:
            self._require(self.context.blend_replica.follower)
        return self.context.recommender

    def scenarios(self) -> Scenarios:
        self._require(self.context.scenario_replica.follower)
        return self.context.scenarios

    def scenario(self, name: str) -> StoredScenario:
        if stored := self.scenarios().get(name):
            return stored
        raise HttpError(404, f"There is no scenario {name!r}. GET /v1/scenarios lists them.")

    def tagger(self) -> Tagger:
        self._require(self.context.models.follower)
        return self.context.models.tagger

    def _require(self, follower: Follower) -> None:
        if not follower.ready.is_set():
            raise self._not_ready()

    def _not_ready(self) -> Outage:
        return Outage(" ".join(["The worker is not ready.", *self.context.problems]))


@dataclass
class _TopicQueue:
    waiting: list[Keyed] = field(default_factory=list)
    next_send: asyncio.Task[None] | None = None  # the send that will take those waiting
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class SendBatcher:
    """Records that come while a send is under way share the next one, in order of arrival.

    So a busy API makes few round trips, and an outage fails every waiting request at once.
    """

    def __init__(self, send: Send) -> None:
        self._send = send
        self._queues: dict[str, _TopicQueue] = {}

    async def send(self, topic: str, records: Sequence[Keyed]) -> None:
        """Return once Kafka has the records."""
        queue = self._queues.setdefault(topic, _TopicQueue())
        queue.waiting += records
        if queue.next_send is None:
            queue.next_send = asyncio.create_task(self._flush(topic, queue))
        await asyncio.shield(queue.next_send)

    async def _flush(self, topic: str, queue: _TopicQueue) -> None:
        async with queue.lock:
            records, queue.waiting, queue.next_send = queue.waiting, [], None
            await self._send(topic, records)

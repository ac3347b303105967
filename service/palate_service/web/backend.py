"""The worker's parts as requests may use them: only once they are ready."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from palate.classify.tagger import Tagger
from palate.inputs.decoding import RecordDecoder
from palate.moderation.history import History
from palate.moderation.queue import ReviewQueue
from palate.recommend.lists.scenarios import Scenarios, StoredScenario
from palate.recommend.recommender import Recommender
from palate.recommend.users.user import User
from palate_service.client.inputs import Keyed
from palate_service.context import Context
from palate_service.errors import Outage
from palate_service.stream.follower import Follower
from palate_service.web.batching import Batcher
from palate_service.web.schemas import HttpError
from palate_service.web.titles import TitleSearch

# Requests share the agents' pool of Redis connections, and must never exhaust it.
MAX_REDIS_CALLS = 8

T = TypeVar("T")
R = TypeVar("R")
Send = Callable[[str, list[Keyed]], Awaitable[None]]


class Backend:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.decoder = RecordDecoder(context.settings.limits)  # stricter than the topics' own
        self.batcher = SendBatcher(context.inputs.send)
        self.user: Batcher[str, User | None] = Batcher(self.users)
        self._batchers: dict[object, Batcher[Any, Any]] = {}
        self.undo_publisher = context.publisher()
        self.titles = TitleSearch(context.items.catalog)
        self.redis_semaphore = asyncio.Semaphore(MAX_REDIS_CALLS)
        self.report_lock = asyncio.Lock()
        self.export_lock, self.scenario_lock = asyncio.Lock(), asyncio.Lock()

    @property
    def partitions(self) -> int:
        if not self.context.log.known_partitions:
            raise self._not_ready()
        return self.context.log.known_partitions

    def batched(
        self, run: Callable[["Backend", list[T]], Awaitable[Sequence[R | Exception]]]
    ) -> Batcher[T, R]:
        """The one `Batcher` of this function."""
        if run not in self._batchers:
            self._batchers[run] = Batcher(partial(run, self))
        return self._batchers[run]

    async def users(self, user_ids: list[str]) -> list[User | Outage | None]:
        return await self.context.profiles.users(user_ids, self.partitions)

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

    def review_queue(self) -> ReviewQueue:
        self._require(self.context.review.follower)
        self._require(self.context.label_history.follower)  # which says what has been labelled
        return self.context.review.queue

    def label_history(self) -> History:
        self._require(self.context.label_history.follower)
        return self.context.label_history.history

    async def current_label_history(self) -> History:
        """With every label that Kafka has acknowledged so far."""
        self._require(self.context.label_history.follower)
        return await self.context.label_history.current()

    def _require(self, follower: Follower) -> None:
        if not follower.ready.is_set():
            raise self._not_ready()

    def _not_ready(self) -> Outage:
        return Outage(" ".join(["The worker is not ready.", *self.context.problems]))


class SendBatcher:
    """A `Batcher` for each topic."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._by_topic: dict[str, Batcher[Sequence[Keyed], None]] = {}

    async def send(self, topic: str, records: Sequence[Keyed]) -> None:
        """Return once Kafka has the records."""
        if topic not in self._by_topic:
            self._by_topic[topic] = Batcher(partial(self._send_all, topic))
        await self._by_topic[topic](records)

    async def _send_all(self, topic: str, parts: list[Sequence[Keyed]]) -> list[None]:
        await self._send(topic, list(chain.from_iterable(parts)))
        return [None] * len(parts)

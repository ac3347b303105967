"""A deployment's servers, topics and stores, as commands and workers both reach them."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Self

from palate_service.client.inputs import Inputs
from palate_service.settings.schema import Settings
from palate_service.store.connection import RedisConnection
from palate_service.store.leases import Schedule
from palate_service.store.workers import WorkerRegistry
from palate_service.stream.cluster import Cluster
from palate_service.stream.publisher import Publisher
from palate_service.topics import Topics

if TYPE_CHECKING:
    from palate_service.store.profiles import ProfileStore
    from palate_service.store.reports import ReportStore
    from palate_service.topics.event_log import EventLog


class Client:
    """Each part connects on first use. Those that need numpy are also loaded only then."""

    def __init__(self, settings: Settings, cluster: Cluster | None = None) -> None:
        self.settings = settings
        self.topics = Topics(settings)
        self.cluster = cluster or Cluster(settings.servers)
        self.redis = RedisConnection(settings.servers)
        self.workers = WorkerRegistry(self.redis, settings.prefix)
        self.schedule = Schedule(self.redis, settings.prefix)
        self._publishers: list[Publisher] = []
        self.inputs = Inputs(self.cluster, self.publisher(), self.topics)

    @cached_property
    def log(self) -> "EventLog":
        from palate_service.topics.event_log import EventLog

        return EventLog(self.cluster, self.topics.log)

    @cached_property
    def profiles(self) -> "ProfileStore":
        from palate_service.store.profiles import ProfileStore

        return ProfileStore(self.redis, self.settings.prefix)

    @cached_property
    def reports(self) -> "ReportStore":
        from palate_service.store.reports import ReportStore

        return ReportStore(self.redis, self.settings.prefix)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        publishers = (publisher.close() for publisher in self._publishers)
        await asyncio.gather(self.cluster.close(), self.redis.close(), *publishers)

    def publisher(self) -> Publisher:
        """A new one, so that one writer's trouble does not hold up another."""
        self._publishers.append(Publisher(self.cluster))
        return self._publishers[-1]

"""A deployment's servers, topics and stores, as commands and workers both reach them."""

import asyncio
from typing import Self

from palate_service.inputs import Inputs
from palate_service.settings.schema import Settings
from palate_service.store.connection import RedisConnection
from palate_service.store.profiles import ProfileStore
from palate_service.store.workers import WorkerRegistry
from palate_service.stream.cluster import Cluster
from palate_service.stream.publisher import Publisher
from palate_service.topics import Topics


class Client:
    """Each part connects on first use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.topics = Topics(settings)
        self.cluster = Cluster(settings.servers)
        self.redis = RedisConnection(settings.servers)
        self.profiles = ProfileStore(self.redis, settings.prefix)
        self.workers = WorkerRegistry(self.redis, settings.prefix)
        self._publishers: list[Publisher] = []
        self.inputs = Inputs(self.cluster, self.publisher(), self.topics)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        publishers = (publisher.close() for publisher in self._publishers)
        await asyncio.gather(self.cluster.close(), self.redis.close(), *publishers)

    def publisher(self) -> Publisher:
        """A new one, so that one writer's trouble does not hold up another."""
        self._publishers.append(Publisher(self.cluster.connection))
        return self._publishers[-1]

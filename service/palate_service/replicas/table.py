"""A few named values, kept in step with a compacted topic."""

from collections.abc import Callable
from typing import TypeVar

from palate_service.monitoring.health import Health
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower, Replica
from palate_service.stream.table import Table

T = TypeVar("T")


class TableReplica(Table[T], Replica):
    def __init__(
        self,
        cluster: Cluster,
        health: Health,
        topic: str,
        kind: type[T],
        on_change: Callable[[str, T | None], None] = lambda *_: None,
    ) -> None:
        super().__init__(kind, on_change)
        self.follower = Follower(cluster, health, topic, self)

    async def start_over(self, topic: Topic) -> int:
        for name in list(self.values):
            self._put(name, None)
        return 0

"""A few named values, kept in step with a compacted topic."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from palate_service.monitoring.health import Health
from palate_service.stream.cluster import Cluster, Topic
from palate_service.stream.follower import Follower
from palate_service.stream.records import Incoming

T = TypeVar("T")

log = logging.getLogger("palate")


class Table(Generic[T]):
    """A record's key is a name, and its value is JSON. A null deletes the name."""

    def __init__(
        self, kind: type[T], on_change: Callable[[str, T | None], None] = lambda *_: None
    ) -> None:
        self.values: dict[str, T] = {}
        self._decode, self._on_change = msgspec.json.Decoder(kind).decode, on_change

    def apply(self, records: list[Incoming]) -> None:
        for record in records:
            try:
                name = (record.key or b"").decode()
                value = None if record.value is None else self._decode(record.value)
            except (msgspec.MsgspecError, UnicodeError, RecursionError):
                log.error(
                    "Skipping offset %d of %s, which only Palate may write to.",
                    *(record.offset, record.topic),
                )
            else:
                self._put(name, value)

    def _put(self, name: str, value: T | None) -> None:
        if value is None:
            self.values.pop(name, None)
        else:
            self.values[name] = value
        self._on_change(name, value)


class TableReplica(Table[T]):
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

    async def caught_up(self) -> None:
        """Nothing is derived from the values."""

    async def maintain(self) -> None:
        """Nothing is derived from the values."""

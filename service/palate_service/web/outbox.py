"""Sending the records of many requests to Kafka together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from palate_service.client.inputs import Keyed

Send = Callable[[str, list[Keyed]], Awaitable[None]]


@dataclass
class _TopicQueue:
    waiting: list[Keyed] = field(default_factory=list)
    next_send: asyncio.Task[None] | None = None  # the send that will take those waiting
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Outbox:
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

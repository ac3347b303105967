"""Sending the records of many requests to Kafka together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from palate_service.inputs import Keyed

Send = Callable[[str, list[Keyed]], Awaitable[None]]


@dataclass
class _Lane:
    waiting: list[Keyed] = field(default_factory=list)
    departure: asyncio.Task[None] | None = None  # the send that will take those waiting
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Outbox:
    """Records that come while a send is under way share the next one, in order of arrival.

    So a busy API makes few round trips, and an outage fails every waiting request at once.
    """

    def __init__(self, send: Send) -> None:
        self._send = send
        self._lanes: dict[str, _Lane] = {}

    async def send(self, topic: str, records: Sequence[Keyed]) -> None:
        """Return once Kafka has the records."""
        lane = self._lanes.setdefault(topic, _Lane())
        lane.waiting += records
        if lane.departure is None:
            lane.departure = asyncio.create_task(self._depart(topic, lane))
        await asyncio.shield(lane.departure)

    async def _depart(self, topic: str, lane: _Lane) -> None:
        async with lane.turn:
            records, lane.waiting, lane.departure = lane.waiting, [], None
            await self._send(topic, records)

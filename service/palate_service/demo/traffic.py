"""Simulated readers who use a worker through its HTTP API, as a site would."""

import asyncio
import time
from collections.abc import Sequence

import msgspec
from aiohttp import ClientSession

from palate.records import Event
from palate.times import DAY_SECONDS
from palate_service.demo.readers import Readers
from palate_service.errors import UserError
from palate_service.web.handlers.lists import TitledList

AT_ONCE = 10  # visits
LIVE_VISITS_PER_SECOND = 5


class Traffic:
    def __init__(self, session: ClientSession, readers: Readers) -> None:
        self._session, self._readers = session, readers

    async def catch_up(self, days: int, visits: int) -> None:
        """Visits that are dated evenly over the last days, so that there is something to report."""
        start, seconds = time.time() - days * DAY_SECONDS, days * DAY_SECONDS
        for done in range(0, visits, AT_ONCE):
            when = start + seconds * done / visits
            await self._send([event for _ in range(AT_ONCE) for event in await self._visit(when)])

    async def run(self) -> None:
        while True:
            await self._send(await self._visit(None))
            await asyncio.sleep(1 / LIVE_VISITS_PER_SECOND)

    async def _visit(self, when: float | None) -> list[Event]:
        reader = self._readers.next_reader()
        answer = await self._post("/v1/recommendations", {"user_id": reader.user_id})
        found = msgspec.json.decode(answer, type=TitledList)
        item_ids = [place.item_id for place in found.items]
        return self._readers.visit(reader, item_ids, found.list_id, when).events

    async def _send(self, events: Sequence[Event]) -> None:
        await self._post("/v1/events", events)

    async def _post(self, path: str, body: object) -> bytes:
        data, headers = msgspec.json.encode(body), {"Content-Type": "application/json"}
        while True:
            async with self._session.post(path, data=data, headers=headers) as response:
                if response.ok:
                    return await response.read()
                if response.status != 503:
                    raise UserError(
                        f"The worker refused a simulated reader: {await response.text()}"
                    )
            await asyncio.sleep(1)

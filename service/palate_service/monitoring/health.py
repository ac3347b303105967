"""What keeps a worker from being ready, and waiting for it to pass."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from palate_service.errors import Outage

T = TypeVar("T")
RETRY_SECONDS = 0.5

log = logging.getLogger("palate")


class Health:
    def __init__(self) -> None:
        self._problems: dict[str, str] = {}

    @property
    def problems(self) -> list[str]:
        return sorted(set(self._problems.values()))

    def report(self, part: str, problem: str, level: int = logging.WARNING) -> None:
        """Note a problem. One that many parts share is logged once."""
        if problem not in self._problems.values():
            log.log(level, "%s", problem)
        self._problems[part] = problem

    def clear(self, part: str) -> None:
        if self._problems.pop(part, None) and not self._problems:
            log.info("Ready.")

    def report_outage(self, part: str, outage: Outage) -> None:
        self.report(part, str(outage))
        log.debug("%s failed.", part, exc_info=outage)

    async def wait_out(self, part: str, outage: Outage) -> None:
        """Report the outage, and pause before the caller tries again."""
        self.report_outage(part, outage)
        await asyncio.sleep(RETRY_SECONDS)

    async def retry(self, part: str, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try until the servers allow it."""
        while True:
            try:
                result = await attempt()
            except Outage as outage:
                await self.wait_out(part, outage)
            else:
                self.clear(part)
                return result

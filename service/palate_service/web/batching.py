"""Doing the same work for concurrent requests in one go."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# An answered client's next request takes about this many turns of the event loop to get here.
QUIET_TURNS = 5
ENOUGH_CALLS = 64


class Batcher(Generic[T, R]):
    """Calls that come while a batch is under way share the next one, in order of arrival.

    So a busy API makes few round trips, and an outage fails every waiting request at once.
    """

    def __init__(self, run: Callable[[list[T]], Awaitable[Sequence[R | Exception]]]) -> None:
        """`run` gives each call's result, or the error that is that call's alone."""
        self._run = run
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._running: asyncio.Task[None] | None = None

    def __call__(self, argument: T) -> asyncio.Future[R]:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((argument, future))
        self._running = self._running or asyncio.create_task(self._run_while_wanted())
        return future

    async def _run_while_wanted(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                results = await self._run([argument for argument, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, future), result in zip(batch, results, strict=True):
                _resolve(future, result)
            if len(batch) > 1 or self._waiting:
                await self._until_quiet()
        self._running = None

    async def _until_quiet(self) -> None:
        """Wait until calls stop arriving, or busy clients would take turns in small batches."""
        quiet_turns = 0
        while quiet_turns < QUIET_TURNS and (before := len(self._waiting)) < ENOUGH_CALLS:
            await asyncio.sleep(0)
            quiet_turns = quiet_turns + 1 if len(self._waiting) == before else 0


def _resolve(future: asyncio.Future[R], result: R | Exception) -> None:
    if future.cancelled():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)

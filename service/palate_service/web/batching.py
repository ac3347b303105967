"""Doing the same work for concurrent requests in one go."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Batcher(Generic[T, R]):
    """Calls that come while a batch is under way share the next one, in order of arrival.

    So a busy API makes few round trips, and an outage fails every waiting request at once.
    """

    def __init__(self, run: Callable[[list[T]], Awaitable[Sequence[R | Exception]]]) -> None:
        """`run` gives each call's result, or the error that is that call's alone."""
        self._run, self._lock = run, asyncio.Lock()
        self._waiting: list[T] = []
        self._next: asyncio.Task[Sequence[R | Exception]] | None = None  # it will take those

    async def __call__(self, argument: T) -> R:
        position = len(self._waiting)
        self._waiting.append(argument)
        if self._next is None:
            self._next = asyncio.create_task(self._flush())
        result = (await asyncio.shield(self._next))[position]
        if isinstance(result, Exception):
            raise result
        return result

    async def _flush(self) -> Sequence[R | Exception]:
        async with self._lock:
            arguments, self._waiting, self._next = self._waiting, [], None
            return await self._run(arguments)

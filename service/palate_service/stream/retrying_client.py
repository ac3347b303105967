"""An aiokafka client for short requests, which is replaced whenever one of them stalls or fails."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from aiokafka import errors

from palate_service.stream.aiokafka_internals import forbid_auto_creation, force_close
from palate_service.stream.connection import Connection

T = TypeVar("T")
TRY_SECONDS = 4.0
RETRY_SECONDS = 0.1


class RetryingClient:
    """Connects on first use."""

    def __init__(self, connection: Connection, create: Callable[[], Awaitable[Any]]) -> None:
        self._connection, self._create = connection, create
        self._client: Any = None
        self._lock = asyncio.Lock()

    async def ask(self, purpose: str, request: Callable[[Any], Awaitable[T]]) -> T:
        """The first answer that is not empty. aiokafka reads some refusals as an empty one."""
        async with self._connection.attempt(purpose), self._lock:
            while not (answer := await self._try(request)):
                await asyncio.sleep(RETRY_SECONDS)
        return answer

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await force_close(client)

    async def _try(self, request: Callable[[Any], Awaitable[T]]) -> T | None:
        answer = None
        try:
            async with asyncio.timeout(TRY_SECONDS):
                if self._client is None:
                    self._client = await self._create()
                    forbid_auto_creation(self._client)
                    await self._client.start()
                answer = await request(self._client)
        except (errors.KafkaError, TimeoutError) as error:
            if not getattr(error, "retriable", True):
                raise
        finally:
            if not answer:
                await self.close()
        return answer

"""How the Redis client connects and fails."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Servers

TIMEOUT_SECONDS = 5.0
MAX_CONNECTIONS = 10_000  # past the client's own 100, a burst of requests would fail the agents too
Command = Sequence[str | bytes | int]


class RedisConnection:
    """Connects on first use, to a single server or a cluster as it finds."""

    def __init__(self, servers: Servers) -> None:
        self._url, self._address = servers.redis_url, servers.redis_address
        self._client: Any = None
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._client is not None:
            with suppress(Exception):
                await self._client.aclose()

    async def run(self, *command: str | bytes | int) -> Any:
        return (await self.pipeline([command]))[0]

    async def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands in one round trip. They are not atomic together."""
        async with self._attempt():
            if self._client is None:
                await self._connect()
            pipeline = self._client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = await pipeline.execute(raise_on_error=False)
            # Raised here, because the client's own message would quote the command's data.
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            return replies

    async def _connect(self) -> None:
        async with self._connecting:
            if self._client is None:
                async with self._open(Redis) as probe:
                    is_cluster = (await probe.info("cluster")).get("cluster_enabled")
                self._client = self._open(RedisCluster if is_cluster else Redis)

    def _open(self, kind: Any) -> Any:
        try:
            # Callers retry, from a known state. `_attempt` keeps the time.
            return kind.from_url(
                self._url,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=None,
                max_connections=MAX_CONNECTIONS,
            )
        except ValueError as error:
            raise UserError(f"Bad redis_url: {error}") from None

    @asynccontextmanager
    async def _attempt(self) -> AsyncIterator[None]:
        server = f"Redis at {self._address}"
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                yield
        except exceptions.AuthenticationError:
            raise Outage(f"{server} refused the login. Check PALATE_REDIS_URL.") from None
        except exceptions.OutOfMemoryError:
            raise Outage(f"{server} is full. Raise its maxmemory.") from None
        except (exceptions.ResponseError, exceptions.BusyLoadingError) as error:
            if isinstance(error, exceptions.ReadOnlyError):
                await self.close()  # after a failover, the address leads to the new primary
            raise Outage(f"{server} refused a command: {error}") from None
        except UserError:
            raise
        except Exception as error:  # a connection that breaks off raises more than Redis's own
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Outage(
                    f"{server} is not trusted. Add ?ssl_ca_certs=FILE to PALATE_REDIS_URL."
                ) from None
            raise Outage(
                f"Cannot reach {server}. Start it (`palate up` runs one), "
                "or check PALATE_REDIS_URL."
            ) from None

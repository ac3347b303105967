"""The Redis connection that a process shares, and which of its errors are outages."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from redis import exceptions
from redis.asyncio import RedisCluster

from palate_service.errors import Outage, UserError
from palate_service.settings.redis_url import RedisUrl
from palate_service.settings.schema import Servers
from palate_service.store.discovery import Discovery, RedisClient

TIMEOUT_SECONDS = 5.0
RECONNECT_SECONDS = 0.5  # the least time between clients: reading a cluster's slots takes CPU
CLOSE_SECONDS = 1.0
Command = Sequence[str | bytes | int]

_UNREACHABLE = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.InvalidResponse,
    exceptions.ClusterError,
    exceptions.SlotNotCoveredError,
    exceptions.AskError,
    OSError,
)
# redis-py and uvloop give the following no types of their own.
_UNREACHABLE_TEXT = re.compile(
    "Redis Cluster cannot be connected|All slots are not covered|startup_nodes could not agree"
    "|unable to perform operation on .* the handler is closed"
)
_TEMPORARY_TEXT = re.compile(
    "(BUSY|MISCONF|NOREPLICAS|UNBLOCKED|DENIED) |max number of clients|Script killed"
    "|Script attempted to .*(non local key|cluster is down)"
)
_FORBIDDEN_TEXT = re.compile("ACL failure|The user executing the script")
_MISCONFIGURED_TEXT = re.compile(
    r"unknown command \S+(?=,)|DB index is out.*|SELECT is not allowed.*"
)


class RedisConnection:
    """Connects on first use, and again after an outage, since the primary may have changed."""

    def __init__(self, servers: Servers) -> None:
        url = RedisUrl.parse(servers.redis_url)
        self._server, self._discovery = f"Redis at {url.shown}", Discovery(url)
        self._client: RedisClient | None = None
        self._connecting: asyncio.Task[RedisClient] | None = None
        self._connected_at = -RECONNECT_SECONDS
        self._dropped: dict[RedisClient, asyncio.Task[None]] = {}  # with the task that closes each

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        tasks = [task for task in (self._connecting, *self._dropped.values()) if task]
        clients = [client for client in (self._client, *self._dropped) if client]
        self._client, self._connecting, self._dropped = None, None, {}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, *map(_close, clients), return_exceptions=True)

    async def run(self, *command: str | bytes | int) -> Any:
        return (await self.pipeline([command]))[0]

    async def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands in one round trip. They are not atomic together."""
        client = self._client or await self._connected()
        try:
            with self._explaining_errors():
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    pipeline: Any = client.pipeline(transaction=False)
                    for command in commands:
                        pipeline.execute_command(*command)
                    replies: list[Any] = await pipeline.execute(raise_on_error=False)
                # Raised here, because the client's own message would quote the command's data.
                for reply in replies:
                    if isinstance(reply, Exception):
                        raise reply
                return replies
        except Outage as outage:
            # A full server is still the right one, and goes on answering reads.
            if not isinstance(outage.__cause__, exceptions.OutOfMemoryError):
                self._drop(client)
            raise

    async def rewrite_files(self) -> bool:
        """Have each server rewrite its append-only file, if it has one. False if refused."""
        client: Any = self._client or await self._connected()
        is_cluster = isinstance(client, RedisCluster)
        with self._explaining_errors():
            for target in [{"target_nodes": n} for n in client.get_nodes()] if is_cluster else [{}]:
                try:
                    async with asyncio.timeout(TIMEOUT_SECONDS):
                        if (await client.info("persistence", **target)).get("aof_enabled"):
                            await client.bgrewriteaof(**target)
                except exceptions.ResponseError as error:
                    if "in progress" in str(error):  # it may have begun before the erasure
                        raise Outage(f"{self._server} is rewriting its files.") from error
                    return False
        return True

    async def _connected(self) -> RedisClient:
        """Callers share one attempt, which goes on if any of them is cancelled."""
        if self._connecting is None or self._connecting.done():
            self._connecting = asyncio.create_task(self._connect())
        return await asyncio.shield(self._connecting)

    async def _connect(self) -> RedisClient:
        await asyncio.sleep(self._connected_at + RECONNECT_SECONDS - time.monotonic())
        with self._explaining_errors():
            async with asyncio.timeout(TIMEOUT_SECONDS):
                self._client = await self._discovery.connect()
        self._connected_at = time.monotonic()
        return self._client

    def _drop(self, client: RedisClient) -> None:
        async def close_later() -> None:
            # Other callers may still be using it. By then each has its answer or has timed out.
            await asyncio.sleep(TIMEOUT_SECONDS + CLOSE_SECONDS)
            await _close(client)
            del self._dropped[client]

        if client is self._client:  # a slow caller's failure says nothing of a newer client
            self._client = None
            self._discovery.remember(client)
            self._dropped[client] = asyncio.create_task(close_later())

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Any error that is not known to be the network's or the server's is a bug, and passes."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            if found := _MISCONFIGURED_TEXT.match(str(error)):
                # The rest of the server's message quotes the command's arguments.
                raise UserError(
                    f"{self._server} answered: {found[0]}. "
                    "Check PALATE_REDIS_URL and the server's configuration."
                ) from None
            if problem := _outage_message(error, self._server):
                raise Outage(problem) from error
            raise


def _outage_message(error: Exception, server: str) -> str | None:
    text = str(error)
    if isinstance(error, exceptions.AuthenticationError):
        return f"{server} refused the login. Check PALATE_REDIS_URL."
    if isinstance(error, exceptions.NoPermissionError) or _FORBIDDEN_TEXT.match(text):
        return f"{server} refused a command: {text}. Grant its user `+@all -@dangerous`."
    if isinstance(error, exceptions.OutOfMemoryError):
        return f"{server} is full. Raise its maxmemory."
    if _TEMPORARY_TEXT.match(text) or isinstance(
        error,
        exceptions.BusyLoadingError
        | exceptions.ReadOnlyError
        | exceptions.ClusterDownError
        | exceptions.TryAgainError,
    ):
        return f"{server} refused a command: {text}"
    if not (isinstance(error, _UNREACHABLE) or _UNREACHABLE_TEXT.match(text)):
        return None
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return f"{server} is not trusted. Add ?ssl_ca_certs=FILE to PALATE_REDIS_URL."
    return f"Cannot reach {server}. Start it (`palate up` runs one), or check PALATE_REDIS_URL."


async def _close(client: RedisClient) -> None:
    with suppress(exceptions.RedisError, OSError):
        await asyncio.wait_for(client.aclose(), CLOSE_SECONDS)

"""Opens a client on whatever `redis_url` leads to now: one server, a cluster or a primary."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.connection import SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from palate_service.errors import Outage, UserError
from palate_service.settings.redis_url import MIN_REDIS_VERSION, Address, RedisUrl

T = TypeVar("T")
RedisClient = Redis | RedisCluster
MAX_CONNECTIONS = 10_000  # past the client's own 100, a burst of requests would fail the agents too
NEXT_NODE_SECONDS = 0.25  # how long a node may be silent before another is asked too


class Discovery:
    """Remembers the nodes that it learns of, since the URL's may be the ones that fail."""

    def __init__(self, url: RedisUrl) -> None:
        self._url = url
        self._learned: list[Address] = []
        self._server = f"Redis at {url.shown}"

    async def connect(self) -> RedisClient:
        if self._url.primary_name:
            return self._single(await self._ask_any(self._find_primary))
        if not self._url.seeds:
            await self._hello(None)
            return self._single(None)
        address, is_cluster = await self._ask_any(self._check_node)
        if not is_cluster:
            return self._single(address)
        cluster = self._cluster(address)
        await cluster.initialize()
        self.remember(cluster)
        return cluster

    def remember(self, client: RedisClient) -> None:
        if isinstance(client, RedisCluster):
            self._learned = [(node.host, int(node.port)) for node in client.get_nodes()]

    async def _ask_any(self, ask: Callable[[Address], Awaitable[T]]) -> T:
        """The first good answer, or else the failure of the URL's first node.

        A frozen node accepts connections and says nothing, so none is waited for alone. The order
        is random, so that one with an outdated view is not believed every time.
        """

        async def ask_later(address: Address, place: int) -> T:
            await asyncio.sleep(place * NEXT_NODE_SECONDS)
            return await ask(address)

        addresses = list(dict.fromkeys([*self._url.seeds, *self._learned]))
        places = random.sample(range(len(addresses)), len(addresses))
        tasks = list(map(asyncio.create_task, map(ask_later, addresses, places)))
        try:
            for task in asyncio.as_completed(tasks):
                try:
                    return await task
                except (exceptions.RedisError, OSError, UserError):
                    continue
            return tasks[0].result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _check_node(self, address: Address) -> tuple[Address, bool]:
        mode = (await self._hello(address))[b"mode"]
        if mode == b"sentinel":
            raise UserError(f"{self._server} is a Sentinel. Use redis+sentinel://host:port/name.")
        # Workers that each chose a server of their own would split the data.
        if mode != b"cluster" and self._url.seeds != [address]:
            raise UserError(f"{self._server} is not a cluster. Give one server, or its Sentinels.")
        return address, mode == b"cluster"

    async def _find_primary(self, sentinel: Address) -> Address:
        name = self._url.primary_name
        async with self._single(sentinel, is_sentinel=True) as client:
            try:
                found = await _send(client, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)
            except exceptions.AuthenticationError as error:
                raise Outage(
                    f"The Sentinels of {self._server} refused the login. "
                    "Check ?sentinel_password= in PALATE_REDIS_URL."
                ) from error
            if not found:
                raise Outage(f"{self._server} has no primary {name!r}. Check PALATE_REDIS_URL.")
            others = map(_fields, await _send(client, "SENTINEL", "SENTINELS", name))
        self._learned = [sentinel, *((s[b"ip"].decode(), int(s[b"port"])) for s in others)]
        primary = found[0].decode(), int(found[1])
        if (await self._hello(primary))[b"role"] != b"master":
            raise Outage(f"{self._server} is changing its primary.")
        return primary

    async def _hello(self, address: Address | None) -> dict[bytes, Any]:
        """What a server says of itself. Unlike INFO, HELLO is open to every user."""
        needed = f"Palate needs Redis {MIN_REDIS_VERSION} or later, or Valkey."
        async with self._single(address) as client:
            try:
                about = _fields(await _send(client, "HELLO", self._options(address)["protocol"]))
            except exceptions.ResponseError as error:
                if re.match("unknown command .HELLO", str(error)):  # before Redis 6
                    raise UserError(f"{self._server} is too old. {needed}") from None
                raise
        version = about[b"version"].decode()
        if int(version.partition(".")[0]) < MIN_REDIS_VERSION:
            raise UserError(f"{self._server} is version {version}. {needed}")
        return about

    def _single(self, address: Address | None, is_sentinel: bool = False) -> Redis:
        try:
            pool: Any = ConnectionPool(**self._options(address, is_sentinel))
            pool.make_connection()  # checks the URL's options, and connects to nothing
        except (TypeError, ValueError, exceptions.RedisError) as error:
            raise UserError(f"Bad redis_url: {error}") from None
        return Redis.from_pool(pool)

    def _cluster(self, address: Address) -> RedisCluster:
        options = self._options(address)
        is_tls = options.pop("connection_class", None) is SSLConnection
        try:
            return RedisCluster(ssl=is_tls, **options)
        except TypeError as error:
            raise UserError(f"Bad redis_url: {error}") from None

    def _options(self, address: Address | None, is_sentinel: bool = False) -> dict[str, Any]:
        options: dict[str, Any] = {
            "protocol": 2,
            "retry": Retry(NoBackoff(), 0),  # callers retry, from a known state
            "socket_timeout": None,  # one timeout covers a whole pipeline
            "max_connections": MAX_CONNECTIONS,
            **parse_url(self._url.options_url),
        }
        login = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
        if is_sentinel:
            options |= login | {"db": 0}
        if address:
            options["host"], options["port"] = address
        return options


async def _send(client: Any, *command: object) -> Any:
    return await client.execute_command(*command)


def _fields(reply: list[Any] | dict[bytes, Any]) -> dict[bytes, Any]:
    return reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))

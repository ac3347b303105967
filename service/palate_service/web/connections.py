"""Limits on the time and memory that slow clients can take.

A request that arrives promptly is never refused for want of room. When memory or connections run
out, the clients that have stalled lose theirs.
"""

import asyncio
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from http import HTTPStatus
from math import inf
from time import monotonic
from typing import NamedTuple, cast

import orjson
from aiohttp import web

from palate_service.web.schemas import HttpError

CHECK_SECONDS = 0.25


class ClientLimits(NamedTuple):
    header_seconds: float = 10
    body_seconds: float = 30
    idle_seconds: float = 75  # longer than a load balancer's usual 60, so that it closes first
    unfinished_bytes: int = 100_000_000  # of all the requests that are still arriving
    connections: int = 10_000


class _Phase(Enum):
    IDLE = auto()  # no request has begun, though the last response may still be on its way
    HEADERS = auto()
    HANDLING = auto()
    CLOSING = auto()  # the request is answered, and aiohttp is discarding the rest of its body


class Connections:
    """A server's open connections, and the bytes of their unfinished requests."""

    def __init__(self, limits: ClientLimits) -> None:
        self.limits = limits
        self.open: set[Connection] = set()
        self.unfinished: dict[Connection, int] = {}
        self._total_bytes = 0
        # The other half of the process's files is left for Kafka and Redis.
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most = min(limits.connections, inf if files == resource.RLIM_INFINITY else files // 2)

    def add(self, connection: "Connection") -> None:
        self.open.add(connection)
        if len(self.open) > self._most:
            waiting = (other for other in self.open if other.is_waiting_for_client)
            quietest = min(waiting, key=lambda other: other.active_at)
            quietest.close(HttpError(503, "The worker has too many connections. Try again."))

    def count(self, connection: "Connection", size: int) -> None:
        """Count more bytes of a request. Others make room, by size times length of silence."""
        self.unfinished[connection] = self.unfinished.get(connection, 0) + size
        self._total_bytes += size
        while self._total_bytes > self.limits.unfinished_bytes and len(self.unfinished) > 1:
            now = monotonic()
            costs = {c: held * (now - c.active_at) for c, held in self.unfinished.items()}
            del costs[connection]
            error = HttpError(503, "Too many requests are arriving at once. Try again.")
            max(costs, key=costs.__getitem__).refuse(error)

    def release(self, connection: "Connection") -> None:
        self._total_bytes -= self.unfinished.pop(connection, 0)

    async def close_overdue(self) -> None:
        """Runs until cancelled. One loop costs less than a timer for every request."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            now = monotonic()
            for connection in [each for each in self.open if each.deadline < now]:
                connection.time_out()


class Connection(asyncio.Protocol):
    """Wraps aiohttp's protocol, which tells nobody of a request until its headers are whole."""

    def __init__(self, new_protocol: Callable[[], asyncio.Protocol], peers: Connections) -> None:
        self._http, self._peers, self._limits = new_protocol(), peers, peers.limits
        self._body_timeout: asyncio.Timeout | None = None  # while a body is being read
        self._error: HttpError | None = None
        self._enter(_Phase.IDLE, self._limits.idle_seconds)

    @staticmethod
    def of(request: web.Request) -> "Connection":
        if request.transport is None or request.transport.is_closing():
            raise HttpError(400, "The connection has closed.")
        return cast(Connection, request.transport.get_protocol())

    @property
    def is_waiting_for_client(self) -> bool:
        return self._phase is not _Phase.HANDLING or self._body_timeout is not None

    @contextmanager
    def handling(self, request: web.Request) -> Iterator[None]:
        self._peers.release(self)
        self._enter(_Phase.HANDLING, inf)
        try:
            yield
        finally:
            phase = _Phase.IDLE if request.content.is_eof() else _Phase.CLOSING
            self._enter(phase, self._limits.idle_seconds)

    async def read_body(self, request: web.Request) -> bytes:
        body, seconds, most = bytearray(), self._limits.body_seconds, request.client_max_size
        self._error = None
        try:
            async with asyncio.timeout(seconds) as self._body_timeout:
                while not request.content.at_eof():
                    before = len(body)
                    body += await request.content.readany()
                    if len(body) > most:
                        message = f"The body is over {most:,} bytes: send less at a time."
                        raise HttpError(413, message)
                    if not request.content.is_eof() and not self._error:
                        self._peers.count(self, len(body) - before)
            if error := request.content.exception():  # such as a compressed body that is cut short
                raise error
            return bytes(body)
        except TimeoutError:
            late = HttpError(408, f"The body did not arrive within {seconds:g} seconds.")
            raise self._error or late from None
        finally:
            body.clear()  # a traceback may keep this frame
            self._body_timeout = None
            self._peers.release(self)

    def refuse(self, error: HttpError) -> None:
        """Give up on the request that is arriving."""
        if self._body_timeout is None:
            self.close(error)
            return
        # The handler answers, so that a client which is still sending can read why.
        self._error = error
        self._peers.release(self)
        if not self._body_timeout.expired():
            self._body_timeout.reschedule(0)

    def time_out(self) -> None:
        seconds = self._limits.header_seconds
        self.close(HttpError(408, f"The headers did not arrive within {seconds:g} seconds."))

    def close(self, error: HttpError) -> None:
        """A client that is in the middle of a request is told why."""
        self._forget()
        if self._transport.get_write_buffer_size():
            self._transport.abort()  # it does not read, so closing would wait for ever
            return
        is_sending = self._phase in (_Phase.HEADERS, _Phase.HANDLING)
        if is_sending and not self._transport.is_closing():
            self._transport.write(_response(error))
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._http.connection_made(transport)
        self._peers.add(self)

    def data_received(self, data: bytes) -> None:
        self.active_at = monotonic()
        if self._phase is _Phase.IDLE:
            self._enter(_Phase.HEADERS, self._limits.header_seconds)
        if self._phase is _Phase.HEADERS:
            self._peers.count(self, len(data))
        self._http.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._forget()
        self._http.connection_lost(error)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def _enter(self, phase: _Phase, seconds: float) -> None:
        self._phase, self.active_at = phase, monotonic()
        self.deadline = self.active_at + seconds

    def _forget(self) -> None:
        self._peers.open.discard(self)
        self._peers.release(self)


def _response(error: HttpError) -> bytes:
    body = orjson.dumps({"error": str(error)})
    head = (
        f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body
